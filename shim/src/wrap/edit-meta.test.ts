import fc from 'fast-check';
import { expect, test } from 'vitest';
import { check } from '../../../test/support/properties';
import { withMeta } from './edit-meta';

const edited = (text, entries = { a: '1' }) => withMeta(Buffer.from(text), entries).toString();

test.each([
  ['{"params":{}}\r\n', '{"params":{"_meta":{"a":"1"}}}\r\n'],
  ['{"params":{"n":1.0,"s":"é\\\\"}}', '{"params":{"_meta":{"a":"1"},"n":1.0,"s":"é\\\\"}}'],
  [' { "params" : { "_meta" : { } } }', ' { "params" : { "_meta" : {"a":"1" } } }'],
  ['{"params":{"_meta": { "a" : "0" , "b":2}}}', '{"params":{"_meta": { "a" : "1" , "b":2}}}'],
  ['{"params":{"_meta":null}}', '{"params":{"_meta":{"a":"1"}}}'],
  ['{"params":{"\\u005fmeta":{"a":[{}]}}}', '{"params":{"\\u005fmeta":{"a":"1"}}}'],
  ['{"params":{"_meta":{},"_meta":{}}}', '{"params":{"_meta":{},"_meta":{"a":"1"}}}'],
  ['{"params":{"_meta":[{}]}}', '{"params":{"_meta":[{}]}}'],
  ['{"params":[{}]}', '{"params":[{}]}'],
])('%j becomes %j', (before, after) => expect(edited(before)).toBe(after));

test('only the entries change, whatever the arguments imitate', () => {
  const word = fc.constantFrom('params', '_meta', 'a', 'b', '"_meta":{', '\\', '"', '},', 'é');
  const { object } = fc.letrec((tie) => ({
    value: fc.oneof({ maxDepth: 4 }, word, fc.array(tie('value'), { maxLength: 3 }), tie('object')),
    object: fc.dictionary(word, tie('value'), { maxKeys: 4, noNullPrototype: true }),
  }));
  check(
    fc.property(object, object, fc.constantFrom(0, 1), (args, meta, indent) => {
      const message = (_meta) => ({ id: args, params: { arguments: args, _meta, more: args } });
      const text = edited(JSON.stringify(message(meta), null, indent), { a: '1', b: '$&"' });
      expect(JSON.parse(text)).toEqual(message({ ...meta, a: '1', b: '$&"' }));
    }),
    500,
  );
});
