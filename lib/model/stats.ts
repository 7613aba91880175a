import { OUTCOMES, type Outcome } from '../../protocol/conventions';
import { binsAt, size, valueOf } from './histogram';
import type { TallyPart } from './tally';

export type OutcomeCounts = Record<Outcome, number>;

export const callsIn = (counts: OutcomeCounts): number =>
  OUTCOMES.reduce((sum, outcome) => sum + counts[outcome], 0);
export const timeoutsIn = (counts: OutcomeCounts): number => counts.timeout + counts.client_timeout;
/** Calls that ran, and so could have timed out. */
export const attemptsIn = (counts: OutcomeCounts): number =>
  callsIn(counts) - counts.rejected - counts.caller_error;
/** Calls that failed their caller through no choice or fault of the caller's. */
export const BAD_OUTCOMES = [
  'timeout',
  'client_timeout',
  'error',
  'disconnected',
  'rejected',
  'lost',
] as const;
/** Failures of any kind, the caller's own mistakes included. */
export const FAILED_OUTCOMES: readonly Outcome[] = [...BAD_OUTCOMES, 'caller_error'];
export const badIn = (counts: OutcomeCounts): number =>
  BAD_OUTCOMES.reduce((sum, outcome) => sum + counts[outcome], 0);

export const share = (part: number, whole: number): number | null => (whole > 0 ? part / whole : null);

interface Percentile {
  ms: number | null;
  lowerBound: boolean;
}

/**
 * Uses the nearest rank. A percentile is a lower bound if it would rise had the timeouts been left to finish, or had the
 * `blind` calls, any of which may have been cut off unseen.
 */
export function percentiles<Percents extends number[]>(
  tally: Pick<TallyPart, 'finished' | 'timedOut'> & { blind?: number },
  ...percents: Percents
): { [At in keyof Percents]: Percentile } {
  const { finished, timedOut, blind = 0 } = tally;
  const timeouts = size(timedOut);
  const total = size(finished) + timeouts;
  const ranks = percents.map((percent) => Math.ceil((percent * total) / 100));
  const withoutTimeouts = timeouts > 0 ? binsAt(ranks, finished) : undefined;
  const raisedRanks = ranks.map((rank) => rank + blind);
  const withoutBlind = blind > 0 ? binsAt(raisedRanks, finished, timedOut) : undefined;
  return binsAt(ranks, finished, timedOut).map((bin, at) =>
    bin === undefined
      ? { ms: null, lowerBound: false }
      : {
          ms: valueOf(bin),
          lowerBound: [withoutTimeouts, withoutBlind].some((bins) => !!bins && bins[at] !== bin),
        },
  ) as { [At in keyof Percents]: Percentile };
}

export const MIN_SAMPLES = 30;
