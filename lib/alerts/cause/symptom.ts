/** Which calls an incident is about, and which of them are bad. */
import type { z } from 'zod';
import type { Outcome } from '../../../protocol/conventions';
import { binOf, lowestIn } from '../../model/histogram';
import { maybeNumber, object, outcome, text } from '../../model/shapes';
import type { CallFilter } from '../../store/calls/filter';
import type { Finding } from '../detect/evidence';
import type { BadCalls, Rule } from '../detect/rule';
import { RULES } from '../rules';
import { headlineOf } from '../state/judge';

export const symptomSchema = object({
  outcomes: outcome.array(),
  slowMs: maybeNumber.describe('If set, successes count too, but no call that took less than this.'),
  method: text
    .optional()
    .describe('Set if the incident is about requests of this method, and not about tool calls.'),
  tool: text.optional().describe('Set if the incident is about this tool alone.'),
}).describe('What counts as bad in this incident.');
export type Symptom = z.infer<typeof symptomSchema>;

const OUTCOMES_OF: Record<BadCalls, readonly Outcome[]> = {
  timeouts: ['timeout', 'client_timeout'],
  rejected: ['rejected'],
  unanswered: ['timeout', 'client_timeout', 'disconnected', 'rejected', 'lost'],
  errors: ['error'],
  invalid: ['caller_error'],
  slow: [],
  stuck: [],
};

// A replica of a newer version may have stored a finding of a rule that this one lacks, which must not stop a round.
const symptomOfRule = (name: string): Rule['symptom'] =>
  RULES.find((rule) => rule.name === name)?.symptom ?? { shows: [] };

/** Empty if the finding is not about calls. Jobs are not calls. */
export function badCallsOf(finding: Finding): readonly BadCalls[] {
  const { shows } = symptomOfRule(finding.rule);
  if (finding.scope.kind === 'job') return [];
  return typeof shows === 'function' ? shows(finding) : shows;
}

/**
 * The finding whose bad calls are counted: the headline, of those that are about calls. Counting only its kind keeps
 * a tool's everyday errors from clouding a spike of timeouts.
 */
export function leadOf(findings: readonly Finding[]): Finding {
  const aboutCalls = findings.filter((finding) => badCallsOf(finding).length > 0);
  return headlineOf(aboutCalls.length > 0 ? aboutCalls : findings);
}

export function symptomOf(findings: readonly Finding[]): Symptom {
  const lead = leadOf(findings);
  const { scope, slowMs, rule } = lead;
  const bad = badCallsOf(lead);
  return {
    // An incident that is not about calls still shows what became of them.
    outcomes: (bad.length > 0 ? bad : (['unanswered'] as const)).flatMap((kind) => OUTCOMES_OF[kind]),
    // Rules count the histogram's bins above their limit.
    slowMs: bad.includes('slow') && slowMs !== undefined ? lowestIn(binOf(slowMs) + 1) : null,
    ...(scope.kind === 'method' && { method: scope.name! }),
    ...(scope.kind === 'tool' && symptomOfRule(rule).ownToolOnly && { tool: scope.name! }),
  };
}

/** Selects the incident's calls. */
export const scopeFilter = ({ method, tool }: Symptom): CallFilter => ({ method, tool });

/** Selects its bad calls. Their count and the link to them both come from this. */
export const badFilter = (symptom: Symptom): CallFilter => ({
  ...scopeFilter(symptom),
  outcome: symptom.slowMs === null ? symptom.outcomes : ['ok', ...symptom.outcomes],
  minMs: symptom.slowMs ?? undefined,
});

/** Findings with the same subject have the same bad calls, and so can share a cause. */
export const subjectOf = (findings: readonly Finding[]): string =>
  JSON.stringify([badCallsOf(leadOf(findings)), symptomOf(findings)]);
