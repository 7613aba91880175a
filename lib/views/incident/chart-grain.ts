import { MINUTE, type Range, SECOND } from '../../model/time';

export const MARGIN_MS = 15 * MINUTE;
const MIN_MARGIN_MS = 2 * MINUTE;
const FINE_STEPS = [5, 10, 15, 30].map((seconds) => seconds * SECOND);
const MAX_POINTS = 72;
// Steps of under a minute are counted from single calls.
const MAX_CALLS = 90_000;

/** How much a chart shows around an incident, and for a short one a step of under a minute. */
export function grainFor(
  { from, to }: Range,
  calls: number,
  isOfJobs: boolean,
): { marginMs: number; fineStep?: number } {
  const marginMs = Math.min(MARGIN_MS, Math.max(MIN_MARGIN_MS, to - from));
  const shownMs = to - from + 2 * marginMs;
  const isFew = (calls * shownMs) / Math.max(to - from, MINUTE) <= MAX_CALLS;
  const fineStep = isFew && !isOfJobs ? FINE_STEPS.find((step) => shownMs <= MAX_POINTS * step) : undefined;
  return fineStep ? { marginMs, fineStep } : { marginMs: MARGIN_MS };
}

const TREND_POINTS = 32;

/** The step only ever doubles, so that what was counted for a growing incident can be kept. */
export const trendStepFor = ({ from, to }: Range): number =>
  SECOND * 2 ** Math.ceil(Math.log2(Math.max(1, (to - from) / TREND_POINTS / SECOND)));
