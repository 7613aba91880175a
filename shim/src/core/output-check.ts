/** Checks results against a tool's output schema, since some servers send what their callers will refuse. */
import { dereference, type OutputUnit, type Schema, validate } from '@cfworker/json-schema';
import { field } from '../../../protocol/fields.js';

// The check runs before the reply is sent, so a result that would take long is left to the caller's own check.
const MAX_VALUES = 1_000;
// Under a schema of choices that refers to itself, each level of a result multiplies the work.
const MAX_REFERENCES = 1_000;
/** Validators disagree on these, and a pattern can take any time. */
const SKIPPED_KEYWORDS = ['format', 'pattern'];
/** Under these, a looser schema can refuse more. */
const NEGATING_KEYWORDS = ['oneOf', 'not', 'if', 'maxContains'];
/** With a boolean these are OpenAPI's keywords, which some callers' validators honour and this one does not. */
const FOREIGN_KEYWORDS = ['nullable', 'exclusiveMinimum', 'exclusiveMaximum'];
const TYPES: unknown[] = ['object', 'array', 'string', 'number', 'integer', 'boolean', 'null'];

/** Lists the rules that a value breaks, from the outermost inwards. */
type Validator = (value: unknown) => OutputUnit[];

function isSmall(content: unknown): boolean {
  let level = [content];
  for (let count = 0; level.length > 0;) {
    count += level.length;
    if (count > MAX_VALUES) return false;
    level = level.flatMap((value): unknown[] =>
      typeof value === 'object' && value ? Object.values(value) : [],
    );
  }
  return true;
}

const isForeign = (part: Schema): boolean =>
  FOREIGN_KEYWORDS.some((key) => typeof part[key] === 'boolean') ||
  ![part.type ?? []].flat().every((type) => TYPES.includes(type));

/** Returns `null` for a schema that cannot be checked without the risk of refusing a good result. */
function compile(listed: unknown): Validator | null {
  // The library writes to its schema.
  const schema = JSON.parse(JSON.stringify(listed)) as Schema;
  const byAddress = dereference(schema);
  const parts = Object.values(byAddress).filter((part) => typeof part === 'object');
  let isLoosened = false;
  for (const part of parts)
    for (const key of SKIPPED_KEYWORDS) if (typeof part[key] === 'string') isLoosened = delete part[key];
  const negates = parts.some((part) => NEGATING_KEYWORDS.some((key) => key in part));
  if (parts.some(isForeign) || (isLoosened && negates)) return null;

  const draft = /draft-0[67]/.test(String(schema.$schema)) ? '7' : '2020-12';
  return (value) => {
    let left = MAX_REFERENCES;
    const counted = new Proxy(byAddress, {
      get(all, address: string) {
        if (left-- === 0) throw new RangeError('The schema takes too long to check');
        return all[address];
      },
    });
    return validate(value, schema, draft, counted).errors;
  };
}

/** Names the rule that failed by its place in the schema. A place in the result could have a key that is data. */
function brokenRule(validator: Validator, content: unknown): string | undefined {
  // For the schema `false`, the validator gives the place in the result instead.
  const errors = validator(content).filter(({ keyword }) => keyword !== 'false');
  // Of a choice, no single branch is to blame.
  const rule = errors.find(
    ({ keyword }, at) =>
      ['anyOf', 'oneOf'].includes(keyword) ||
      !errors[at + 1]?.keywordLocation.startsWith(`${errors[at]!.keywordLocation}/`),
  );
  return rule?.keywordLocation;
}

/** Returns a function that says how a result breaks the schema, in words that quote none of it. */
export function outputCheck(schema: unknown): (result: unknown) => string | undefined {
  let validator: Validator | null | undefined;
  return (result) => {
    // The start of a task has no output yet.
    if (field(result, 'task') || (field(result, 'resultType') ?? 'complete') !== 'complete') return undefined;
    const content = field(result, 'structuredContent');
    if (content === undefined)
      return 'The tool has an output schema, but its result has no structuredContent';
    if (validator === null || !isSmall(content)) return undefined;
    try {
      validator ??= compile(schema);
      // In the server's own process a result can still hold dates and `undefined`, which the caller never sees.
      const rule = validator && brokenRule(validator, JSON.parse(JSON.stringify(content)));
      return rule ? `The result does not match the tool's output schema at ${rule}` : undefined;
    } catch {
      // The schema refers to another document, is not valid itself, or takes too long.
      validator = null;
      return undefined;
    }
  };
}
