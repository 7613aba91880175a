/** Stretches of one tool's past, and how they are compared. */
import { gStatistic, type Share } from '../model/g-statistic';
import { binOf, decode, type Histogram, merge, quantileOf, size } from '../model/histogram';
import type { Tally } from '../model/tally';
import type { Range } from '../model/time';
import { type Durations, samplesIn } from './observations';
import { kaplanMeier } from './survival';

export interface Slice extends Range {
  tally: Tally;
}

/** Reads one tool's calls in each of these ranges of whole rollups. Those without calls may be missing. */
export type ReadSlices = (ranges: readonly Range[]) => Promise<Slice[]>;

export const HEADROOM = 1.25;
// A quick tool's few more milliseconds are no slowness.
const MIN_GAP_MS = 50;
/** Any tool has a slow call or two now and then. */
export const MIN_SLOW = 3;
// Timers fire a little early or late, and this lies below all that fired at one limit.
const JUST_BELOW = 0.94;

export const overlaps = (a: Range, b: Range): boolean => a.from < b.to && b.from < a.to;
export const rangeOf = (slices: readonly Range[]): Range => ({
  from: slices[0]!.from,
  to: slices.at(-1)!.to,
});
export const samplesOf = (slices: readonly Slice[]): number =>
  slices.reduce((sum, { tally }) => sum + samplesIn(tally), 0);

export function durationsOf(slices: readonly Slice[]): Durations {
  const sum = (key: 'finished' | 'timedOut' | 'cutOff'): Histogram =>
    decode(...slices.map(({ tally }) => tally[key]));
  return { finished: sum('finished'), timedOut: sum('timedOut'), cutOff: sum('cutOff') };
}

/** Cuts a range at the edges that lie within it. */
export function cutAt(range: Range, edges: readonly number[]): Range[] {
  const inside = edges.filter((at) => at > range.from && at < range.to);
  const all = [...new Set([range.from, ...inside, range.to])].toSorted((a, b) => a - b);
  return all.slice(1).map((to, at) => ({ from: all[at]!, to }));
}

function countAbove(histogram: Histogram, ms: number): number {
  const mark = binOf(ms);
  let count = 0;
  histogram.forEach((calls, bin) => (count += bin > mark ? calls : 0));
  return count;
}

/** The calls that took longer than a mark, or timed out. */
export const slowShare = (durations: Durations, markMs: number): Share => ({
  bad:
    countAbove(durations.finished, markMs) + countAbove(durations.cutOff, markMs) + size(durations.timedOut),
  calls: samplesIn(durations),
});

/** The duration past which a limit that suits these calls would cut one off. */
export function slowMarkOf({ finished }: Durations): number | null {
  const p99 = quantileOf(finished, 0.99);
  return p99 === null ? null : Math.max(HEADROOM * p99, p99 + MIN_GAP_MS);
}

/** How much worse some calls must be than others: in the odds of being slow, in the G statistic, and in their own share. */
export interface Burden {
  odds: number;
  g: number;
  share: number;
}

/**
 * Whether more of these calls are slow than of the others. It looks past what the others need, and just below where
 * these timed out. So calls that only had a shorter limit are no worse, however many of them it cut off.
 */
export function isWorse(own: Durations, others: Durations, burden: Burden): boolean {
  const cutoffMs = quantileOf(own.timedOut, 0.5);
  const steps = kaplanMeier(others.finished, merge(new Map(others.timedOut), others.cutOff));
  const [calls, otherCalls] = [samplesIn(own), samplesIn(others)];
  return [slowMarkOf(others), cutoffMs && JUST_BELOW * cutoffMs].some((markMs) => {
    if (!markMs) return false;
    const bad = [own.finished, own.timedOut, own.cutOff].reduce(
      (sum, one) => sum + countAbove(one, markMs),
      0,
    );
    const [share, usual] = [bad / calls, steps.findLast(({ ms }) => ms <= markMs)?.survival ?? 1];
    return (
      bad >= MIN_SLOW &&
      share >= burden.share &&
      share * (1 - usual) >= burden.odds * usual * (1 - share) &&
      gStatistic({ bad, calls }, { bad: usual * otherCalls, calls: otherCalls }) >= burden.g
    );
  });
}
