/** The rules that turn what is known of a tool's durations into a timeout, each with its reason in words. */
import { formatCount, formatDuration, formatRate } from '../model/format';
import { type Histogram, quantileOf } from '../model/histogram';
import { MINUTE } from '../model/time';
import type { Kind } from './choose-samples';
import { mayOutlastMax, PATIENCE_MS, timeoutShare } from './hanging';
import { longestCutoff, MIN_CUT_OFF } from './limits';
import { type Durations, FLOOR_MS } from './observations';
import { roundUp } from './round';
import { HEADROOM } from './slices';
import { type Advice } from './advice-schema';

type Tolerance = [least: number, most: number];
export const TOLERANCE: Record<Kind | 'hanging', Tolerance> = {
  tool: [0.9, 1.1],
  hanging: [0.8, 1.15],
  job: [0.8, 2],
};
// Three times p99 is for the work, and once more for a turn in a queue. Longer queues show in the slowest jobs.
const JOB = { timesP99: 4, slowestOf: 5_000, floorMs: MINUTE };
export const UNKNOWN = 'Over 1% of calls are cut off, so p99 is unknown';

export type Recommendation = Pick<Advice, 'verdict' | 'timeoutMs' | 'reason'> & {
  neededMs?: number;
  /** `neededMs` is only the next limit to try. */
  isGuess?: boolean;
};
type Computed = { timeoutMs: number; neededMs: number; reason: string };

export const withFloor = (ms: number): number => roundUp(Math.max(ms, FLOOR_MS));

export function provisional(
  { finished }: Pick<Durations, 'finished'>,
  limitMs: number | null,
  lack: string,
  kind: Kind = 'tool',
): Recommendation {
  const [times, inWords, floorMs] =
    kind === 'job' ? [JOB.timesP99, 'four times', JOB.floorMs] : [2, 'twice', FLOOR_MS];
  const longestMs = quantileOf(finished, 1);
  const ms = longestMs === null ? 0 : roundUp(times * longestMs);
  if (limitMs !== null && limitMs >= TOLERANCE[kind][0] * ms)
    return { verdict: 'provisional', timeoutMs: limitMs, reason: `${lack}, so the present limit stands.` };
  if (ms === 0) return { verdict: 'provisional', timeoutMs: null, reason: 'No call has succeeded yet.' };
  const floored = limitMs === null && ms < floorMs;
  const basis = floored ? `the floor of ${formatDuration(floorMs)}` : `${inWords} the longest success`;
  return {
    verdict: 'provisional',
    timeoutMs: floored ? floorMs : ms,
    reason: `${lack}, so this is ${basis}.`,
  };
}

/** Keeps a limit that is between `least` and `most` times the computed one, so that applied advice holds still. */
export function against(
  limitMs: number | null,
  { timeoutMs, neededMs, reason }: Computed,
  [least, most]: Tolerance,
): Recommendation {
  if (limitMs === null) return { verdict: 'set', timeoutMs, neededMs, reason };
  if (limitMs < least * timeoutMs) return { verdict: 'raise', timeoutMs, neededMs, reason };
  if (limitMs > most * timeoutMs) return { verdict: 'lower', timeoutMs, neededMs, reason };
  const close = limitMs === timeoutMs ? '' : ' The limit is too near that to be worth a change.';
  return {
    verdict: 'keep',
    timeoutMs: limitMs,
    neededMs: Math.min(neededMs, limitMs),
    reason: reason + close,
  };
}

export const sure = (boundMs: number): string => `p99 is at most ${formatDuration(boundMs)} (95% sure)`;

export function fromBound(boundMs: number, budgetMs: number): Computed {
  const neededMs = roundUp(boundMs * HEADROOM);
  const timeoutMs = Math.max(neededMs, Math.min(FLOOR_MS, budgetMs));
  const basis = neededMs < timeoutMs ? 'the floor is' : 'adding 25% gives';
  return { timeoutMs, neededMs, reason: `${sure(boundMs)}; ${basis} ${formatDuration(timeoutMs)}.` };
}

/** Slow calls that are cut off hide among those that hang, so the margin is wider than usual. */
export function fromFinishing(p99Ms: number, budgetMs: number): Computed {
  const twiceMs = roundUp(2 * p99Ms);
  const timeoutMs = Math.max(twiceMs, Math.min(FLOOR_MS, budgetMs));
  const basis = twiceMs < timeoutMs ? 'the floor is' : 'twice that is';
  const reason = `p99 of those that finish is ${formatDuration(p99Ms)}; ${basis} ${formatDuration(timeoutMs)}.`;
  return { timeoutMs, neededMs: roundUp(p99Ms * HEADROOM), reason };
}

/** `known` says what is known of p99. A job's duration includes its time in a queue. */
export function forJob(
  p99Ms: number,
  known: string,
  finished: Histogram,
  limitMs: number | null,
): Recommendation {
  const slowestMs = quantileOf(finished, 1 - 1 / JOB.slowestOf) ?? 0;
  const among = slowestMs === quantileOf(finished, 1) ? '' : ` in ${formatCount(JOB.slowestOf)}`;
  const choices: [ms: number, basis: string][] = [
    [roundUp(JOB.timesP99 * p99Ms), 'four times that is'],
    [roundUp(2 * slowestMs), `the slowest${among} took ${formatDuration(slowestMs)}, and twice that is`],
    [JOB.floorMs, 'the floor is'],
  ];
  const [timeoutMs, basis] = choices.reduce((a, b) => (b[0] > a[0] ? b : a));
  const reason = `${known}; ${basis} ${formatDuration(timeoutMs)}.`;
  const given = against(limitMs, { timeoutMs, neededMs: roundUp(p99Ms * HEADROOM), reason }, TOLERANCE.job);
  const why =
    'A job gets more room than a tool: it may have to queue, one that is cut off is paid for and lost, and waiting for it is cheap.';
  return { ...given, reason: `${given.reason} ${why}` };
}

export function hangs(
  durations: Durations,
  kind: Kind,
  triedMs: number,
  limitMs: number | null,
  rest: Recommendation | undefined,
): Recommendation {
  const share = timeoutShare(durations);
  const seen = `${formatRate(share)} of calls time out, and a limit of ${formatDuration(triedMs)} saved hardly any`;
  const isUnsure = mayOutlastMax({ kind, triedMs });
  const remedy = isUnsure ? ` Raise its max to ${formatDuration(PATIENCE_MS[kind])} to learn which.` : '';
  // When most calls are cut off, hanging cannot be told from a limit that is far too short.
  if (!rest || share > 0.5) {
    const reason = `${seen}. They hang, or need longer than any has been given.${remedy}`;
    return { verdict: 'hangs', timeoutMs: limitMs ?? triedMs, reason };
  }
  const meaning = isUnsure ? 'they hang or need more than its max' : 'they hang';
  const verdict = rest.verdict === 'raise' ? 'raise' : 'hangs';
  return { ...rest, verdict, reason: `${seen}, so ${meaning}.${remedy} ${rest.reason}` };
}

export function pastLimit(durations: Durations, limitMs: number | null, budgetMs: number): Recommendation {
  const cutoff = longestCutoff(durations.timedOut, MIN_CUT_OFF, limitMs);
  // Doubling is only a guess, so it is capped at the budget until the budget itself has been tried.
  const neededMs =
    cutoff === null ? undefined : Math.min(2 * cutoff, cutoff < budgetMs ? budgetMs : Infinity);
  if (cutoff !== null && (limitMs === null || 2 * cutoff > limitMs)) {
    const reason = `${UNKNOWN}. Double the ${formatDuration(cutoff)} at which they stop, and measure again.`;
    return {
      verdict: limitMs === null ? 'set' : 'raise',
      timeoutMs: withFloor(2 * cutoff),
      neededMs,
      isGuess: true,
      reason,
    };
  }
  if (limitMs === null) return provisional(durations, limitMs, UNKNOWN);
  return {
    verdict: 'keep',
    timeoutMs: limitMs,
    neededMs,
    isGuess: true,
    reason: `${UNKNOWN}, but too few reached this limit to blame it.`,
  };
}

/** A tool that needs more than its budget has to change, and its timeout is not to grow. */
export function withinBudget(
  given: Recommendation,
  limitMs: number | null,
  budgetMs: number,
): Recommendation {
  const { timeoutMs, neededMs = 0 } = given;
  if (timeoutMs === null) return given;
  const budget = `its budget of ${formatDuration(budgetMs)}`;
  if (neededMs > budgetMs) {
    const need = given.isGuess
      ? `Over 1% of calls outlast ${budget}`
      : `It should be given ${formatDuration(neededMs)}, which is over ${budget}`;
    const reason = `${need}. Make it faster, or make it a job.`;
    return { verdict: 'over_budget', timeoutMs: Math.min(timeoutMs, limitMs ?? Infinity), neededMs, reason };
  }
  const most = Math.max(budgetMs, limitMs ?? 0);
  return timeoutMs <= most
    ? given
    : { ...given, timeoutMs: most, reason: `${given.reason} It stops at ${budget}.` };
}

/** Calls that were cut off unseen make a tool look faster than it is, so only advice that asks for more can stand. */
export function despiteBlindness(given: Recommendation, seenP99Ms: number | null): Recommendation {
  if (given.verdict === 'insufficient_data') return given;
  const caveat = 'Its spans cannot show every timeout';
  if (['raise', 'hangs', 'over_budget'].includes(given.verdict))
    return { ...given, reason: `${given.reason} ${caveat}, so it may need more.` };
  const p99 = seenP99Ms === null ? 'unknown' : `${formatDuration(seenP99Ms)} or more`;
  return {
    verdict: 'not_visible',
    timeoutMs: null,
    reason: `${caveat}, so p99 is ${p99}. Wrap the server, or instrument its callers.`,
  };
}
