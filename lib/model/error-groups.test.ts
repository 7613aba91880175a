import fc from 'fast-check';
import { expect, test } from 'vitest';
import { check } from '../../test/support/properties';
import { messageOf, NO_MESSAGE, patternOf } from './error-groups';

test.each([
  ["no page 12 in 'Notes'", 'no page … in …'],
  ['connect ECONNREFUSED 10.0.0.7:5432', 'connect ECONNREFUSED …'],
  ['order 3f2c9a1e-77aa-4c1b-9d55-0e6f1b2c3d4e is locked.', 'order … is locked.'],
  ['HTTP 503 after 1200 ms', 'HTTP 503 after … ms'],
  ['MCP error -32602: "limit" is too large', 'MCP error -32602: … is too large'],
  ["the upstream doesn't answer", "the upstream doesn't answer"],
  [null, NO_MESSAGE],
])('%s is grouped as %s', (error, message) => {
  expect(messageOf(error)).toBe(message);
});

test("a group's pattern matches its own errors, and no other group's", () => {
  const words = ['no', 'HTTP', 'code', '503', '404', '12', 'v2', 'v…', '"a b"', "'c'", '(x)', '*', 'é', '\\'];
  const error = fc
    .array(fc.constantFrom(...words), { minLength: 1, maxLength: 3 })
    .map((parts) => parts.join(' '));
  check(
    fc.property(error, fc.array(error, { minLength: 30 }), (one, others) => {
      const pattern = new RegExp(patternOf(messageOf(one)));
      const all = [one, ...others];
      expect(all.filter((text) => pattern.test(text))).toEqual(
        all.filter((text) => messageOf(text) === messageOf(one)),
      );
    }),
  );
});

test('an error that reads like the stand-in for none is found with those that have none', () => {
  const pattern = new RegExp(patternOf(messageOf(NO_MESSAGE)));
  expect(['', NO_MESSAGE, 'no message'].filter((text) => pattern.test(text))).toEqual(['', NO_MESSAGE]);
});
