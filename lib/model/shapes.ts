/** The parts of the answers' schemas. A test holds real answers against them, with no key left over. */
import { z } from 'zod';
import { OUTCOMES } from '../../protocol/conventions';

export const components = z.registry<{ id: string }>();

/** A schema that the document names once, and refers to. */
export function named<Schema extends z.ZodType>(id: string, schema: Schema): Schema {
  components.add(schema, { id });
  return schema;
}

export const each = <const Key extends string, Type extends z.ZodType>(
  type: Type,
  ...keys: readonly Key[]
): Record<Key, Type> => Object.fromEntries(keys.map((key) => [key, type])) as Record<Key, Type>;

export const object = z.strictObject;
export const text = z.string();
export const maybeText = text.nullable();
export const number = z.number();
export const maybeNumber = number.nullable();
export const flag = z.boolean();
export const time = z.string().meta({ format: 'date-time' });
export const maybeTime = time.nullable();
export const outcome = named('Outcome', z.enum(OUTCOMES));

export const frame = each(time, 'from', 'to', 'now');
export const where = each(text, 'server', 'environment');
export const progress = { ...each(maybeNumber, 'progress', 'total'), message: maybeText };

export const figures = {
  ...each(number, 'calls', 'timeouts', 'inferredTimeouts', 'blindCalls'),
  timeoutRate: maybeNumber.describe('Of the calls that ran, from 0 to 1.'),
  ...each(maybeNumber, 'meanMs', 'p50Ms', 'p95Ms', 'p99Ms'),
  lowerBound: named(
    'LowerBounds',
    object(each(flag, 'p50', 'p95', 'p99')).describe('True where timeouts cut the percentile short.'),
  ),
  outcomes: named('Outcomes', object(each(number, ...OUTCOMES))),
  overruns: object(each(number, 'calls', 'totalMs')),
};
export const stats = { ...each(text, 'name', 'environment'), ...figures };
