/** Time that callers lost: all of their wait for calls that were cut off, and what successes took beyond the usual p99. */
import type { z } from 'zod';
import { binOf, type Bins, lowestIn, valueOf } from './histogram';
import { maybeNumber, number, object } from './shapes';
import type { TallyPart } from './tally';

export const waitingLostSchema = object({
  waitingLostMs: number.describe(
    "All the waiting for calls that were cut off, and what successes took beyond the server's usual p99.",
  ),
  waitingLostCalls: number.describe('How many calls that was lost on.'),
  slowFromMs: maybeNumber.describe(
    'A success counts as slow from here on. Null while too little is known of the server.',
  ),
});
export type WaitingLost = z.infer<typeof waitingLostSchema>;

/** Counts the calls that took longer than a duration, and how much longer in all. */
export function callsPast(bins: Bins, edgeMs: number | null): { calls: number; ms: number } {
  const past = { calls: 0, ms: 0 };
  if (edgeMs === null) return past;
  const edge = edgeMs === 0 ? -1 : binOf(edgeMs);
  bins.forEach((count, bin) => {
    if (bin <= edge) return;
    past.calls += count;
    past.ms += count * (valueOf(bin) - edgeMs);
  });
  return past;
}

export function waitingLostIn(
  { finished, timedOut, cutOff }: TallyPart,
  usualP99Ms: number | null,
): WaitingLost {
  const parts = [callsPast(timedOut, 0), callsPast(cutOff, 0), callsPast(finished, usualP99Ms)];
  return {
    waitingLostMs: Math.round(parts.reduce((sum, { ms }) => sum + ms, 0)),
    waitingLostCalls: parts.reduce((sum, { calls }) => sum + calls, 0),
    slowFromMs: usualP99Ms === null ? null : lowestIn(binOf(usualP99Ms) + 1),
  };
}
