import { binOf, type Histogram, merge, size } from '../../model/histogram';
import { MIN_LATENCY_SAMPLES, slowMsOf } from './baseline';
import { countAbove, type Scope, type Slice } from './evidence';
import { type Measure, upperBound } from './scan';

const FLOOR = 0.005;
/** So that a chronic 20% never becomes normal: twice this is always a spike. */
const TIMEOUT_CAP = 0.05;
// A server with no past is taken to be healthy, as if it had had this many calls.
const PRIOR_CALLS = 200;

const calls = (slice: Slice): number => slice.calls;
const successes = (slice: Slice): number => slice.ok;
const bad = (slice: Slice): number => slice.bad;
const errors = (slice: Slice): number => slice.errors;

function expectTimeouts(count: number, of: number): { rate: number; line: number } {
  const estimate = (count + Math.sqrt(count) + FLOOR * PRIOR_CALLS) / (of + PRIOR_CALLS);
  const rate = Math.min(TIMEOUT_CAP, Math.max(FLOOR, estimate));
  return { rate, line: 2 * rate };
}

/** Any rate can be a tool's habit, so nothing is assumed: a short past gives a wide bound. */
function expectHabit(count: number, of: number): { rate: number; line: number } {
  const usual = of > 0 ? count / of : 1;
  return {
    rate: Math.max(FLOOR, upperBound(count, of, 3)),
    line: Math.min(Math.max(2 * usual, usual + 0.05), (1 + usual) / 2),
  };
}

export const timeoutMeasure = ({ baseline }: Scope): Measure => ({
  count: bad,
  of: calls,
  healthy: successes,
  habit: baseline.bad,
  expect: expectTimeouts,
});

export const errorMeasure = ({ baseline }: Scope): Measure => ({
  count: errors,
  of: calls,
  healthy: successes,
  habit: baseline.errors,
  expect: expectHabit,
});

export function latencyMeasure({ baseline }: Scope, slowMs: number): Measure {
  const edge = binOf(slowMs);
  const slow = (slice: Slice): number => countAbove(slice.finished, edge);
  return {
    count: slow,
    of: successes,
    healthy: (slice) => slice.ok - slow(slice),
    habit: baseline.slow,
    expect: expectHabit,
  };
}

/** From the baseline, or for a young tool from its first calls. */
export function slowMsFor({ baseline, slices }: Scope): number | null {
  if (baseline.slowMs !== null) return baseline.slowMs;
  const first: Histogram = new Map();
  for (const slice of slices.toReversed()) {
    if (size(merge(first, slice.finished)) >= MIN_LATENCY_SAMPLES) break;
  }
  return slowMsOf(first);
}
