/** Estimates what following the advice would have saved on the calls that it is based on. */
import type { z } from 'zod';
import { entries, quantileOf } from '../model/histogram';
import { flag, number, object } from '../model/shapes';
import { type Advice, looksHung, MIN_CUT_OFF } from './advise';
import { countPast, countWhere, isAtLimit } from './limits';
import { type Durations, observationsOf } from './observations';

export const gainSchema = object({
  cutCalls: number.describe('Calls that the limit in force cut off, and that a longer one could save.'),
  wastedMs: number.describe('Time spent on calls that never finished, past what a good call needs.'),
  cutsGoodCalls: flag.describe('Over 1% of calls need longer than the limit in force, and they do not hang.'),
});
type Gain = z.infer<typeof gainSchema>;

export function gainOf({ verdict, limitMs, timeoutMs, p99Ms, samples }: Advice, durations: Durations): Gain {
  if (timeoutMs === null) return { cutCalls: 0, wastedMs: 0, cutsGoodCalls: false };
  const atLimit = limitMs === null ? 0 : countWhere(durations.timedOut, (ms) => isAtLimit(ms, limitMs));
  // When most calls are cut off, hanging cannot be told from a limit that is far too short.
  const isHung = verdict !== 'raise' && looksHung(durations, limitMs) && atLimit <= samples / 2;
  const isShort = !isHung && (p99Ms ?? Infinity) > (limitMs ?? Infinity);
  const outliving = countPast(durations.finished, limitMs ?? Infinity);
  const enough = verdict === 'hangs' ? (quantileOf(durations.finished, 1) ?? 0) : timeoutMs;
  return {
    cutCalls: !isHung && (isShort || timeoutMs > (limitMs ?? Infinity)) ? atLimit : 0,
    wastedMs: Math.round(
      entries(observationsOf(durations).censored)
        .filter(([ms]) => ms > enough && !isAtLimit(ms, enough))
        .reduce((sum, [ms, count]) => sum + count * (ms - enough), 0),
    ),
    cutsGoodCalls: isShort && atLimit + outliving >= MIN_CUT_OFF,
  };
}
