/** Whether a tool's timeouts are calls that hang, which no limit would save. */
import { gStatistic, type Share } from '../model/g-statistic';
import { size } from '../model/histogram';
import { addTally, emptyTally, type Tally } from '../model/tally';
import { MINUTE, SECOND } from '../model/time';
import type { Kind } from './choose-samples';
import { countWhere, isAtLimit, longestCutoff, MIN_CUT_OFF } from './limits';
import { type Durations, ENOUGH_SAMPLES, observationsOf, samplesIn } from './observations';
import type { SurvivalStep } from './survival';

/** A call is given this long before it is said to hang, unless the `max` of an auto limit is less. */
export const PATIENCE_MS: Record<Kind, number> = { tool: 30 * SECOND, job: 10 * MINUTE };
/** With fewer timeouts than this, p99 is about the same whether they hang or not. */
export const HANGING_SHARE = 0.005;
const RECENT_SAMPLES = 1_000;
const SURE_G = 10.8;

export const patienceOf = (kind: Kind, autoMaxMs?: number | null): number =>
  Math.min(PATIENCE_MS[kind], autoMaxMs ?? Infinity);
export const timeoutShare = (durations: Durations): number => size(durations.timedOut) / samplesIn(durations);

const reaches = (ms: number, limitMs: number): boolean => ms > limitMs || isAtLimit(ms, limitMs);
const timeoutsOf = (durations: Durations): Share => ({
  bad: size(durations.timedOut),
  calls: samplesIn(durations),
});

/** The limit that saved nothing was only a short `max`, so the calls that time out may be good ones. */
export const mayOutlastMax = ({ kind, triedMs }: { kind: Kind; triedMs: number | null }): boolean =>
  triedMs !== null && !reaches(triedMs, PATIENCE_MS[kind]);

/** The long limit that saved nothing, if there is one: enough calls reached it, and hardly any finished near it. */
export function triedInVain(durations: Durations, limitMs: number | null, patienceMs: number): number | null {
  const triedMs = longestCutoff(durations.timedOut, MIN_CUT_OFF, limitMs);
  if (triedMs === null || !reaches(triedMs, patienceMs)) return null;
  const timeouts = countWhere(durations.timedOut, (ms) => reaches(ms, triedMs));
  const lateFinishes = countWhere(observationsOf(durations).finished, (ms) => ms > triedMs / 2);
  // With fewer, 1% of all calls could be slow ones that happened not to be given that long.
  const needed = Math.floor(Math.min(ENOUGH_SAMPLES, samplesIn(durations)) * timeoutShare(durations));
  return timeouts >= needed && lateFinishes <= timeouts / 10 ? triedMs : null;
}

/**
 * Looks for such a limit in a tool's whole past, newest first, so that one which has come back down need not climb again
 * each week. What was learned holds for as long as calls time out about as often as they did then.
 */
export function recallHanging(
  past: readonly Tally[],
  limitMs: number | null,
  patienceMs: number,
): number | null {
  const [trial, recent] = [emptyTally(), emptyTally()];
  for (const tally of past) {
    const isTrial =
      countWhere(tally.timedOut, (ms) => reaches(ms, patienceMs)) > 0 ||
      (tally.timedOut.size > 0 && countWhere(tally.finished, (ms) => ms > patienceMs / 2) > 0);
    const triedMs = isTrial ? triedInVain(addTally(trial, tally), limitMs, patienceMs) : null;
    if (triedMs === null) continue;
    for (const newer of past) if (samplesIn(recent) < RECENT_SAMPLES) addTally(recent, newer);
    const [now, then] = [timeoutsOf(recent), timeoutsOf(trial)];
    const hasChanged =
      (timeoutShare(recent) > timeoutShare(trial) + 0.01 && gStatistic(now, then) > SURE_G) ||
      (timeoutShare(recent) < timeoutShare(trial) / 2 && gStatistic(then, now) > SURE_G);
    return hasChanged ? null : triedMs;
  }
  return null;
}

/**
 * Splits the calls into those that finish and a share that has not been seen to. Calls that a longer limit saved stand
 * in for those that a shorter one cut off, but only while enough were given that long.
 */
export function finishingOf(steps: readonly SurvivalStep[]): { p99Ms: number | null; unfinished: number } {
  if (steps.length === 0) return { p99Ms: null, unfinished: 1 };
  const unfinished = steps.findLast(({ survivors }) => survivors >= MIN_CUT_OFF - 1)?.survival ?? 0;
  const step = steps.find(({ survival }) => survival - unfinished <= 0.01 * (1 - unfinished) + 1e-12);
  return { p99Ms: step?.ms ?? null, unfinished };
}
