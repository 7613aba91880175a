/**
 * The parts that answers' schemas are built from. A schema stands beside the code that makes its answer, and the type is
 * inferred from it. Code that runs in the browser imports only those types, so that zod stays out of its bundles.
 */
import { z } from 'zod';
import { OUTCOMES } from '../../protocol/conventions';
import { keysWith } from './collections';

/** The named schemas of the OpenAPI document. */
export const components = z.registry<{ id: string }>();

/** A schema that the document names once, and refers to. */
export function named<Schema extends z.ZodType>(id: string, schema: Schema): Schema {
  components.add(schema, { id });
  return schema;
}

/** Several keys of one type, to spread into an object's schema. */
export const each = keysWith;

/** Objects are strict, so that a test of a real answer finds any key that the schema lacks. */
export const object = z.strictObject;
export const text = z.string();
export const maybeText = text.nullable();
export const number = z.number();
export const maybeNumber = number.nullable();
export const flag = z.boolean();
export const time = z.string().meta({ format: 'date-time' });
export const maybeTime = time.nullable();
export const outcome = named('Outcome', z.enum(OUTCOMES));

export const where = each(text, 'server', 'environment');
export const progress = { ...each(maybeNumber, 'progress', 'total'), message: maybeText };
