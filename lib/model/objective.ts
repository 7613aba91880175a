/** What an objective is, and what its calls add up to. */
import { formatDuration } from './format';

export interface Objective {
  /** The share of calls that must be good, such as 0.995. */
  target: number;
  /** A success that takes longer is not good. */
  underMs: number | null;
  days: number;
  /** One tool, in place of the whole server. */
  tool: string | null;
}

export const DEFAULT_DAYS = 30;

/** A server has at most one objective for each of these. */
export const subjectOfObjective = ({ tool }: Pick<Objective, 'tool'>): string => tool?.toLowerCase() ?? '';

/** The share of calls that may be bad. It is rounded, since 1 − 0.999 is not 0.001 in floating point. */
export const budgetShareOf = (target: number): number => Number((1 - target).toPrecision(10));

/** 1 − bad ÷ allowed. It is negative once the budget is overspent, and null without calls. */
export const budgetLeftOf = (target: number, { bad, calls }: { bad: number; calls: number }): number | null =>
  calls > 0 ? 1 - bad / (budgetShareOf(target) * calls) : null;

export const formatTarget = (target: number): string => `${Number((target * 100).toPrecision(10))}%`;

/** "99.5% under 2 s" */
export const describeObjective = ({ target, underMs }: Pick<Objective, 'target' | 'underMs'>): string =>
  formatTarget(target) + (underMs === null ? '' : ` under ${formatDuration(underMs)}`);

/** A share of good calls. It is rounded down, so that a miss never reads as its target. */
export const formatAchieved = (share: number): string => `${Math.floor(share * 1e5 + 1e-6) / 1e3}%`;

/** "62%" or "−140%". It is rounded down, so that an overspent budget never reads as 0%. */
export const formatBudget = (left: number): string =>
  `${Math.floor(left * 100 + 1e-9)
    .toLocaleString('en-US')
    .replace('-', '−')}%`;

const USUAL_TARGETS = [0.9999, 0.9995, 0.999, 0.995, 0.99, 0.98, 0.95, 0.9];
// A target is suggested only if the past would have left this much of its budget, and a few calls cannot spend it.
const SUGGESTED = { budgetLeft: 0.5, allowedCalls: 10 };

/** The strictest of the usual targets that these calls met with room to spare. */
export const suggestTarget = (past: { bad: number; calls: number }): number | undefined =>
  USUAL_TARGETS.find(
    (target) =>
      budgetShareOf(target) * past.calls >= SUGGESTED.allowedCalls &&
      budgetLeftOf(target, past)! >= SUGGESTED.budgetLeft,
  );
