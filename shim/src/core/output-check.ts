/** Checks results against a tool's output schema, since some servers send what their callers will refuse. */
import { type Schema, Validator } from '@cfworker/json-schema';
import { field } from '../../../protocol/fields.js';

// The check runs before the reply is sent, so a result that would take long is left to the caller's own check.
const MAX_VALUES = 1_000;
// Under a schema of nested choices, each level multiplies the work.
const MAX_DEPTH = 10;
/** Validators disagree on these, and a pattern can take any time. */
const SKIPPED_KEYWORDS = ['format', 'pattern'];
/** Under these, a looser schema can refuse more. */
const NEGATING_KEYWORD = /"(?:oneOf|not|if|maxContains)":/;
/** OpenAPI's keywords, which some callers' validators honour and this one does not. */
const FOREIGN_KEYWORD = /"(?:nullable|exclusiveM(?:in|ax)imum)":(?:true|false)/;

function isSmall(content: unknown): boolean {
  let level = [content];
  for (let depth = 0, count = 0; level.length > 0; depth++) {
    count += level.length;
    if (count > MAX_VALUES || depth > MAX_DEPTH) return false;
    level = level.flatMap((value): unknown[] =>
      typeof value === 'object' && value ? Object.values(value) : [],
    );
  }
  return true;
}

/** Returns `null` for a schema that cannot be checked without the risk of refusing a good result. */
function compile(schema: unknown): Validator | null {
  const text = JSON.stringify(schema);
  let isLoosened = false;
  // This also makes a copy, which the validator needs because it writes to its schema.
  const loose = JSON.parse(text, (key, value: unknown) => {
    if (typeof value !== 'string' || !SKIPPED_KEYWORDS.includes(key)) return value;
    isLoosened = true;
    return undefined;
  }) as Schema;
  if (FOREIGN_KEYWORD.test(text) || (isLoosened && NEGATING_KEYWORD.test(text))) return null;
  return new Validator(loose, /draft-0[67]/.test(String(loose.$schema)) ? '7' : '2020-12');
}

/** Names the rule that failed by its place in the schema. A place in the result could have a key that is data. */
function brokenRule(validator: Validator, content: unknown): string | undefined {
  // For the schema `false`, the validator gives the place in the result instead.
  const errors = validator.validate(content).errors.filter(({ keyword }) => keyword !== 'false');
  // The errors run from the outermost rule inwards. Of a choice, no single branch is to blame.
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
      // The schema refers to another document, or is not valid itself.
      validator = null;
      return undefined;
    }
  };
}
