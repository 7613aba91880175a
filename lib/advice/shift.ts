/** Whether two sets of calls are of different distributions, by enough to matter. */
import { entries, merge } from '../model/histogram';
import { type Durations, samplesIn } from './observations';
import { kaplanMeier, type SurvivalStep } from './survival';

const TAILS = [0.5, 0.1, 0.01];
const MATERIAL = 1.2;
const SURE_Z = 4;

interface Curve {
  steps: SurvivalStep[];
  samples: number;
  longestMs: number;
}

function curveOf(durations: Durations): Curve {
  const censored = merge(new Map(durations.timedOut), durations.cutOff);
  const steps = kaplanMeier(durations.finished, censored);
  return {
    steps,
    samples: samplesIn(durations),
    longestMs: Math.max(steps.at(-1)?.ms ?? 0, entries(censored).at(-1)?.[0] ?? 0),
  };
}

/** At some percentile of `fast`, surely more of `slow` take 20% longer still. */
function lags(slow: Curve, fast: Curve, leastMs = 0): boolean {
  return TAILS.some((tail) => {
    const mark = fast.steps.find(({ survival }) => survival <= tail);
    const edgeMs = mark ? Math.max(mark.ms * MATERIAL, mark.ms + leastMs) : Infinity;
    if (!mark || edgeMs > slow.longestMs) return false;
    const there = slow.steps.findLast(({ ms }) => ms <= edgeMs);
    const [share, size] = [there?.survival ?? 1, there?.effectiveSize ?? slow.samples];
    // The arcsine keeps the test fair to small shares.
    const gap = 2 * (Math.asin(Math.sqrt(share)) - Math.asin(Math.sqrt(tail)));
    return gap / Math.sqrt(1 / size + 1 / mark.effectiveSize) > SURE_Z;
  });
}

export const isSlower = (one: Durations, other: Durations, leastMs: number): boolean =>
  lags(curveOf(one), curveOf(other), leastMs);

export const DIRECTIONS = ['slower', 'faster'] as const;
export type Direction = (typeof DIRECTIONS)[number];

/** Faster anywhere counts as faster, which takes longer to be believed. */
export function shiftOf(newer: Durations, older: Durations): Direction | undefined {
  const [now, before] = [curveOf(newer), curveOf(older)];
  return lags(before, now) ? 'faster' : lags(now, before) ? 'slower' : undefined;
}
