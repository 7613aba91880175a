/** What is usual for a scope, learned from its last day. */
import { DAY, MINUTE, type Range } from '../../model/time';
import { type Baseline, type Count, type Scope, type Slice, type UsualRate } from './evidence';

export const BASELINE_MS = DAY;
export const BRIEF_INCIDENTS_KEPT_MS = 30 * DAY;
// An incident this short was one burst. It stays in the dispersion, which should know how large bursts get.
const BRIEF_MS = 2 * MINUTE;
const ONE_OFF_SLICES = 3;
const RUN = { minSlices: 3, minCount: 2, minShare: 0.05 };
const BURSTY_DISPERSION = 1.1;
const CLUMPS = { quietCalls: 40, minSlices: 3, timesChance: 2.75 };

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
  slices.filter((slice) => !overlapsAny(incidents, slice));

function overlapsAny(incidents: readonly Range[], { from, to }: Slice): boolean {
  for (const incident of incidents) if (from < incident.to && incident.from < to) return true;
  return false;
}

/** What one rule counts in one slice. Each slice is counted only once, since that can mean reading a histogram. */
interface Counted {
  count: number;
  of: number;
  ms: number;
  isCalm: boolean;
}

function totalOf(slices: readonly Counted[]): { count: number; of: number } {
  const total = { count: 0, of: 0 };
  for (const { count, of } of slices) {
    total.count += count;
    total.of += of;
  }
  return total;
}

/** Pearson's ratio, less three standard errors, so that independent calls come out at 1. */
function dispersionOf(all: readonly Counted[]): number {
  // The worst few slices are left out, so that one bad deploy does not make a server look bursty.
  const rest = [...all];
  for (let left = ONE_OFF_SLICES; left > 0; left--) {
    let worst = 0;
    for (let at = 1; at < rest.length; at++) if (rest[at]!.count > rest[worst]!.count) worst = at;
    rest.splice(worst, 1);
  }
  const { count, of } = totalOf(rest);
  if (count === 0 || count === of) return 1;
  const rate = count / of;
  let squares = 0;
  for (const slice of rest) squares += (slice.count - slice.of * rate) ** 2;
  return Math.max(1, squares / (count * (1 - rate)) - 3 * Math.sqrt(2 / rest.length));
}

/**
 * Whether far more quiet slices hold several bad calls than chance would give. A quiet server's bursts are of two or
 * three calls, which the dispersion misses on about every other day.
 */
function hasClumps(slices: readonly Counted[]): boolean {
  const quiet = slices.filter(({ of }) => of > 1 && of <= CLUMPS.quietCalls);
  const clumps = quiet.filter(({ count }) => count > 1).length;
  if (clumps < CLUMPS.minSlices) return false;
  const whole = totalOf(slices);
  const rate = whole.count / whole.of;
  let byChance = 0;
  for (const { of } of quiet) byChance += 1 - (1 - rate) ** (of - 1) * (1 + (of - 1) * rate);
  return clumps >= CLUMPS.timesChance * byChance;
}

/** The usual time between calls, as a call sees it. Busy slices weigh more, since most bad calls are in them. */
function msPerCall(slices: readonly Counted[]): number {
  let callsPerMs = 0;
  for (const { of, ms } of slices) callsPerMs += (of * of) / ms;
  return totalOf(slices).of / callsPerMs;
}

function burstsOf(slices: readonly Counted[]): Pick<UsualRate, 'dispersion' | 'burstMs'> {
  const dispersion = dispersionOf(slices);
  if (dispersion <= BURSTY_DISPERSION && !hasClumps(slices)) return { dispersion };
  // The dispersion is about the number of calls in a bad call's burst, its own included.
  return { dispersion, burstMs: (dispersion - 1) * msPerCall(slices) };
}

/** Leaves out incidents that set off no alert, as when they were back-filled: runs of slices far above the whole. */
function withoutRuns(slices: readonly Counted[]): readonly Counted[] {
  const whole = totalOf(slices);
  const line = Math.max(RUN.minShare, (2 * whole.count) / whole.of);
  const isInRun = new Uint8Array(slices.length);
  for (let at = 0, length = 0; at < slices.length; at++) {
    const { count, of } = slices[at]!;
    length = count >= Math.max(RUN.minCount, line * of) ? length + 1 : 0;
    // The slice on either side of a run is part of the incident too.
    if (length >= RUN.minSlices) isInRun.fill(1, Math.max(0, at - RUN.minSlices), at + 2);
  }
  return slices.filter((_, at) => !isInRun[at]);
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
  const isCalm = withBursts.map((slice) => !overlapsAny(incidents, slice));
  const calm = withBursts.filter((_, at) => isCalm[at]);
  const rateOf: Past['rateOf'] = (count, of) => {
    const kept = withoutRuns(
      withBursts.map((slice, at) => ({
        count: count(slice),
        of: of(slice),
        ms: slice.to - slice.from,
        isCalm: isCalm[at]!,
      })),
    );
    return { ...totalOf(kept.filter((slice) => slice.isCalm)), ...burstsOf(kept) };
  };
  return Object.fromEntries(
    rules.flatMap((rule) => (rule.learn ? [[rule.name, rule.learn({ calm, rateOf })]] : [])),
  );
}
