import { z } from 'zod';
import { oneLine } from '../../protocol/scrub';
import { RequestError } from './errors';
import { partsOf } from './pattern';

/** Says where the input is wrong, and how. It never quotes the value, which may be a secret. */
export class InputError extends RequestError {
  constructor(
    readonly path: readonly PropertyKey[],
    problem: string,
  ) {
    const parameter = path
      .map((step) => (typeof step === 'number' ? `[${step}]` : `.${String(step)}`))
      .join('')
      .replace(/^\./, '');
    super(400, `${parameter || 'the input'} ${problem}`, { parameter });
  }
}

export function explainIssue(issue: z.core.$ZodRawIssue): string | undefined {
  if (issue.code === 'unrecognized_keys') return 'is not a setting';
  if (issue.input === undefined) return 'is missing';
  if (issue.code === 'invalid_value') return `must be one of ${issue.values.join(', ')}`;
  if (issue.code === 'invalid_type')
    return `must be ${{ object: 'a mapping', array: 'a list', int: 'a whole number', boolean: 'true or false' }[issue.expected as string] ?? `a ${issue.expected}`}`;
  if (issue.code === 'too_big')
    return issue.origin === 'string'
      ? `may have at most ${issue.maximum} characters`
      : `must be at most ${issue.maximum}`;
  if (issue.code === 'too_small')
    return issue.origin === 'string' ? 'is missing' : `must be at least ${issue.minimum}`;
  return undefined;
}

export function parse<Schema extends z.ZodType>(
  schema: Schema,
  input: unknown,
  at: readonly PropertyKey[] = [],
): z.output<Schema> {
  const parsed = schema.safeParse(input, { error: explainIssue });
  if (parsed.success) return parsed.data;
  const issue =
    parsed.error.issues.find(({ code }) => code === 'unrecognized_keys') ?? parsed.error.issues[0]!;
  if (issue.code !== 'unrecognized_keys') throw new InputError([...at, ...issue.path], issue.message);
  // YAML reads `{ routingKey:abc }` as one key, whose second half is a secret.
  const [key = '', value] = oneLine(issue.keys[0]!).split(/[:=]/);
  throw new InputError(
    [...at, ...issue.path, key.slice(0, 40)],
    value === undefined ? issue.message : 'needs a colon and a space before its value',
  );
}

const tidy = (value: unknown): unknown =>
  typeof value === 'string' ? oneLine(value) || undefined : (value ?? undefined);

/** An empty field of a form, or an empty key of a file, counts as absent. */
export const field = <Schema extends z.ZodType>(schema: Schema): z.ZodPreprocess<Schema> =>
  z.preprocess(tidy, schema);

/** YAML reads a name such as 2024 as a number. */
export const text = (longest: number): z.ZodType<string> =>
  z.preprocess(
    (value) => (typeof value === 'number' ? String(value) : value),
    z.string().min(1).max(longest),
  );

/** "Timeout spike" is `timeout_spike`. */
export const choice = <const Values extends readonly string[]>(values: Values): z.ZodType<Values[number]> =>
  z.preprocess(
    (value) =>
      typeof value === 'string'
        ? value
            .trim()
            .toLowerCase()
            .replace(/[\s-]+/g, '_')
        : value,
    z.enum(values),
  );

export const number = (schema: z.ZodNumber): z.ZodType<number> =>
  z.preprocess(
    (value) => (typeof value === 'string' && /^\d+(\.\d+)?$/.test(value) ? Number(value) : value),
    schema,
  );

export const flag: z.ZodType<boolean> = z.union([z.boolean(), z.stringbool()], {
  error: 'must be true or false',
});

/** A list, or its items with commas between them. */
export const list = <Item>(item: z.ZodType<Item>): z.ZodType<Item[]> =>
  z.preprocess((value) => {
    const items: unknown[] = typeof value === 'string' ? partsOf(value) : [value ?? []].flat();
    return items.map(tidy).filter((one) => one !== undefined);
  }, z.array(item).max(100));

const MAX_PATTERN_LENGTH = 2_000;

/** Takes a pattern's parts as a list too. A key that was left without a value must not widen a setting to the whole fleet. */
function tidyPattern(value: unknown, context: z.RefinementCtx): unknown {
  const isList = Array.isArray(value) && value.every((part) => ['string', 'number'].includes(typeof part));
  const given = isList ? oneLine(value.join(', ')) : tidy(value);
  if (value === null || (typeof given === 'string' && partsOf(given).length === 0))
    context.addIssue('is empty: give a pattern, such as billing or *');
  return given;
}

export const pattern = z.preprocess(tidyPattern, text(MAX_PATTERN_LENGTH).default('*'));
export const requiredPattern = z.preprocess(
  (value, context) => tidyPattern(value ?? undefined, context),
  text(MAX_PATTERN_LENGTH),
);
