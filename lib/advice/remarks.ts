/** Remarks name the problems that no timeout can fix. */
import { z } from 'zod';
import { formatCount, formatDuration, formatRate, plural } from '../model/format';
import { quantileOf, size } from '../model/histogram';
import { object, text } from '../model/shapes';
import { MIN_SAMPLES, percentiles } from '../model/stats';
import type { Tally } from '../model/tally';
import { SECOND } from '../model/time';
import type { Caller } from '../store/callers/describe-callers';
import type { Advice } from './advice-schema';
import { ASSUMED_DEADLINE_MS, shortestDeadlineCaller } from './advise-waiting';
import { timeoutShare } from './hanging';
import { countWhere } from './limits';
import { hidesTimeouts } from './observations';

const PLAIN_MS = SECOND;
// A tool that takes only just over `PLAIN_MS` is not worth a remark.
const NOTICED_MS = 2 * SECOND;
const PROGRESS_MS = 30 * SECOND;
const MIN_CALLS = 3;
const NAMED_CALLERS = 3;

export const patternSchema = z.enum(['call', 'progress', 'job']);
export type Pattern = z.infer<typeof patternSchema>;

export const remarkSchema = object({
  code: z.enum(['caller_deadline', 'unusable_wait', 'needs_job', 'no_progress', 'runs_on']),
  message: text,
});
export type Remark = z.infer<typeof remarkSchema>;

const nameOf = ({ client }: Caller): string => client ?? 'An unnamed caller';

/** How long the slow calls take, or else the least that they do. Calls that hang say nothing of the work. */
function slowOf({ verdict, p99Ms, triedMs }: Advice, tally: Tally): { ms: number; isKnown: boolean } {
  if (verdict === 'insufficient_data') return { ms: 0, isKnown: false };
  if (triedMs !== null && timeoutShare(tally) <= 0.5)
    return { ms: quantileOf(tally.finished, 0.99) ?? 0, isKnown: !hidesTimeouts(tally) };
  if (p99Ms !== null) return { ms: p99Ms, isKnown: true };
  // A call that timed out needed more than it got.
  return { ms: (percentiles(tally, 99)[0].ms ?? 0) + 1, isKnown: false };
}

/** Null unless the calls bear it out. While p99 is unknown, they can only show that it is long enough for a job. */
export function patternOf(advice: Advice, tally: Tally): Pattern | null {
  const { ms, isKnown } = slowOf(advice, tally);
  return ms > PROGRESS_MS ? 'job' : !isKnown ? null : ms <= PLAIN_MS ? 'call' : 'progress';
}

function runsOn({ overruns, overrunMs }: Tally, noun: string): Remark[] {
  if (overruns < MIN_CALLS) return [];
  const message = `${plural(overruns, noun)} worked on after a cancel or timeout, for ${formatDuration(overrunMs)} in all. Pass the signal on to the I/O.`;
  return [{ code: 'runs_on', message }];
}

/** `seesProgress` says that a shim reports the tool, so any progress that it sent would be known. */
export function remarksOnTool(
  advice: Advice,
  tally: Tally,
  callers: readonly Caller[],
  seesProgress: boolean,
  callerLimitMs: number | null,
): Remark[] {
  const { neededMs } = advice;
  // A deadline that is itself the limit is what the advice is about.
  const impatient = callers.filter(
    ({ deadlineMs }) => deadlineMs !== null && deadlineMs < (neededMs ?? 0) && deadlineMs !== callerLimitMs,
  );
  const remarks = impatient.slice(0, NAMED_CALLERS).map((caller): Remark => {
    const gives = (caller.observedMs ?? caller.configuredMs) ? 'gives up' : 'by default gives up';
    return {
      code: 'caller_deadline',
      message: `${nameOf(caller)} ${gives} at ${formatDuration(caller.deadlineMs ?? 0)}, short of the ${formatDuration(neededMs ?? 0)} that this tool should be given. No server timeout can help: raise that caller's deadline, or make the tool a job.`,
    };
  });
  const pattern = patternOf(advice, tally);
  if (pattern === 'job')
    remarks.push({
      code: 'needs_job',
      message: 'Its slow calls take over 30 s, close to what clients wait. Make it a job.',
    });
  if (slowOf(advice, tally).ms > NOTICED_MS && seesProgress && size(tally.firstProgress) === 0) {
    const slow = countWhere(tally.finished, (ms) => ms > PLAIN_MS);
    const some =
      slow > 0 ? `${formatCount(slow)} of its calls took over 1 s, and none` : 'It is slow, and no call';
    remarks.push({ code: 'no_progress', message: `${some} sent progress.` });
  }
  return [...remarks, ...runsOn(tally, 'call')];
}

/** `holdMs` is null for a hand-written wait tool, which is judged by how many callers left it. */
export function remarksOnJob(
  tally: Tally,
  callers: readonly Caller[],
  wait: { holdMs: number | null; left: number },
): Remark[] {
  const caller = shortestDeadlineCaller(callers);
  const deadlineMs = caller?.deadlineMs ?? ASSUMED_DEADLINE_MS;
  const outlasting = countWhere(tally.finished, (ms) => ms > deadlineMs);
  const isTooLong = wait.holdMs === null ? wait.left >= MIN_CALLS : wait.holdMs >= deadlineMs;
  if (!isTooLong || outlasting === 0 || size(tally.finished) < MIN_SAMPLES) return runsOn(tally, 'job');
  const who = caller?.deadlineMs ? `${nameOf(caller)} gives` : 'most clients give';
  const message =
    `${wait.holdMs === null ? 'The wait' : `A wait of ${formatDuration(wait.holdMs)}`} is unusable: ${who} up at ` +
    `${formatDuration(deadlineMs)}, and ${formatRate(outlasting / size(tally.finished))} of jobs take longer.`;
  return [{ code: 'unusable_wait', message }, ...runsOn(tally, 'job')];
}
