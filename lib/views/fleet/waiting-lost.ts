import { binOf, type Histogram, valueOf } from '../../model/histogram';
import { MIN_SAMPLES } from '../../model/stats';
import type { Tally } from '../../model/tally';
import type { UsualCalls } from './read-usual';

function timePast(histogram: Histogram, edgeMs: number): number {
  let total = 0;
  const edge = edgeMs === Infinity ? edgeMs : binOf(edgeMs);
  histogram.forEach((count, bin) => {
    if (bin >= edge) total += count * Math.max(0, valueOf(bin) - edgeMs);
  });
  return total;
}

/** Time that callers lost: all of their wait for calls that were cut off, and what successes took beyond the usual p99. */
export function waitingLostMs({ finished, timedOut, cutOff }: Tally, usual: UsualCalls): number {
  const usualMs = usual.successes < MIN_SAMPLES ? null : usual.successP99Ms;
  return Math.round(timePast(timedOut, 0) + timePast(cutOff, 0) + timePast(finished, usualMs ?? Infinity));
}
