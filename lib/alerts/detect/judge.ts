import { MINUTE } from '../../model/time';
import { RULE_NAMES, SEVERITIES, type ServerRules } from '../rules';
import { type Reading, readConditions, thresholdKey } from './conditions';
import type { Evidence, Finding } from './evidence';
import { judgeSpikes } from './spikes';

const HEALTHY_FOR_MS = MINUTE;
// What flaps would otherwise page on every cycle.
const RELAPSE = { withinMs: 30 * MINUTE, healthyForMs: 10 * MINUTE };

export const isOpen = (finding: Finding): boolean => finding.clearedAt === undefined;

function follow(
  { state, ...rule }: Reading,
  last: Finding | undefined,
  resolvedAt: number,
  now: number,
): Finding | undefined {
  const open = last && isOpen(last) ? last : undefined;
  if (typeof state === 'object') {
    const times = open
      ? { since: Math.min(open.since, state.since), firedAt: open.firedAt }
      : { firedAt: now };
    return {
      scope: { kind: 'server', name: null },
      baseline: null,
      ...rule,
      ...state,
      ...times,
      seenAt: now,
    };
  }
  if (!open) return undefined;
  const neededMs =
    resolvedAt > 0 && open.firedAt - resolvedAt < RELAPSE.withinMs ? RELAPSE.healthyForMs : HEALTHY_FOR_MS;
  const healthySince = state === 'healthy' ? (open.healthySince ?? now) : undefined;
  return {
    ...open,
    healthySince,
    clearedAt: now - (healthySince ?? now) >= neededMs ? now : undefined,
  };
}

const isInForce = ({ rule, key }: Finding, rules: ServerRules): boolean =>
  rule === 'threshold'
    ? rules.thresholds.some((threshold) => thresholdKey(threshold) === key)
    : rules[rule].enabled;

/** A server's next findings, from its last ones, the evidence and the time. It is in trouble while any is open. */
export function judge(
  last: readonly Finding[],
  evidence: Evidence,
  rules: ServerRules,
  now: number,
): readonly Finding[] {
  const changed = judgeSpikes(evidence, rules, last, now);
  for (const reading of readConditions(evidence, rules, last, now)) {
    const next = follow(
      reading,
      last.find(({ key }) => key === reading.key),
      evidence.notBefore,
      now,
    );
    if (next) changed.push(next);
  }
  for (const finding of last) {
    if (isOpen(finding) && !isInForce(finding, rules))
      changed.push({ ...finding, healthySince: now, clearedAt: now });
  }
  return changed.length === 0
    ? last
    : [...new Map([...last, ...changed].map((finding) => [finding.key, finding])).values()];
}

/** The one that best says what is wrong: the most severe, by the order of the rules, about one tool if there is such. */
export function headlineOf(findings: readonly Finding[]): Finding {
  const rank = (finding: Finding): number[] => [
    Number(!isOpen(finding)),
    SEVERITIES.indexOf(finding.severity),
    RULE_NAMES.indexOf(finding.rule),
    Number(finding.scope.name === null && finding.tool !== null),
    -finding.count,
  ];
  const compare = (a: number[], b: number[]): number =>
    a.map((value, at) => value - b[at]!).find(Boolean) ?? 0;
  return findings.toSorted((a, b) => compare(rank(a), rank(b)))[0]!;
}

/** From the first trouble to the start of the last healthy stretch. */
export function spanOf(findings: readonly Finding[], now: number): { from: number; to: number } {
  return {
    from: Math.min(...findings.map((finding) => finding.since)),
    to: Math.max(...findings.map((finding) => (isOpen(finding) ? now : (finding.healthySince ?? now)))),
  };
}
