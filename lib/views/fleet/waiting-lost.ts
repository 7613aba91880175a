import { quantileOf } from '../../model/histogram';
import { binOf, type Histogram, size, valueOf } from '../../model/histogram';
import { MIN_SAMPLES } from '../../model/stats';
import type { Tally } from '../../model/tally';

function timePast(histogram: Histogram, edgeMs: number): number {
  let total = 0;
  const edge = edgeMs === Infinity ? edgeMs : binOf(edgeMs);
  histogram.forEach((count, bin) => {
    if (bin >= edge) total += count * Math.max(0, valueOf(bin) - edgeMs);
  });
  return total;
}

/** Time that callers lost: all of their wait for calls that were cut off, and what successes took beyond the usual p99. */
export function waitingLostMs({ finished, timedOut, cutOff }: Tally, usual: Tally): number {
  const usualMs = size(usual.finished) < MIN_SAMPLES ? null : quantileOf(usual.finished, 0.99);
  return Math.round(timePast(timedOut, 0) + timePast(cutOff, 0) + timePast(finished, usualMs ?? Infinity));
}
