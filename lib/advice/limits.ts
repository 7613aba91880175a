import { entries, type Histogram } from '../model/histogram';

/** Fewer timeouts than this are no evidence against a limit. */
export const MIN_CUT_OFF = 5;
// Timers fire late on a busy server, and a caller's deadline looks early by the time its request travelled.
const TOLERANCE = 0.05;
const MIN_TOLERANCE_MS = 20;

export const isAtLimit = (ms: number, limitMs: number): boolean =>
  Math.abs(ms - limitMs) <= Math.max(limitMs * TOLERANCE, MIN_TOLERANCE_MS);

export function countWhere(histogram: Histogram, test: (ms: number) => boolean): number {
  return entries(histogram).reduce((sum, [ms, count]) => (test(ms) ? sum + count : sum), 0);
}

export const countPast = (histogram: Histogram, limitMs: number): number =>
  countWhere(histogram, (ms) => ms > limitMs && !isAtLimit(ms, limitMs));

/** The longest limit at which at least `minCalls` timeouts fell. */
export function longestCutoff(
  timedOut: Histogram,
  minCalls: number,
  declaredMs: number | null,
): number | null {
  const timeouts = entries(timedOut).toReversed();
  for (const [longest] of timeouts) {
    const cluster = timeouts.filter(([ms]) => ms <= longest && isAtLimit(ms, longest));
    if (cluster.reduce((sum, [, count]) => sum + count, 0) < minCalls) continue;
    // The cluster so far may be only the late edge of a larger one.
    const [peak] = timeouts
      .filter(([ms]) => isAtLimit(ms, cluster.at(-1)![0]))
      .reduce((a, b) => (b[1] >= a[1] ? b : a));
    return declaredMs !== null && isAtLimit(peak, declaredMs) ? declaredMs : Number(peak.toPrecision(2));
  }
  return null;
}

/** Infers an undeclared limit from where timeouts fall. A limit that successes outlast is only some callers', and is ignored. */
export function observedLimit(finished: Histogram, timedOut: Histogram): number | null {
  const limit = longestCutoff(timedOut, 3, null);
  if (limit === null) return null;
  return countPast(finished, limit) < countWhere(timedOut, (ms) => isAtLimit(ms, limit)) ? limit : null;
}
