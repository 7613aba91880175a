/** Estimates what following the advice would have saved on the calls that it is based on. */
import type { z } from 'zod';
import { flag, number, object } from '../model/shapes';
import type { Advice } from './advice-schema';
import type { Kind } from './choose-samples';
import { mayOutlastMax, timeoutShare } from './hanging';
import { isAtLimit, MIN_CUT_OFF } from './limits';
import { type Durations, samplesIn } from './observations';
import { distributionOf, whatIf } from './what-if';

export const gainSchema = object({
  cutCalls: number.describe(
    'Calls that are known to need longer than the limit in force, if a longer one could save some.',
  ),
  wastedMs: number.describe('Time spent on calls that never finished, past what a good call needs.'),
  cutsGoodCalls: flag.describe(
    'Over 1% of calls need longer than the limit in force, and they are not known to hang.',
  ),
});
type Gain = z.infer<typeof gainSchema>;

export function gainOf(
  { verdict, limitMs, timeoutMs, p99Ms, triedMs }: Advice,
  durations: Durations,
  kind: Kind = 'tool',
): Gain {
  if (timeoutMs === null) return { cutCalls: 0, wastedMs: 0, cutsGoodCalls: false };
  const distribution = distributionOf(durations);
  // The page's slider counts with the same function, so that the two agree.
  const cut = limitMs === null ? 0 : whatIf(distribution, limitMs, limitMs).cut;
  // When most calls are cut off, or none was given long, hanging cannot be told from a limit that is far too short.
  const isHung = triedMs !== null && timeoutShare(durations) <= 0.5 && !mayOutlastMax({ kind, triedMs });
  const isShort = isHung
    ? verdict === 'raise' &&
      whatIf({ ...distribution, censored: [] }, limitMs, limitMs ?? 0).cut > samplesIn(durations) / 100
    : (p99Ms ?? Infinity) > (limitMs ?? Infinity);
  return {
    cutCalls: isShort || (!isHung && timeoutMs > (limitMs ?? Infinity)) ? cut : 0,
    wastedMs: Math.round(
      distribution.censored
        .filter(([ms]) => ms > timeoutMs && !isAtLimit(ms, timeoutMs))
        .reduce((sum, [ms, count]) => sum + count * (ms - timeoutMs), 0),
    ),
    cutsGoodCalls: isShort && cut >= MIN_CUT_OFF,
  };
}
