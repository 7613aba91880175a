/** Burn rates: how many times faster than it may an objective is spending its budget. */
import { type Share, surprise } from '../../model/g-statistic';
import { budgetShareOf, type Objective } from '../../model/objective';
import { DAY, HOUR, MINUTE } from '../../model/time';
import type { Severity } from '../detect/severity';

export interface Pair {
  factor: number;
  longMs: number;
  shortMs: number;
  severity: Severity;
}

/** The pairs of windows of the SRE Workbook's fifth chapter, the fastest first. */
export const PAIRS: readonly Pair[] = [
  { factor: 14.4, longMs: HOUR, shortMs: 5 * MINUTE, severity: 'critical' },
  { factor: 6, longMs: 6 * HOUR, shortMs: 30 * MINUTE, severity: 'critical' },
  { factor: 3, longMs: DAY, shortMs: 2 * HOUR, severity: 'warning' },
  { factor: 1, longMs: 3 * DAY, shortMs: 6 * HOUR, severity: 'warning' },
];

// A server that just meets its target has a window this unlucky about once in e^12.
const MIN_SURPRISE = 12;

/** What one pair of windows held. The long one is read only if the short one burns. */
export interface PairCounts {
  short: Share;
  long?: Share & { slow: number };
  /** No bad call from before this is counted. It is the end of the server's last alert. */
  notBefore?: number;
}

/** An objective, with the counts of each of `PAIRS`. */
export interface Burn extends Objective {
  key: string;
  pairs: readonly PairCounts[];
}

export const burnRateOf = (target: number, { bad, calls }: Share): number =>
  calls > 0 ? bad / calls / budgetShareOf(target) : 0;

export const isBurning = ({ factor }: Pair, target: number, { short, long }: PairCounts): boolean =>
  long !== undefined && burnRateOf(target, short) > factor && burnRateOf(target, long) > factor;

/** Whether the bad calls are too many to be the bad luck of a server that meets its target. */
export const isEvidence = (target: number, { bad, calls }: Share, minCount: number): boolean =>
  bad >= minCount && surprise(bad, calls, budgetShareOf(target)) >= MIN_SURPRISE;
