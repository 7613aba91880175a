/** A pause is a part of a call's time that is not the server's: the call waited for its caller, or its process was frozen. */
import type { Pauses, StoredSpan } from '../db/span-schema';

export const totalOf = (pauses: Pauses | null): number =>
  (pauses?.callerWaitMs ?? 0) + (pauses?.frozenMs ?? 0);

export const isPaused = (row: StoredSpan): boolean => totalOf(row.details) > 0;

/** Whether the shim has found that a pause, and not the server, made the caller give up. */
export const isExcused = (row: StoredSpan): boolean =>
  row.outcome === 'cancelled' && !row.unexplained && isPaused(row);

/** Whether the row is the shim's, the client guard's or the wrapper's. Only those report pauses. */
export const isOurs = ({ layer, blind }: StoredSpan): boolean =>
  layer === 'shim' || (layer === 'proxy' && !blind);

const GAVE_UP: readonly StoredSpan['outcome'][] = ['client_timeout', 'timeout', 'disconnected'];

/**
 * Whether a row gave up on a call that only a pause further in made late. If it sent no cancel, the server never
 * learns of that, and reports a success.
 */
export const gaveUpOnPause = (row: StoredSpan, chain: readonly StoredSpan[]): boolean =>
  GAVE_UP.includes(row.outcome) &&
  !isPaused(row) &&
  chain
    .slice(chain.indexOf(row) + 1)
    .some(
      ({ durationMs, details }) =>
        durationMs - totalOf(details) < row.durationMs && row.durationMs < durationMs,
    );

/** A row's duration without its pauses. `chain` has the call's rows from the caller inwards, which may know of more. */
export function ownMsOf(row: StoredSpan, chain: readonly StoredSpan[]): number {
  const at = chain.indexOf(row);
  // A row lasts through the pauses of those inside it.
  const paused = isPaused(row) || at < 0 ? row : chain.find((other, index) => index > at && isPaused(other));
  if (paused) return Math.max(0, row.durationMs - totalOf(paused.details));
  // An outer row may have waited between rounds, before this one began, so it gives only an upper bound.
  const outer = isOurs(row) ? undefined : chain.findLast(isPaused);
  return outer ? Math.min(row.durationMs, ownMsOf(outer, chain)) : row.durationMs;
}
