import { expect, test } from 'vitest';
import { outputCheck } from './output-check';

const object = (properties, rest = {}) => ({ type: 'object', properties, ...rest });
const faultOf = (schema, structuredContent) => outputCheck(schema)({ structuredContent });

test.each([
  ['#/required', object({}, { required: ['n'] }), {}],
  ['#/additionalProperties', object({}, { additionalProperties: false }), { MARKER: 1 }],
  ['#/additionalProperties', { additionalProperties: false }, { additionalProperties: { MARKER: 1 } }],
  ['#/additionalProperties/type', { additionalProperties: { type: 'number' } }, { MARKER: 'MARKER' }],
  ['#/properties/n/anyOf', object({ n: { anyOf: [{ type: 'null' }, { type: 'number' }] } }), { n: 'MARKER' }],
  ['#/properties/format/type', object({ format: { type: 'number' } }), { format: 'MARKER' }],
  [
    '#/properties/n/$ref/enum',
    object({ n: { $ref: '#/$defs/n' } }, { $defs: { n: { enum: [1] } } }),
    { n: 2 },
  ],
])('a broken rule is named by its place in the schema: %s', (rule, schema, content) => {
  expect(faultOf(schema, content)).toBe(`The result does not match the tool's output schema at ${rule}`);
});

test.each([
  [
    'a date and an undefined field',
    object({ at: { type: 'string' }, n: { type: 'number' } }),
    { at: new Date(), n: undefined },
  ],
  ['a format', object({ at: { type: 'string', format: 'date-time' } }), { at: '2027-01-01T00:00:00' }],
  [
    'a choice between formats',
    object({ at: { oneOf: [{ format: 'date' }, { format: 'email' }] } }),
    { at: '2027-01-01' },
  ],
  [
    'a constant with a field named format',
    object({ as: { enum: [{ format: 'pdf' }] } }),
    { as: { format: 'pdf' } },
  ],
  ['a type that JSON Schema lacks', object({ n: { type: 'any' } }), { n: 1 }],
  [
    'a tree that would take hours to check',
    { anyOf: Array.from({ length: 30 }, () => object({ child: { $ref: '#' }, kind: { const: 'known' } })) },
    JSON.parse(`${'{"child":'.repeat(8)}1${'}'.repeat(8)}`),
  ],
  ["OpenAPI's nullable", object({ n: { type: 'number', nullable: true } }), { n: null }],
  ['a reference to another document', object({ n: { $ref: 'other.json' } }), { n: 1 }],
  [
    'a result that is too large to check',
    object({ all: { items: { type: 'string' } } }),
    { all: Array(5_000).fill(1) },
  ],
])('%s is no fault', (_, schema, content) => {
  expect(faultOf(schema, content)).toBeUndefined();
});

test('the start of a task needs no output, and the listed schema is left as it is', () => {
  const check = outputCheck(Object.freeze(object({})));
  expect([check({ task: {} }), check({ resultType: 'task' })]).toEqual([undefined, undefined]);
  expect(check({ structuredContent: 1 })).toMatch(/#\/type$/);
});
