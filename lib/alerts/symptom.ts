import type { Finding } from './detect/evidence';
import type { BadCalls } from './detect/rule';
import { ruleNamed } from './rules';

/** The calls that count as bad in an incident, so that a tool's everyday errors do not cloud a spike of timeouts. */
export function badCallsOf(findings: readonly Finding[]): Set<BadCalls> {
  const symptoms = findings.map(({ rule }) => ruleNamed(rule).symptom);
  const isExplained = symptoms.some(({ conclusive }) => conclusive);
  return new Set(
    symptoms.flatMap(({ shows, perhaps = [] }) => (isExplained ? shows : [...shows, ...perhaps])),
  );
}
