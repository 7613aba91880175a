/** How troubled one step of a server's time was, as the fleet's heatmap colours it. */
import { formatCount, plural } from './format';

export interface StepCounts {
  calls: number;
  bad: number;
  /** Successes past the server's usual p99. */
  slow: number;
}

/** Least first. */
export const TROUBLES = ['idle', 'fine', 'some', 'slow', 'many', 'most'] as const;
export type Trouble = (typeof TROUBLES)[number];

// Among a few calls, one that is bad or two that are slow are everyday chance.
export const MIN_BAD = 2;
const MIN_SLOW = 3;

export function troubleOf({ calls, bad, slow }: StepCounts): Trouble {
  if (calls === 0) return 'idle';
  if (bad >= MIN_BAD && bad >= 0.5 * calls) return 'most';
  if (bad >= MIN_BAD && bad >= 0.1 * calls) return 'many';
  if (slow >= MIN_SLOW && slow >= 0.1 * calls) return 'slow';
  return (bad >= MIN_BAD && bad >= 0.02 * calls) || bad >= 0.5 * calls ? 'some' : 'fine';
}

export function describeStep({ calls, bad, slow }: StepCounts): string {
  if (calls === 0) return 'No calls';
  const slowOnes = slow > 0 ? `, ${formatCount(slow)} slower than usual` : '';
  return bad > 0
    ? `${formatCount(bad)} of ${plural(calls, 'call')} bad${slowOnes}`
    : plural(calls, 'call') + slowOnes;
}
