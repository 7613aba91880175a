/** Reads checked values from attributes, which can hold anything. */
import { oneLine, scrub, shorten } from '../../protocol/scrub';
import { memoize } from '../model/memoize';
import { cleanName, OTHER } from '../model/names';
import { KEEP } from '../store/db/retention';
import type { Attributes } from './otlp/span';

const MAX_LABEL_LENGTH = 100;

const asLabel = memoize((given) => shorten(oneLine(given.slice(0, 4 * MAX_LABEL_LENGTH)), MAX_LABEL_LENGTH));
const asClientName = memoize((given) => scrub(given, MAX_LABEL_LENGTH));

export function text(attributes: Attributes, key: string): string {
  const value = attributes.get(key) ?? '';
  return typeof value === 'string' ? value : String(value);
}

/** Reads an identifier, such as a version or an instance. */
export function label(attributes: Attributes, key: string): string | null {
  return asLabel(text(attributes, key)) || null;
}

/** Reads free text, and removes any credentials from it. */
export function scrubbedText(attributes: Attributes, key: string, max?: number): string | null {
  return scrub(text(attributes, key), max) || null;
}

export function clientName(attributes: Attributes, key: string): string | null {
  return asClientName(text(attributes, key)) || null;
}

export function nameOrOther(attributes: Attributes, key: string): string {
  return cleanName(text(attributes, key)) || OTHER;
}

export function finite(attributes: Attributes, key: string): number | null {
  const value = attributes.get(key);
  return typeof value === 'number' && Number.isFinite(value) ? value : null;
}

export function count(attributes: Attributes, key: string): number {
  const value = finite(attributes, key) ?? 0;
  return Number.isSafeInteger(value) && value > 0 ? value : 0;
}

export function milliseconds(attributes: Attributes, key: string): number | null {
  const value = finite(attributes, key);
  return value !== null && value >= 0 && value <= KEEP.days ? Math.round(value * 1_000) / 1_000 : null;
}

export function oneOf<Value extends string>(
  attributes: Attributes,
  key: string,
  values: readonly Value[],
): Value | undefined {
  const given = attributes.get(key);
  return values.find((value) => value === given);
}

export const withoutNulls = <Values extends object>(
  values: Values,
): { [Key in keyof Values]?: NonNullable<Values[Key]> } =>
  Object.fromEntries(Object.entries(values).filter(([, value]) => value !== null)) as object;
