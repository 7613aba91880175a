import type { Rule } from '../detect/rule';
import { circuitOpen } from './circuit-open';
import { errorSpike } from './error-spike';
import { latencySpike } from './latency-spike';
import { probeFailing } from './probe-failing';
import { serverSilent } from './server-silent';
import { stalledJobs } from './stalled-jobs';
import { stuckCalls } from './stuck-calls';
import { threshold } from './threshold';
import { timeoutSpike } from './timeout-spike';

/** Every rule. An alert lists the findings of one round in this order. */
export const RULES: readonly Rule[] = [
  timeoutSpike,
  errorSpike,
  latencySpike,
  threshold,
  circuitOpen,
  stuckCalls,
  stalledJobs,
  serverSilent,
  probeFailing,
];

export const RANKED_RULES = RULES.toSorted((a, b) => a.rank - b.rank);
export const RULE_NAMES = RANKED_RULES.map(({ name }) => name);
export const RULE_LABELS = Object.fromEntries(RANKED_RULES.map(({ name, label }) => [name, label]));

export function ruleNamed(name: string): Rule {
  const rule = RULES.find((one) => one.name === name);
  if (!rule) throw new Error(`this version has no rule named ${name}`);
  return rule;
}
