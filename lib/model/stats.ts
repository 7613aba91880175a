import { OUTCOMES, type Outcome } from '../../protocol/conventions';
import { binsAt, size, valueOf } from './histogram';
import type { Tally } from './tally';

export type OutcomeCounts = Record<Outcome, number>;

export interface Figures {
  calls: number;
  timeouts: number;
  timeoutRate: number | null;
  meanMs: number | null;
  p50Ms: number | null;
  p95Ms: number | null;
  p99Ms: number | null;
  lowerBound: { p50: boolean; p95: boolean; p99: boolean };
  outcomes: OutcomeCounts;
  /** How many of the client timeouts were inferred. */
  inferredTimeouts: number;
  /** Calls that ran, and whose source cannot see timeouts. If that is all of them, `timeoutRate` is `null`. */
  blindCalls: number;
  /** Calls whose handler worked on after they were cut off, and for how long in all. */
  overruns: { calls: number; totalMs: number };
}

export interface Stats extends Figures {
  name: string;
  environment: string;
}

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
export const badIn = (counts: OutcomeCounts): number =>
  BAD_OUTCOMES.reduce((sum, outcome) => sum + counts[outcome], 0);

export const share = (part: number, whole: number): number | null => (whole > 0 ? part / whole : null);

interface Percentile {
  ms: number | null;
  lowerBound: boolean;
}

/** Nearest rank. It is a lower bound if it would rise had the timeouts been left to finish. */
export function percentiles<Percents extends number[]>(
  tally: Pick<Tally, 'finished' | 'timedOut'>,
  ...percents: Percents
): { [At in keyof Percents]: Percentile } {
  const { finished, timedOut } = tally;
  const total = size(finished) + size(timedOut);
  const ranks = percents.map((percent) => Math.ceil((percent * total) / 100));
  const withoutTimeouts = timedOut.size > 0 ? binsAt(ranks, finished) : undefined;
  return binsAt(ranks, finished, timedOut).map((bin, at) =>
    bin === undefined
      ? { ms: null, lowerBound: false }
      : { ms: valueOf(bin), lowerBound: !!withoutTimeouts && withoutTimeouts[at] !== bin },
  ) as { [At in keyof Percents]: Percentile };
}

export function figuresOf(tally: Tally): Figures {
  const [p50, p95, p99] = percentiles(tally, 50, 95, 99);
  const mean = share(tally.latencySumMs, size(tally.finished) + size(tally.timedOut));
  return {
    calls: callsIn(tally),
    timeouts: timeoutsIn(tally),
    timeoutRate:
      tally.blind >= attemptsIn(tally) && timeoutsIn(tally) === 0
        ? null
        : share(timeoutsIn(tally), attemptsIn(tally)),
    meanMs: mean && Math.round(mean * 1_000) / 1_000,
    p50Ms: p50.ms,
    p95Ms: p95.ms,
    p99Ms: p99.ms,
    lowerBound: { p50: p50.lowerBound, p95: p95.lowerBound, p99: p99.lowerBound },
    outcomes: Object.fromEntries(OUTCOMES.map((outcome) => [outcome, tally[outcome]])) as OutcomeCounts,
    inferredTimeouts: tally.inferred,
    blindCalls: tally.blind,
    overruns: { calls: tally.overruns, totalMs: Math.round(tally.overrunMs) },
  };
}

export const MIN_SAMPLES = 30;
