/** What the detector is told. It reads nothing itself, so the replay and the simulation can tell it the same. */
import type { Bins } from '../../model/histogram';
import { callsIn, type OutcomeCounts, timeoutsIn } from '../../model/stats';
import { MINUTE } from '../../model/time';
import type { LiveState as FullLiveState } from '../../store/live/live-state';
import type { RuleName, Severity } from '../rules';

export const EVALUATE_EVERY_MS = 2_500;
/** How far back a spike can begin. What is older belongs to the baseline. */
export const LONGEST_WINDOW_MS = 30 * MINUTE;
/** On a quiet tool a window reaches back further, up to a day, until it holds this many calls. */
export const LEAST_WINDOW_CALLS = 20;
/** A spike needs a bad call as new as this, so that old spans page no one. */
export const FRESH_MS = 2 * MINUTE;

/** The calls that ended in a stretch of time. */
export interface Slice {
  from: number;
  to: number;
  /** Without those that the caller cancelled or got wrong. */
  calls: number;
  ok: number;
  errors: number;
  timeouts: number;
  rejected: number;
  disconnected: number;
  lost: number;
  /** Timeouts, and calls that were disconnected, lost or refused. */
  bad: number;
  finished: Bins;
  timedOut: Bins;
}

export function sliceOf(
  from: number,
  width: number,
  tally: OutcomeCounts & Pick<Slice, 'finished' | 'timedOut'>,
): Slice {
  const { ok, error: errors, rejected, disconnected, lost, finished, timedOut } = tally;
  const timeouts = timeoutsIn(tally);
  const bad = timeouts + disconnected + lost + rejected;
  const calls = callsIn(tally) - tally.caller_error - tally.cancelled;
  return {
    from,
    to: from + width,
    calls,
    ok,
    errors,
    timeouts,
    rejected,
    disconnected,
    lost,
    bad,
    finished,
    timedOut,
  };
}

/** `edge` is a bin, which is slow to work out. */
export function countAbove(bins: Bins, edge: number): number {
  let total = 0;
  bins.forEach((count, bin) => bin > edge && (total += count));
  return total;
}

/** How often something usually happens. */
export interface Habit {
  count: number;
  of: number;
  /** How many times more the count varies than it would if calls failed independently. At least 1. */
  clumping: number;
}

export interface Baseline {
  bad: Habit;
  errors: Habit;
  /** Successes that took longer than `slowMs`. */
  slow: Habit;
  slowMs: number | null;
}

/** A whole server, one tool, or one kind of job. */
export interface Scope {
  kind: 'server' | 'tool' | 'job';
  name: string | null;
  wait: boolean;
  /** Newest first, without those of past incidents. */
  slices: Slice[];
  baseline: Baseline;
}

export type LiveState = Omit<FullLiveState, 'instances' | 'instanceCircuits'>;

export interface Evidence {
  /** The server's own first. A scope in which nothing can be wrong may be left out. */
  scopes: readonly Scope[];
  /** When the last incident was resolved. Nothing from before then can fire again. */
  notBefore: number;
  /** The rule of each of the last month's incidents that was a blip. */
  blips: readonly RuleName[];
  live?: LiveState;
}

/** What one rule has against a server. */
export interface Finding {
  /** The same for as long as it is the same rule about the same thing. */
  key: string;
  rule: RuleName;
  severity: Severity;
  scope: Pick<Scope, 'kind' | 'name'>;
  /** The tool or kind of job that is most to blame. */
  tool: string | null;
  summary: string;
  count: number;
  of: number;
  /** The usual share, where the rule has one. */
  baseline: number | null;
  /** When the trouble began, as far as the calls tell. */
  since: number;
  firedAt: number;
  /** The share that counted as a spike, and the duration that counted as slow. */
  line?: number;
  slowMs?: number;
  /** When a rule about the present last saw the trouble. */
  seenAt?: number;
  /** Since when the evidence has been healthy. */
  healthySince?: number;
  clearedAt?: number;
}
