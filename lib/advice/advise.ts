/** Decides from a tool's calls which rule of ./recommendations.ts applies to it. */
import { formatCount, formatDuration, plural } from '../model/format';
import { quantileOf } from '../model/histogram';
import { MIN_SAMPLES } from '../model/stats';
import type { Tally } from '../model/tally';
import type { Kind } from './choose-samples';
import {
  finishingOf,
  HANGING_SHARE,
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
  hidesTimeouts,
  type Observations,
  observationsOf,
  samplesIn,
} from './observations';
import { roundUp } from './round';
import { HEADROOM } from './slices';
import { kaplanMeier, p99UpperBound, quantileOfSteps } from './survival';
import { type Advice } from './advice-schema';
import {
  type Recommendation,
  TOLERANCE,
  UNKNOWN,
  against,
  despiteBlindness,
  forJob,
  fromBound,
  fromFinishing,
  hangs,
  pastLimit,
  provisional,
  sure,
  withFloor,
  withinBudget,
} from './recommendations';

const MAX_TOLERANCE = 1.4;
const TRIAL_SHARE = { unknown: 0.1, hung: 0.05 };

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

/** The longest duration that estimates may reach. Otherwise one success past a limit would take the weight of all calls cut off there. */
function horizonOf(durations: Durations, { finished, late }: Observations, limitMs: number | null): number {
  const triedMs = Math.max(limitMs ?? Infinity, longestCutoff(durations.timedOut, MIN_CUT_OFF, limitMs) ?? 0);
  const isOutlived = countPast(finished, triedMs) >= MIN_CUT_OFF;
  return Math.max(triedMs, late.longestMs, isOutlived ? (quantileOf(finished, 1) ?? 0) : 0);
}

/** An auto limit tries a long deadline on a few calls, so the others need not wait to learn whether timeouts hang. */
function trialOf(limitMs: number, autoMaxMs: number, isHung: boolean): Advice['trial'] {
  const timeoutMs = Math.min(autoMaxMs, Math.max(PATIENCE_MS.tool, isHung ? 0 : roundUp(4 * limitMs)));
  if (timeoutMs <= limitMs || isAtLimit(timeoutMs, limitMs)) return null;
  return { timeoutMs, share: isHung ? TRIAL_SHARE.hung : TRIAL_SHARE.unknown };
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
