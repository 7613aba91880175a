import { DEFAULT_HOLD_MS, SAFE_SHARE } from '../../shim/src/jobs/hold';
import { percentiles } from '../calls/stats';
import { size } from '../rollups/histogram';
import { SECOND } from '../time';
import { type Durations, MIN_SAMPLES, roundUp } from './advise';
import { longestCutoff } from './limits';

const MIN_CALLER_TIMEOUTS = 3;
// A job's end is noticed half an interval late on average, so this adds 2.5% to a usual job.
const POLLS_A_JOB = 20;
const POLL_MS = { least: SECOND, most: 30 * SECOND };

export interface WaitAdvice {
  /** The longest that one wait should hold. */
  holdMs: number | null;
  pollIntervalMs: number | null;
}

/** From the jobs' own durations, and from where callers have left their waits. */
export function adviseWaiting(jobs: Durations, waits: Durations | undefined): WaitAdvice {
  const [{ ms: p50 }] = percentiles(jobs, 50);
  if (p50 === null || size(jobs.finished) + size(jobs.timedOut) < MIN_SAMPLES)
    return { holdMs: null, pollIntervalMs: null };
  const callerDeadline = waits && longestCutoff(waits.timedOut, MIN_CALLER_TIMEOUTS, null);
  const holdMs = Math.min(DEFAULT_HOLD_MS, Math.floor(SAFE_SHARE * (callerDeadline ?? Infinity)));
  const interval = Math.min(POLL_MS.most, Math.max(POLL_MS.least, roundUp(p50 / POLLS_A_JOB)));
  return { holdMs, pollIntervalMs: Math.min(interval, holdMs) };
}
