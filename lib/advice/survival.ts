import { binomialCdf } from '../model/binomial';
import { binsOf, type Histogram, size, valueOf } from '../model/histogram';

export interface SurvivalStep {
  ms: number;
  /** The estimated share of calls that take longer than `ms`. */
  survival: number;
  /** Calls seen to take longer. */
  survivors: number;
  /** The size of an uncensored sample that would say as much about this point (Peto). */
  effectiveSize: number;
}

/** The Kaplan–Meier estimate. A call that was cut off counts as at risk up to and including its bin. */
export function kaplanMeier(finished: Histogram, censored: Histogram): SurvivalStep[] {
  const steps: SurvivalStep[] = [];
  let atRisk = size(finished) + size(censored);
  let survival = 1;
  const censoredBins = binsOf(censored);
  let next = 0;
  for (const bin of binsOf(finished)) {
    for (; next < censoredBins.length && censoredBins[next]! < bin; next++)
      atRisk -= censored.get(censoredBins[next]!)!;
    const events = finished.get(bin)!;
    if (events > 0) {
      const effectiveSize = Math.round(atRisk / survival);
      survival *= (atRisk - events) / atRisk;
      steps.push({ ms: valueOf(bin), survival, survivors: atRisk - events, effectiveSize });
    }
    atRisk -= events;
  }
  return steps;
}

const TAIL = 0.01;
// The tolerance covers floating-point error where exactly that share remains.
const isPast = (step: SurvivalStep, tail: number): boolean => step.survival <= tail + 1e-12;

export function quantileOfSteps(steps: readonly SurvivalStep[], share: number): number | null {
  return steps.find((step) => isPast(step, 1 - share))?.ms ?? null;
}

/** The first duration that, with 95% confidence, at most 1% of calls exceed. */
export function p99UpperBound(steps: readonly SurvivalStep[]): number | null {
  return (
    steps.find((step) => isPast(step, TAIL) && binomialCdf(step.survivors, step.effectiveSize, TAIL) <= 0.05)
      ?.ms ?? null
  );
}
