import type { Rule } from '../detect/rule';
import { budgetBurn } from './budget-burn';
import { callerErrorSpike } from './caller-error-spike';
import { circuitOpen } from './circuit-open';
import { errorSpike } from './error-spike';
import { fleetSilent } from './fleet-silent';
import { latencySpike } from './latency-spike';
import { methodFailing } from './method-failing';
import { probeFailing } from './probe-failing';
import { serverSilent } from './server-silent';
import { serverStopped } from './server-stopped';
import { stalledJobs } from './stalled-jobs';
import { stuckCalls } from './stuck-calls';
import { threshold } from './threshold';
import { timeoutSpike } from './timeout-spike';
import { totalFailure } from './total-failure';
import { trafficStopped } from './traffic-stopped';

/** Every rule. An alert lists the findings of one round in this order. */
export const RULES: readonly Rule[] = [
  timeoutSpike,
  errorSpike,
  latencySpike,
  callerErrorSpike,
  methodFailing,
  totalFailure,
  threshold,
  circuitOpen,
  stuckCalls,
  stalledJobs,
  fleetSilent,
  serverSilent,
  probeFailing,
  serverStopped,
  trafficStopped,
  budgetBurn,
];

export const RANKED_RULES = RULES.toSorted((a, b) => a.rank - b.rank);
export const RULE_NAMES = RANKED_RULES.map(({ name }) => name);
export const RULE_LABELS = Object.fromEntries(RANKED_RULES.map(({ name, label }) => [name, label]));

export function ruleNamed(name: string): Rule {
  const rule = RULES.find((one) => one.name === name);
  if (!rule) throw new Error(`this version has no rule named ${name}`);
  return rule;
}
