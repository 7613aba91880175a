/** What is usual for a scope, learned from its last day. */
import { DAY, MINUTE, type Range } from '../../model/time';
import { type Baseline, type Count, type Scope, type Slice, sum, type UsualRate } from './evidence';

export const BASELINE_MS = DAY;
export const BRIEF_INCIDENTS_KEPT_MS = 30 * DAY;
// An incident this short was one burst. It stays in the dispersion, which should know how large bursts get.
const BRIEF_MS = 2 * MINUTE;
const ONE_OFF_SLICES = 3;
const RUN = { minCount: 2, minShare: 0.05 };

export const NO_RATE: UsualRate = { count: 0, of: 0, dispersion: 1 };
export const NO_BASELINE: Baseline = {};

/** What a rule learns from. */
export interface Past {
  /** The slices outside every incident. */
  calm: readonly Slice[];
  rateOf: (count: Count, of: Count) => UsualRate;
}

export const usualRate = ({ baseline }: Pick<Scope, 'baseline'>, rule: string): UsualRate =>
  baseline[rule] ?? NO_RATE;

export const isBrief = ({ from, to }: Range): boolean => to - from <= BRIEF_MS;

/** The slices that overlap none of the incidents. */
export const outside = (incidents: readonly Range[], slices: readonly Slice[]): Slice[] =>
  slices.filter(({ from, to }) => !incidents.some((incident) => from < incident.to && incident.from < to));

/** Pearson's ratio, less three standard errors, so that independent calls come out at 1. */
function dispersionOf(all: readonly Slice[], countIn: Count, ofIn: Count): number {
  const counts = all.map(countIn);
  // The worst few slices are left out, so that one bad deploy does not make a server look bursty.
  const oneOffs = new Set<number>();
  while (oneOffs.size < Math.min(ONE_OFF_SLICES, all.length)) {
    const worst = counts.indexOf(counts.reduce((most, count) => Math.max(most, count)));
    oneOffs.add(worst);
    counts[worst] = -1;
  }
  const rest = all.filter((_, at) => !oneOffs.has(at));
  const [count, of] = [sum(rest, countIn), sum(rest, ofIn)];
  if (count === 0 || count === of) return 1;
  const rate = count / of;
  const squares = sum(rest, (slice) => (countIn(slice) - ofIn(slice) * rate) ** 2);
  return Math.max(1, squares / (count * (1 - rate)) - 3 * Math.sqrt(2 / rest.length));
}

/** Leaves out incidents that set off no alert, as when they were back-filled: runs of slices far above the whole. */
function withoutRuns(slices: readonly Slice[], count: Count, of: Count): Slice[] {
  const line = Math.max(RUN.minShare, (2 * sum(slices, count)) / sum(slices, of));
  const high = slices.map((slice) => count(slice) >= Math.max(RUN.minCount, line * of(slice)));
  const isMiddle = (at: number): boolean | undefined => high[at - 1] && high[at] && high[at + 1];
  // A run's edges are part of the incident too.
  return slices.filter(
    (_, at) =>
      !(isMiddle(at - 2) || isMiddle(at - 1) || isMiddle(at) || isMiddle(at + 1) || isMiddle(at + 2)),
  );
}

/** `slices` must be in order of time, in either direction. */
export function baselineOf(
  slices: readonly Slice[],
  incidents: readonly Range[],
  rules: readonly { name: string; learn?(past: Past): UsualRate }[],
): Baseline {
  const withBursts = outside(
    incidents.filter((incident) => !isBrief(incident)),
    slices,
  );
  const calm = outside(incidents, withBursts);
  const isCalm = new Set(calm);
  const rateOf: Past['rateOf'] = (count, of) => {
    const kept = withoutRuns(withBursts, count, of);
    const usual = kept.filter((slice) => isCalm.has(slice));
    return { count: sum(usual, count), of: sum(usual, of), dispersion: dispersionOf(kept, count, of) };
  };
  return Object.fromEntries(
    rules.flatMap((rule) => (rule.learn ? [[rule.name, rule.learn({ calm, rateOf })]] : [])),
  );
}
