/** Says how far the counts of timeouts and errors in a set of figures can be trusted. */
import type { Figures } from './figures';
import { attemptsIn } from './stats';

export interface FailureCount {
  /** How many were seen. It is null if none was, and no call could be relied on to show one. */
  count: number | null;
  /** The calls that ran. */
  of: number;
  /** How many of those could have failed in this way unseen. */
  notVisible: number;
}

export function failuresIn(figures: Figures, kind: 'timeouts' | 'errors'): FailureCount {
  const { timeouts, blindCalls, outcomes, notVisible: { toolErrors = 0, rpcErrors = 0 } = {} } = figures;
  const [seen, notVisible] =
    kind === 'timeouts' ? [timeouts, blindCalls] : [outcomes.error, Math.max(toolErrors, rpcErrors)];
  const of = attemptsIn(outcomes);
  return { count: seen === 0 && notVisible > 0 && notVisible >= of ? null : seen, of, notVisible };
}
