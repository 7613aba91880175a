import { binOf, type Histogram, merge, size } from '../../model/histogram';
import { percentiles } from '../../model/stats';
import { DAY, MINUTE, type Range, SECOND } from '../../model/time';
import { type Baseline, countAbove, type Habit, type Slice } from './evidence';

export const BASELINE_MS = DAY;
export const BLIPS_KEPT_MS = 30 * DAY;
export const MIN_LATENCY_SAMPLES = 30;
/** No call is slow in less than this. */
export const LEAST_SLOW_MS = SECOND;
// An incident this short was one burst, and how large bursts get is what a habit should know.
const BLIP_MS = 2 * MINUTE;
const ONE_OFF_SLICES = 3;
const RUN = { leastCount: 2, leastShare: 0.05 };

const NO_HABIT: Habit = { count: 0, of: 0, clumping: 1 };
export const NO_BASELINE: Baseline = { bad: NO_HABIT, errors: NO_HABIT, slow: NO_HABIT, slowMs: null };

export const isBlip = ({ from, to }: Range): boolean => to - from <= BLIP_MS;

export const overlaps = (a: Range, b: Range): boolean => a.from < b.to && b.from < a.to;

export function slowMsOf(finished: Histogram): number | null {
  if (size(finished) < MIN_LATENCY_SAMPLES) return null;
  const p90 = percentiles({ finished, timedOut: new Map() }, 90)[0].ms ?? 0;
  return Math.max(3 * p90, p90 + LEAST_SLOW_MS);
}

type Count = (slice: Slice) => number;

const total = (slices: readonly Slice[], count: Count): number =>
  slices.reduce((sum, slice) => sum + count(slice), 0);

/** Pearson's ratio, less three standard errors, so that independent calls come out at 1. */
function clumpingOf(all: readonly Slice[], countIn: Count, ofIn: Count): number {
  const counts = all.map(countIn);
  // One bad deploy is no habit.
  const oneOffs = new Set<number>();
  while (oneOffs.size < Math.min(ONE_OFF_SLICES, all.length)) {
    const worst = counts.indexOf(counts.reduce((most, count) => Math.max(most, count)));
    oneOffs.add(worst);
    counts[worst] = -1;
  }
  const rest = all.filter((_, at) => !oneOffs.has(at));
  const [count, of] = [total(rest, countIn), total(rest, ofIn)];
  if (count === 0 || count === of) return 1;
  const rate = count / of;
  const squares = total(rest, (slice) => (countIn(slice) - ofIn(slice) * rate) ** 2);
  return Math.max(1, squares / (count * (1 - rate)) - 3 * Math.sqrt(2 / rest.length));
}

/** Leaves out incidents that set off no alert, as when they were back-filled: runs of slices far above the whole. */
function withoutRuns(slices: readonly Slice[], count: Count, of: Count): Slice[] {
  const line = Math.max(RUN.leastShare, (2 * total(slices, count)) / total(slices, of));
  const high = slices.map((slice) => count(slice) >= Math.max(RUN.leastCount, line * of(slice)));
  const isMiddle = (at: number): boolean | undefined => high[at - 1] && high[at] && high[at + 1];
  // A run's edges are part of the incident too.
  return slices.filter(
    (_, at) =>
      !(isMiddle(at - 2) || isMiddle(at - 1) || isMiddle(at) || isMiddle(at + 1) || isMiddle(at + 2)),
  );
}

/** A scope's habits, from its past, in order of time, without its incidents. */
export function baselineOf(past: readonly Slice[], incidents: readonly Range[]): Baseline {
  const long = incidents.filter((incident) => !isBlip(incident));
  const withBlips = past.filter((slice) => !long.some((incident) => overlaps(slice, incident)));
  const calm = withBlips.filter((slice) => !incidents.some((incident) => overlaps(slice, incident)));
  const isCalm = new Set(calm);
  const habit = (count: Count, of: Count): Habit => {
    const kept = withoutRuns(withBlips, count, of);
    const usual = kept.filter((slice) => isCalm.has(slice));
    return { count: total(usual, count), of: total(usual, of), clumping: clumpingOf(kept, count, of) };
  };
  const slowMs = slowMsOf(calm.reduce((all, slice) => merge(all, slice.finished), new Map() as Histogram));
  const slowBin = binOf(slowMs ?? 0);
  return {
    bad: habit(
      (slice) => slice.bad,
      (slice) => slice.calls,
    ),
    errors: habit(
      (slice) => slice.errors,
      (slice) => slice.calls,
    ),
    slow:
      slowMs === null
        ? NO_HABIT
        : habit(
            (slice) => countAbove(slice.finished, slowBin),
            (slice) => slice.ok,
          ),
    slowMs,
  };
}
