import { withoutFalseRecovery } from '../detect/by-hand';
import { followReading } from '../detect/condition';
import { earlierStart } from '../detect/edges';
import { type Evidence, type Finding, isOpen, type Round } from '../detect/evidence';
import type { Check, CommonSettings } from '../detect/rule';
import { SEVERITIES } from '../detect/severity';
import { RULE_NAMES } from '../rules';
import { probeFailing } from '../rules/probe-failing';

const isBehind = ({ rule, settings }: Check, finding: Finding): boolean =>
  settings.enabled && rule.name === finding.rule && (rule.keyOf?.(settings) ?? finding.key) === finding.key;

/** The finding under the rules as they are set now, which may have changed since it was made. */
function underSettings(finding: Finding, checks: readonly Check[], now: number): Finding {
  if (finding.cutShort) return finding;
  const severity = checks.find((check) => isBehind(check, finding))?.settings.severity;
  if (!severity)
    return isOpen(finding)
      ? { ...finding, healthySince: now, clearedAt: now, cutShort: 'rule_changed' }
      : finding;
  if (severity === (finding.ruleSeverity ?? finding.severity)) return finding;
  // Trouble that is over cannot make an alert critical, but must not keep it so.
  return isOpen(finding) || severity === 'warning'
    ? { ...finding, severity, ruleSeverity: undefined }
    : finding;
}

/** A rule may give a finding less than its own severity, but not take back a critical one: the alert would flap. */
function madeUnder(finding: Finding, { severity }: CommonSettings, last: readonly Finding[]): Finding {
  if (finding.severity === severity && !finding.ruleSeverity) return finding;
  const wasCritical = last.some((one) => one.key === finding.key && one.severity === 'critical');
  return { ...finding, ruleSeverity: severity, ...(wasCritical && { severity }) };
}

/** A server's next findings, from its last ones, the evidence and the time. It is in trouble while any is open. */
export function judge(
  last: readonly Finding[],
  evidence: Evidence,
  checks: readonly Check[],
  now: number,
): readonly Finding[] {
  const findings = last.length === 0 ? last : last.map((finding) => underSettings(finding, checks, now));
  const round: Round = { evidence, findings, now };
  const changed: Finding[] = [];
  const note = (next: Finding, { rule, settings }: Check): void => {
    // A server that speaks again has ended its silence, whatever it answers, and a probe that passes was not refused.
    const mayBeHidden =
      evidence.live?.overrides && rule.status !== 'silent' && rule.name !== probeFailing.name;
    const open = mayBeHidden && findings.find((one) => one.key === next.key && isOpen(one));
    changed.push(
      madeUnder(open ? withoutFalseRecovery(next, open, evidence.live, now) : next, settings, last),
    );
  };
  for (const scope of evidence.scopes) {
    for (const { rule, settings } of checks) {
      const next = settings.enabled && rule.judgeScope?.(scope, round, settings);
      if (next) note(next, { rule, settings });
    }
  }
  for (const { rule, settings } of checks) {
    if (!settings.enabled || !rule.read) continue;
    const key = rule.keyOf?.(settings) ?? rule.name;
    const own = findings.find((finding) => finding.key === key);
    const identity = { key, rule: rule.name, severity: settings.severity };
    const next = followReading(rule.read(round, settings, own), identity, own, round);
    if (next) note(next, { rule, settings });
  }
  return changed.length === 0
    ? findings
    : [...new Map([...findings, ...changed].map((finding) => [finding.key, finding])).values()];
}

/** The finding that best says what is wrong. Open ones come first, then severity, the rule's rank, and a tool's own. */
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

/** The time from the first trouble to the start of the last healthy stretch. */
export function spanOf(findings: readonly Finding[], now: number): { from: number; to: number } {
  const [first, ...later] = findings.toSorted((a, b) => a.firedAt - b.firedAt);
  return {
    from: later.reduce((from, { since, firedAt }) => earlierStart(from, since, firedAt), first!.since),
    to: Math.max(...findings.map((finding) => (isOpen(finding) ? now : (finding.healthySince ?? now)))),
  };
}
