import { z } from 'zod';
import { formatCount, formatDuration, formatRate, plural } from '../model/format';
import { entries, quantileOf, size } from '../model/histogram';
import { maybeNumber, number, object, text } from '../model/shapes';
import { MIN_SAMPLES } from '../model/stats';
import { SECOND } from '../model/time';
import { countPast, countWhere, isAtLimit, longestCutoff, observedLimit } from './limits';
import {
  type Durations,
  ENOUGH_SAMPLES,
  extendCensored,
  hidesTimeouts,
  type Observations,
  observationsOf,
  samplesIn,
} from './observations';
import { roundUp } from './round';
import { kaplanMeier, p99UpperBound, quantileOfSteps } from './survival';

const HEADROOM = 1.25;
const FLOOR_MS = SECOND;
export const MIN_CUT_OFF = 5;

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

type Recommendation = Pick<Advice, 'verdict' | 'timeoutMs' | 'reason'> & { neededMs?: number };

export const adviceSchema = object({
  verdict: z.enum(VERDICTS),
  timeoutMs: maybeNumber.describe('The timeout that is advised.'),
  reason: text,
  samples: number,
  lateSamples: number.describe('How many of the samples were cut off, and then seen to finish.'),
  neededMs: maybeNumber.describe('The least that the calls need, where there is evidence of it.'),
  p50Ms: maybeNumber,
  p99Ms: maybeNumber.describe(
    'Null while it is unknown, as when it lies past the limit, or timeouts are not visible.',
  ),
  limitMs: maybeNumber.describe('The timeout that is in force.'),
  limitSource: z.enum(['declared', 'observed']).nullable(),
});
export type Advice = z.infer<typeof adviceSchema>;

interface Declared {
  limitMs: number | null;
  budgetMs?: number | null;
  noun?: 'call' | 'job';
}

const withFloor = (ms: number): number => roundUp(Math.max(ms, FLOOR_MS));

function provisional(
  { finished }: Pick<Durations, 'finished'>,
  limitMs: number | null,
  lack: string,
): Recommendation {
  const doubled = Math.ceil(2 * (entries(finished).at(-1)?.[0] ?? 0));
  if (limitMs !== null && limitMs >= doubled) {
    return { verdict: 'provisional', timeoutMs: limitMs, reason: `${lack}, so the present limit stands.` };
  }
  if (doubled === 0) return { verdict: 'provisional', timeoutMs: null, reason: 'No call has succeeded yet.' };
  const floored = limitMs === null && doubled < FLOOR_MS;
  const basis = floored ? 'the floor of 1 s' : 'twice the longest success';
  return {
    verdict: 'provisional',
    timeoutMs: floored ? FLOOR_MS : doubled,
    reason: `${lack}, so this is ${basis}.`,
  };
}

/** Whether calls hang: many reach a long limit and hardly any finish near it, so a longer limit would not save them. */
export function looksHung(durations: Durations, limitMs: number | null): boolean {
  // A longer limit from the past still counts, even if a restart or a person has lowered it since.
  const triedMs = Math.max(limitMs ?? 0, longestCutoff(durations.timedOut, MIN_CUT_OFF, limitMs) ?? 0);
  const timeouts = countWhere(durations.timedOut, (ms) => ms > triedMs || isAtLimit(ms, triedMs));
  const lateFinishes = countWhere(observationsOf(durations).finished, (ms) => ms > triedMs / 2);
  // The rate counts all timeouts, since most samples can be from under an earlier limit.
  const rate = size(durations.timedOut) / samplesIn(durations);
  return triedMs >= 30 * SECOND && rate > 0.01 && timeouts > 0 && lateFinishes <= timeouts / 10;
}

function hangs(durations: Durations, limitMs: number | null): Recommendation | undefined {
  if (limitMs === null || !looksHung(durations, limitMs)) return undefined;
  const rate = size(durations.timedOut) / samplesIn(durations);
  const goodMs = quantileOf(durations.finished, 0.99) ?? 0;
  if (goodMs > limitMs) {
    const neededMs = withFloor(goodMs * HEADROOM);
    const reason = `Some calls hang, and p99 of the rest is ${formatDuration(goodMs)}; adding 25% gives ${formatDuration(neededMs)}.`;
    return { verdict: 'raise', timeoutMs: neededMs, neededMs, reason };
  }
  const meaning =
    rate > 0.5
      ? 'They hang, or need longer than any has been given'
      : 'They hang: a longer timeout will not help';
  return {
    verdict: 'hangs',
    timeoutMs: limitMs,
    reason: `${formatRate(rate)} of calls time out, and hardly any finish near the limit. ${meaning}.`,
  };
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
  const unknown = 'Over 1% of calls are cut off, so p99 is unknown';
  if (cutoff !== null && (limitMs === null || 2 * cutoff > limitMs)) {
    const reason = `${unknown}. Double the ${formatDuration(cutoff)} at which they stop, and measure again.`;
    return {
      verdict: limitMs === null ? 'set' : 'raise',
      timeoutMs: withFloor(2 * cutoff),
      neededMs,
      reason,
    };
  }
  if (limitMs === null) return provisional(durations, limitMs, unknown);
  return {
    verdict: 'keep',
    timeoutMs: limitMs,
    neededMs,
    reason: `${unknown}, but too few reached this limit to blame it.`,
  };
}

function fromBound(boundMs: number, limitMs: number | null, budgetMs: number): Recommendation {
  const neededMs = roundUp(boundMs * HEADROOM);
  const timeoutMs = Math.max(neededMs, Math.min(FLOOR_MS, budgetMs));
  const basis = neededMs < timeoutMs ? 'the floor is' : 'adding 25% gives';
  const sum = `p99 is at most ${formatDuration(boundMs)} (95% sure); ${basis} ${formatDuration(timeoutMs)}`;
  const verdict =
    limitMs === null ? 'set' : timeoutMs > limitMs ? 'raise' : timeoutMs < 0.8 * limitMs ? 'lower' : 'keep';
  if (verdict !== 'keep') return { verdict, timeoutMs, neededMs, reason: `${sum}.` };
  return { verdict, timeoutMs: limitMs, neededMs, reason: `${sum}, within 20% of the limit.` };
}

/** A tool that needs more than its budget has to change, and its timeout is not to grow. */
function withinBudget(given: Recommendation, limitMs: number | null, budgetMs: number): Recommendation {
  const { timeoutMs, neededMs = 0 } = given;
  if (timeoutMs === null) return given;
  const budget = `its budget of ${formatDuration(budgetMs)}`;
  if (neededMs > budgetMs) {
    const reason = `It needs ${formatDuration(neededMs)}, which is over ${budget}. Make it faster, or make it a job.`;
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
  const budgetMs = declared.budgetMs ?? Infinity;
  const limitMs = declared.limitMs ?? observedLimit(durations.finished, durations.timedOut);
  const limitSource = limitMs === null ? null : declared.limitMs === null ? 'observed' : 'declared';
  const observations = observationsOf(durations);
  const steps = kaplanMeier(observations.finished, extendCensored(observations, limitMs));
  const horizon = horizonOf(durations, observations, limitMs);
  const known = (ms: number | null): number | null => (ms !== null && ms <= horizon ? ms : null);
  const p99Ms = samples < MIN_SAMPLES ? null : known(quantileOfSteps(steps, 0.99));

  const recommend = (): Recommendation => {
    if (samples < MIN_SAMPLES) {
      return {
        verdict: 'insufficient_data',
        timeoutMs: null,
        reason: `${plural(samples, 'call')} of the ${MIN_SAMPLES} needed.`,
      };
    }
    if (samples < ENOUGH_SAMPLES) {
      return provisional(observations, limitMs, `Bounding p99 takes ${formatCount(ENOUGH_SAMPLES)} calls`);
    }
    const boundMs = p99Ms === null ? null : known(p99UpperBound(steps));
    if (boundMs !== null) return fromBound(boundMs, limitMs, budgetMs);
    if (p99Ms === null) return hangs(durations, limitMs) ?? pastLimit(durations, limitMs, budgetMs);
    if (limitMs === null)
      return provisional(observations, limitMs, 'Too many calls were cut off to bound p99');
    if (p99Ms > limitMs) {
      const neededMs = roundUp(p99Ms * HEADROOM);
      const reason = `Calls that ran longer put p99 at ${formatDuration(p99Ms)}; adding 25% gives ${formatDuration(withFloor(neededMs))}.`;
      return { verdict: 'raise', timeoutMs: withFloor(neededMs), neededMs, reason };
    }
    return {
      verdict: 'keep',
      timeoutMs: limitMs,
      reason: 'p99 is within the limit, but its upper bound is not known to be.',
    };
  };
  const isBlind = hidesTimeouts(durations);
  const seen = withinBudget(recommend(), limitMs, budgetMs);
  const { reason, neededMs = null, ...recommendation } = isBlind ? despiteBlindness(seen, p99Ms) : seen;
  return {
    samples,
    lateSamples: observations.late.calls,
    p50Ms: known(quantileOfSteps(steps, 0.5)),
    p99Ms: isBlind ? null : p99Ms,
    limitMs,
    limitSource,
    neededMs,
    ...recommendation,
    reason: reason.replace(/\bcall(?=s?\b)/g, declared.noun ?? 'call'),
  };
}
