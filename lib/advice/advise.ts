import { z } from 'zod';
import { formatCount, formatDuration, formatRate, plural } from '../model/format';
import { type Histogram, quantileOf } from '../model/histogram';
import { maybeNumber, number, object, text } from '../model/shapes';
import { MIN_SAMPLES } from '../model/stats';
import type { Tally } from '../model/tally';
import { MINUTE } from '../model/time';
import type { Kind } from './choose-samples';
import {
  finishingOf,
  HANGING_SHARE,
  mayOutlastMax,
  PATIENCE_MS,
  patienceOf,
  recallHanging,
  timeoutShare,
  triedInVain,
} from './hanging';
import { countPast, isAtLimit, longestCutoff, MIN_CUT_OFF, observedLimit } from './limits';
import {
  type Durations,
  ENOUGH_SAMPLES,
  extendCensored,
  FLOOR_MS,
  hidesTimeouts,
  type Observations,
  observationsOf,
  samplesIn,
} from './observations';
import { roundUp } from './round';
import { HEADROOM } from './slices';
import { kaplanMeier, p99UpperBound, quantileOfSteps } from './survival';

type Tolerance = [least: number, most: number];
const TOLERANCE: Record<Kind | 'hanging', Tolerance> = {
  tool: [0.9, 1.1],
  hanging: [0.8, 1.15],
  job: [0.8, 2],
};
const MAX_TOLERANCE = 1.4;
// Three times p99 is for the work, and once more for a turn in a queue. Longer queues show in the slowest jobs.
const JOB = { timesP99: 4, slowestOf: 5_000, floorMs: MINUTE };
const TRIAL_SHARE = { unknown: 0.1, hung: 0.05 };
const UNKNOWN = 'Over 1% of calls are cut off, so p99 is unknown';

const VERDICTS = [
  'insufficient_data',
  'provisional',
  'set',
  'raise',
  'lower',
  'keep',
  'hangs',
  'over_budget',
  'not_visible',
] as const;
export type Verdict = (typeof VERDICTS)[number];

type Recommendation = Pick<Advice, 'verdict' | 'timeoutMs' | 'reason'> & {
  neededMs?: number;
  /** `neededMs` is only the next limit to try. */
  isGuess?: boolean;
};
type Computed = { timeoutMs: number; neededMs: number; reason: string };

export const adviceSchema = object({
  verdict: z.enum(VERDICTS),
  timeoutMs: maybeNumber.describe('The timeout that is advised.'),
  reason: text,
  samples: number,
  lateSamples: number.describe('How many of the samples were cut off, and then seen to finish.'),
  neededMs: maybeNumber.describe('The least that the calls should be given, where there is evidence of it.'),
  p50Ms: maybeNumber,
  p99Ms: maybeNumber.describe(
    'Null while it is unknown, as when it lies past the limit, or timeouts are not visible.',
  ),
  limitMs: maybeNumber.describe('The timeout that is in force.'),
  limitSource: z.enum(['declared', 'observed']).nullable(),
  triedMs: maybeNumber.describe('Set if the calls that time out hang: the long limit that saved hardly any.'),
  trial: object({ timeoutMs: number, share: number })
    .nullable()
    .describe('An auto limit gives this share of calls this long, to learn whether its timeouts hang.'),
});
export type Advice = z.infer<typeof adviceSchema>;

interface Declared {
  limitMs: number | null;
  budgetMs?: number | null;
  kind?: Kind;
  /** Set if the limit follows the advice. */
  autoMaxMs?: number | null;
  autoMinMs?: number;
  /** The calls of the whole past, newest first, which may show that timeouts hang. Default: only these. */
  past?: readonly Tally[];
}

const withFloor = (ms: number): number => roundUp(Math.max(ms, FLOOR_MS));

function provisional(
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
function against(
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

const sure = (boundMs: number): string => `p99 is at most ${formatDuration(boundMs)} (95% sure)`;

function fromBound(boundMs: number, budgetMs: number): Computed {
  const neededMs = roundUp(boundMs * HEADROOM);
  const timeoutMs = Math.max(neededMs, Math.min(FLOOR_MS, budgetMs));
  const basis = neededMs < timeoutMs ? 'the floor is' : 'adding 25% gives';
  return { timeoutMs, neededMs, reason: `${sure(boundMs)}; ${basis} ${formatDuration(timeoutMs)}.` };
}

/** Slow calls that are cut off hide among those that hang, so the margin is wider than usual. */
function fromFinishing(p99Ms: number, budgetMs: number): Computed {
  const twiceMs = roundUp(2 * p99Ms);
  const timeoutMs = Math.max(twiceMs, Math.min(FLOOR_MS, budgetMs));
  const basis = twiceMs < timeoutMs ? 'the floor is' : 'twice that is';
  const reason = `p99 of those that finish is ${formatDuration(p99Ms)}; ${basis} ${formatDuration(timeoutMs)}.`;
  return { timeoutMs, neededMs: roundUp(p99Ms * HEADROOM), reason };
}

/** `known` says what is known of p99. A job's duration includes its time in a queue. */
function forJob(p99Ms: number, known: string, finished: Histogram, limitMs: number | null): Recommendation {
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

function hangs(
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

/** The longest duration that estimates may reach. Otherwise one success past a limit would take the weight of all calls cut off there. */
function horizonOf(durations: Durations, { finished, late }: Observations, limitMs: number | null): number {
  const triedMs = Math.max(limitMs ?? Infinity, longestCutoff(durations.timedOut, MIN_CUT_OFF, limitMs) ?? 0);
  const isOutlived = countPast(finished, triedMs) >= MIN_CUT_OFF;
  return Math.max(triedMs, late.longestMs, isOutlived ? (quantileOf(finished, 1) ?? 0) : 0);
}

function pastLimit(durations: Durations, limitMs: number | null, budgetMs: number): Recommendation {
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

/** An auto limit tries a long deadline on a few calls, so the others need not wait to learn whether timeouts hang. */
function trialOf(limitMs: number, autoMaxMs: number, isHung: boolean): Advice['trial'] {
  const timeoutMs = Math.min(autoMaxMs, Math.max(PATIENCE_MS.tool, isHung ? 0 : roundUp(4 * limitMs)));
  if (timeoutMs <= limitMs || isAtLimit(timeoutMs, limitMs)) return null;
  return { timeoutMs, share: isHung ? TRIAL_SHARE.hung : TRIAL_SHARE.unknown };
}

/** A tool that needs more than its budget has to change, and its timeout is not to grow. */
function withinBudget(given: Recommendation, limitMs: number | null, budgetMs: number): Recommendation {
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
function despiteBlindness(given: Recommendation, seenP99Ms: number | null): Recommendation {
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

/** The method is in docs/advice.md. */
export function advise(durations: Durations, declared: Declared): Advice {
  const samples = samplesIn(durations);
  const { kind = 'tool', autoMaxMs, autoMinMs = 0 } = declared;
  const isJob = kind === 'job';
  const budgetMs = declared.budgetMs ?? Infinity;
  const limitMs = declared.limitMs ?? observedLimit(durations.finished, durations.timedOut);
  const limitSource = limitMs === null ? null : declared.limitMs === null ? 'observed' : 'declared';
  const observations = observationsOf(durations);
  const steps = kaplanMeier(observations.finished, extendCensored(observations, limitMs));
  const horizon = horizonOf(durations, observations, limitMs);
  const known = (ms: number | null): number | null => (ms !== null && ms <= horizon ? ms : null);
  const p99Ms = samples < MIN_SAMPLES ? null : known(quantileOfSteps(steps, 0.99));
  const boundMs = p99Ms === null ? null : known(p99UpperBound(steps));
  const finishing = finishingOf(steps);
  const oftenTimesOut = timeoutShare(durations) > HANGING_SHARE;
  const [{ past }, patienceMs] = [declared, patienceOf(kind, autoMaxMs)];
  const mayHang = oftenTimesOut && finishing.unfinished > HANGING_SHARE;
  const triedMs = !mayHang
    ? null
    : past
      ? recallHanging(past, limitMs, patienceMs)
      : triedInVain(durations, limitMs, patienceMs);
  const isBlind = hidesTimeouts(durations);
  const outlasting = steps.findLast(({ ms }) => ms <= (limitMs ?? Infinity))?.survival ?? 1;
  const explores =
    !isJob &&
    !isBlind &&
    !!autoMaxMs &&
    oftenTimesOut &&
    outlasting > HANGING_SHARE &&
    samples >= ENOUGH_SAMPLES;

  const forFinishing = (): Recommendation | undefined => {
    const { p99Ms: ms } = finishing;
    if (ms === null) return undefined;
    return isJob
      ? forJob(ms, `p99 of those that finish is ${formatDuration(ms)}`, observations.finished, limitMs)
      : against(limitMs, fromFinishing(ms, budgetMs), TOLERANCE.hanging);
  };
  const whileUnknown = (): Recommendation => {
    const rest = explores && limitMs !== null && trialOf(limitMs, autoMaxMs, false) && forFinishing();
    if (!rest) return pastLimit(durations, limitMs, budgetMs);
    return rest.verdict === 'raise'
      ? { ...rest, reason: `${UNKNOWN}, but ${rest.reason}` }
      : { verdict: 'keep', timeoutMs: limitMs, reason: `${UNKNOWN}, but those that finish need no more.` };
  };
  const recommend = (): Recommendation => {
    if (samples < MIN_SAMPLES) {
      return {
        verdict: 'insufficient_data',
        timeoutMs: null,
        reason: `${plural(samples, 'call')} of the ${MIN_SAMPLES} needed.`,
      };
    }
    if (samples < ENOUGH_SAMPLES)
      return provisional(
        observations,
        limitMs,
        `Bounding p99 takes ${formatCount(ENOUGH_SAMPLES)} calls`,
        kind,
      );
    if (triedMs !== null) return hangs(durations, kind, triedMs, limitMs, forFinishing());
    if (p99Ms === null) return whileUnknown();
    if (isJob) {
      const words = boundMs === null ? `p99 is ${formatDuration(p99Ms)}` : sure(boundMs);
      return forJob(boundMs ?? p99Ms, words, observations.finished, limitMs);
    }
    if (boundMs !== null) {
      // The further the bound lies from p99, the more it moves by chance.
      const [least, most] = TOLERANCE.tool;
      return against(limitMs, fromBound(boundMs, budgetMs), [
        least,
        Math.max(most, Math.min(MAX_TOLERANCE, (boundMs / p99Ms) ** 2)),
      ]);
    }
    if (limitMs === null)
      return provisional(observations, limitMs, 'Too many calls were cut off to bound p99');
    if (TOLERANCE.tool[0] * HEADROOM * p99Ms > limitMs) {
      const neededMs = roundUp(p99Ms * HEADROOM);
      const timeoutMs = withFloor(neededMs);
      const basis = neededMs < timeoutMs ? 'the floor is' : 'adding 25% gives';
      const reason = `${p99Ms > limitMs ? 'Calls that ran longer put p99 at' : 'p99 is'} ${formatDuration(p99Ms)}; ${basis} ${formatDuration(timeoutMs)}.`;
      return { verdict: 'raise', timeoutMs, neededMs, reason };
    }
    return {
      verdict: 'keep',
      timeoutMs: limitMs,
      reason: 'p99 is within the limit, but its upper bound is not known to be.',
    };
  };
  const seen = withinBudget(recommend(), limitMs, budgetMs);
  const { verdict, timeoutMs, reason, neededMs = null } = isBlind ? despiteBlindness(seen, p99Ms) : seen;
  // The limit of a tool that is over its budget stays, whatever a trial would show.
  const triesLonger = explores && timeoutMs !== null && verdict !== 'over_budget';
  return {
    samples,
    lateSamples: observations.late.calls,
    p50Ms: known(quantileOfSteps(steps, 0.5)),
    p99Ms: isBlind ? null : p99Ms,
    limitMs,
    limitSource,
    neededMs,
    verdict,
    timeoutMs,
    triedMs,
    trial: triesLonger ? trialOf(Math.max(timeoutMs, autoMinMs), autoMaxMs, triedMs !== null) : null,
    reason: isJob ? reason.replace(/\bcall(?=s?\b)/g, 'job') : reason,
  };
}
