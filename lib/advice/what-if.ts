import { entries } from '../model/histogram';
import { isAtLimit } from './limits';
import { type Durations, observationsOf } from './observations';

/** Pairs of a duration and a count. `censored`: calls that were cut off, and never seen to finish. */
export type Distribution = Record<'finished' | 'censored', [ms: number, count: number][]>;

export function distributionOf(durations: Durations): Distribution {
  const { finished, censored } = observationsOf(durations);
  return { finished: entries(finished), censored: entries(censored) };
}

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
    cut:
      count(finished, (ms) => Math.min(ms, stoppedAt(ms)) > triedMs) + count(censored, () => true) - unknown,
    unknown,
    isPastLimit: limitMs !== null && triedMs > limitMs && censored.some(([ms]) => stoppedAt(ms) === limitMs),
    of: count([...finished, ...censored], () => true),
  };
}
