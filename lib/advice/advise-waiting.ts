import type { z } from 'zod';
import { DEFAULT_HOLD_MS, SAFE_SHARE } from '../../protocol/client-deadlines';
import { formatDuration, plural } from '../model/format';
import { entries, type Histogram, merge, quantileOf, size } from '../model/histogram';
import { each, maybeNumber, maybeText, object } from '../model/shapes';
import { MIN_SAMPLES } from '../model/stats';
import { SECOND } from '../model/time';
import type { Caller } from '../store/callers/describe-callers';
import type { Durations } from './observations';
import { roundDown, roundUp } from './round';

/** Most clients give up on a call after this long. */
export const ASSUMED_DEADLINE_MS = DEFAULT_HOLD_MS / SAFE_SHARE;
// A job's end is noticed half an interval late on average, so this adds 2.5% to a usual job.
const POLLS_PER_JOB = 20;
const POLL_MS = { min: SECOND, max: 30 * SECOND };

export const waitAdviceSchema = object({
  holdMs: maybeNumber.describe('The longest that one wait for a job should hold.'),
  pollIntervalMs: maybeNumber,
  ...each(maybeNumber.describe('The mean for one job, under the advice.'), 'expectedWaits', 'expectedPolls'),
  waitReason: maybeText,
});
type WaitAdvice = z.infer<typeof waitAdviceSchema>;

/** A deadline above the usual one is trusted only if it was measured or declared, not guessed from the client's name. */
function safeDeadlineOf({ deadlineMs, configuredMs, observedMs }: Caller): number {
  const isMeasured = configuredMs !== null || observedMs !== null;
  return Math.min(deadlineMs ?? Infinity, isMeasured ? Infinity : ASSUMED_DEADLINE_MS);
}

/** The shim itself shortens waits for hosts that it knows by name, so their deadlines need not limit everyone's hold. */
export function withoutShimHandledDeadline(caller: Caller): Caller {
  const { configuredMs, observedMs, defaultMs } = caller;
  return (configuredMs ?? observedMs) === null && (defaultMs ?? Infinity) < ASSUMED_DEADLINE_MS
    ? { ...caller, deadlineMs: null }
    : caller;
}

export const shortestDeadlineCaller = (callers: readonly Caller[]): Caller | undefined =>
  callers.toSorted(
    (a, b) =>
      safeDeadlineOf(a) - safeDeadlineOf(b) || Number(a.deadlineMs === null) - Number(b.deadlineMs === null),
  )[0];

function meanRounds(jobs: Histogram, everyMs: number): number {
  const total = entries(jobs).reduce((sum, [ms, count]) => sum + count * Math.ceil(ms / everyMs), 0);
  return Math.round((10 * total) / size(jobs)) / 10;
}

/** Advises a hold and a poll interval from the jobs' durations and their callers' deadlines. Native tasks have no wait tool, and so no `callers`. */
export function adviseWaiting(durations: Durations, callers: readonly Caller[] | undefined): WaitAdvice {
  const jobs = merge(new Map(durations.finished), durations.timedOut);
  const p50 = quantileOf(jobs, 0.5);
  if (p50 === null || size(jobs) < MIN_SAMPLES)
    return { holdMs: null, pollIntervalMs: null, expectedWaits: null, expectedPolls: null, waitReason: null };
  const caller = shortestDeadlineCaller(callers ?? []);
  const deadlineMs = caller ? safeDeadlineOf(caller) : ASSUMED_DEADLINE_MS;
  const holdMs = Math.max(1, roundDown(SAFE_SHARE * deadlineMs));
  const pollIntervalMs = Math.max(POLL_MS.min, Math.min(holdMs, POLL_MS.max, roundUp(p50 / POLLS_PER_JOB)));
  const [expectedWaits, expectedPolls] = [meanRounds(jobs, holdMs), meanRounds(jobs, pollIntervalMs)];
  const checks = `Checks come at a twentieth of the median job (${formatDuration(p50)}), kept from 1 to 30 s.`;
  if (!callers)
    return { holdMs: null, pollIntervalMs, expectedWaits: null, expectedPolls, waitReason: checks };
  const who =
    caller?.deadlineMs === deadlineMs ? `${caller.client ?? 'its caller'} waits` : 'most clients wait';
  const waitReason =
    `A wait holds three quarters of the ${formatDuration(deadlineMs)} that ${who}. ` +
    `${checks} That makes ${plural(expectedWaits, 'wait')} and ${plural(expectedPolls, 'check')} for the average job.`;
  return { holdMs, pollIntervalMs, expectedWaits, expectedPolls, waitReason };
}
