import type { Distribution } from './advise-server';
import { isAtLimit } from './limits';

interface WhatIf {
  /** Calls that are known to have run longer. */
  cut: number;
  /** Calls that were cut off sooner, and so may or may not have made it. */
  unknown: number;
  /** The limit in force stopped calls before the tried one, so `cut` would be misleading. */
  isPastLimit: boolean;
  of: number;
}

const count = (bins: Distribution['finished'], test: (ms: number) => boolean): number =>
  bins.reduce((sum, [ms, calls]) => (test(ms) ? sum + calls : sum), 0);

export function whatIf(
  { finished, censored }: Distribution,
  limitMs: number | null,
  triedMs: number,
): WhatIf {
  // A timer fires a little off its limit.
  const stoppedAt = (ms: number): number => (limitMs !== null && isAtLimit(ms, limitMs) ? limitMs : ms);
  const unknown = count(censored, (ms) => stoppedAt(ms) < triedMs);
  return {
    cut: count(finished, (ms) => ms > triedMs) + count(censored, () => true) - unknown,
    unknown,
    isPastLimit: limitMs !== null && triedMs > limitMs && censored.some(([ms]) => stoppedAt(ms) === limitMs),
    of: count([...finished, ...censored], () => true),
  };
}
