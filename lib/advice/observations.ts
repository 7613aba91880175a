/** Turns how calls ended into what is known of how long they need. */
import { add, binOf, type Histogram, merge, quantileOf, size, valueOf } from '../model/histogram';
import type { Tally } from '../model/tally';
import { isAtLimit } from './limits';

/** With this many samples, the longest exceeds p99 with 95% confidence. */
export const ENOUGH_SAMPLES = 299;
/** No tool is advised less, since a pause of the process or the network can take nearly as long. */
export const FLOOR_MS = 1_000;
// A handler that tidies up and returns when it is cut off has not finished its work.
const UNWINDING = { share: 0.05, ms: 200 };

export type Durations = Pick<Tally, 'finished' | 'timedOut' | 'cutOff'> &
  Partial<Pick<Tally, 'ranOn' | 'ranOnFrom' | 'blind'>>;

export const samplesIn = ({ finished, timedOut, cutOff }: Durations): number =>
  size(finished) + size(timedOut) + size(cutOff);

/** Whether enough calls could have been cut off unseen to hide the true p99. */
export const hidesTimeouts = (durations: Durations): boolean =>
  (durations.blind ?? 0) > samplesIn(durations) / 100;

export interface Observations {
  /** Successes, and the true durations of calls that finished after they were cut off. */
  finished: Histogram;
  /** Calls that would have taken longer than this. */
  censored: Histogram;
  /** How many true durations there are, and the longest. */
  late: { calls: number; longestMs: number };
}

export function observationsOf({ finished, timedOut, cutOff, ranOn, ranOnFrom }: Durations): Observations {
  const censored = merge(new Map(timedOut), cutOff);
  const [to, from] = [ranOn && quantileOf(ranOn, 0.9), ranOnFrom && quantileOf(ranOnFrom, 0.9)];
  if (!ranOn || !ranOnFrom || !to || !from || to <= from * (1 + UNWINDING.share) + UNWINDING.ms)
    return { finished, censored, late: { calls: 0, longestMs: 0 } };
  for (const [bin, count] of ranOnFrom) add(censored, bin, -count);
  const late = { calls: size(ranOn), longestMs: quantileOf(ranOn, 1) ?? 0 };
  return { finished: merge(new Map(finished), ranOn), censored, late };
}

/**
 * The calls that the limit stopped for good may be the longest of all. Kaplan–Meier would take them to be like
 * those that ran on, so they stay at risk until the last of those has finished.
 */
export function extendCensored({ censored, late }: Observations, limitMs: number | null): Histogram {
  if (limitMs === null || late.longestMs <= limitMs) return censored;
  const held: Histogram = new Map();
  for (const [bin, count] of censored)
    add(held, isAtLimit(valueOf(bin), limitMs) ? binOf(late.longestMs) : bin, count);
  return held;
}
