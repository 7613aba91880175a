/** Tests whether two sets of calls differ in duration by enough to matter. */
import { entries, merge } from '../model/histogram';
import { type Durations, samplesIn } from './observations';
import { kaplanMeier, type SurvivalStep } from './survival';

const TAILS = [0.5, 0.1, 0.01];
const MIN_RATIO = 1.2;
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

/** Whether, at some percentile of `fast`, significantly more calls of `slow` take 20% longer still. */
function isSurelySlower(slow: Curve, fast: Curve, minMs = 0): boolean {
  return TAILS.some((tail) => {
    const mark = fast.steps.find(({ survival }) => survival <= tail);
    const edgeMs = mark ? Math.max(mark.ms * MIN_RATIO, mark.ms + minMs) : Infinity;
    if (!mark || edgeMs > slow.longestMs) return false;
    const there = slow.steps.findLast(({ ms }) => ms <= edgeMs);
    const [share, size] = [there?.survival ?? 1, there?.effectiveSize ?? slow.samples];
    // The arcsine keeps the test fair to small shares.
    const gap = 2 * (Math.asin(Math.sqrt(share)) - Math.asin(Math.sqrt(tail)));
    return gap / Math.sqrt(1 / size + 1 / mark.effectiveSize) > SURE_Z;
  });
}

export const isSlower = (one: Durations, other: Durations, minMs: number): boolean =>
  isSurelySlower(curveOf(one), curveOf(other), minMs);

export const DIRECTIONS = ['slower', 'faster'] as const;
export type Direction = (typeof DIRECTIONS)[number];

/** A shift that is faster at any percentile counts as faster, the direction that must last longer to be believed. */
export function shiftOf(newer: Durations, older: Durations): Direction | undefined {
  const [now, before] = [curveOf(newer), curveOf(older)];
  return isSurelySlower(before, now) ? 'faster' : isSurelySlower(now, before) ? 'slower' : undefined;
}
