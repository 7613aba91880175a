/** Which tool, version, client, transport, instance or place holds most of the bad calls. */
import { z } from 'zod';
import { totalOf } from '../../model/clients-at-fault';
import { gStatistic, type Share } from '../../model/g-statistic';
import { each, maybeText, named, number, object, text } from '../../model/shapes';

/**
 * The order breaks ties. A new version often runs on one instance, and the version is then the likelier cause.
 * A pod's name says more than its instance's id.
 */
export const DIMENSIONS = [
  'version',
  'tool',
  'client',
  'transport',
  'pod',
  'instance',
  'namespace',
  'region',
] as const;
export type Dimension = (typeof DIMENSIONS)[number];

// A difference this large arises by chance once in a hundred times.
const MIN_CONTRAST = 6.6;
const MIN_RATE_RATIO = 3;
// Suspects with this share of the strongest one's contrast count as tied with it.
const TIE_SHARE = 0.8;
const NEARLY_ALL = 0.9;

/** The calls that have one value of a dimension. */
export const partSchema = named(
  'Part',
  object({ value: maybeText.describe('Null where the calls do not say.'), ...each(number, 'bad', 'calls') }),
);
export type Part = z.infer<typeof partSchema>;

export const suspectSchema = partSchema.extend({
  dimension: z.enum(DIMENSIONS),
  value: text,
  sentence: text,
});
export type Suspect = z.infer<typeof suspectSchema>;

const PHRASES: Record<Dimension, (value: string) => string> = {
  version: (value) => `are on ${value}`,
  tool: (value) => `are calls to ${value}`,
  client: (value) => `come from ${value}`,
  transport: (value) => `are over ${value}`,
  instance: (value) => `are on the instance ${value}`,
  pod: (value) => `are on the pod ${value}`,
  namespace: (value) => `are in the namespace ${value}`,
  region: (value) => `are in the region ${value}`,
};

/** Never rounds some to none, or most to all. */
function percent(part: number, whole: number): string {
  const rounded = Math.round((100 * part) / whole);
  return rounded === 0 ? 'under 1%' : `${part < whole ? Math.min(99, rounded) : 100}%`;
}

export const isFarWorse = (one: Share, other: Share): boolean =>
  one.bad * other.calls >= MIN_RATE_RATIO * other.bad * one.calls;

/** The version with nearly all the bad calls, unless another fails about as often. It may be the only one. */
export function failingVersion(parts: readonly Part[]): string | null {
  const [worst, ...others] = parts.filter(({ value }) => value !== null);
  if (!worst || worst.bad <= totalOf(parts).bad / 2) return null;
  const rest = totalOf(others);
  return worst.bad >= NEARLY_ALL * (worst.bad + rest.bad) && isFarWorse(worst, rest) ? worst.value : null;
}

/** The likeliest first, and none if nothing stands out. `noun` names the bad calls, and `among` all the calls. */
export function suspectsIn(
  parts: Record<Dimension, readonly Part[]>,
  all: Share,
  noun: string,
  among = 'calls',
): Suspect[] {
  const found = DIMENSIONS.flatMap((dimension) => {
    const worst = parts[dimension].find(({ bad }) => bad > all.bad / 2);
    if (!worst || worst.value === null) return [];
    const { value, bad, calls } = worst;
    const rest = { bad: all.bad - bad, calls: all.calls - calls };
    const strength = gStatistic(worst, rest);
    // The bar rises with the number of values, since among many one looks bad by chance.
    if (strength < MIN_CONTRAST + 2 * Math.log(parts[dimension].length) || !isFarWorse(worst, rest))
      return [];
    const sentence = `${percent(bad, all.bad)} of ${noun} ${PHRASES[dimension](value)}, which has ${percent(calls, all.calls)} of ${among}`;
    return { strength, suspect: { dimension, value, bad, calls, sentence } };
  });
  const best = Math.max(...found.map(({ strength }) => strength));
  const isBest = ({ strength }: { strength: number }): number => Number(strength >= TIE_SHARE * best);
  return found.toSorted((a, b) => isBest(b) - isBest(a)).map(({ suspect }) => suspect);
}
