/** What one round of evidence does to the alerts: it opens, updates, replaces and resolves them. */
import { groupBy } from '../../model/collections';
import { newId } from '../../model/ids';
import { MINUTE } from '../../model/time';
import { type Finding, isOpen } from '../detect/evidence';
import type { ServerEvidence } from '../gather';
import { ruleNamed } from '../rules';
import { type Alert, openAlert, type ServerAlert } from './alert';
import { type Draft, tellAlert } from './draft';
import { judge } from './judge';

const SAME_INCIDENT_MS = 30 * MINUTE;
// This many servers that fail together are sent as a group, which later ones may join for a while.
const GROUPING = { servers: 4, withinMs: MINUTE, openForMs: 10 * MINUTE };

/** Findings with one topic can be the same trouble. All the rules about silence see the same thing. */
function topicOf({ tool, rule }: Finding): string {
  if (tool !== null) return `tool ${tool}`;
  return ruleNamed(rule).status === 'silent' ? 'silence' : rule;
}

/**
 * This round's findings, if they are a new incident: critical, on another topic, and long after the alert's last one.
 * An alert that was acknowledged days ago, such as a rare tool's or a probe's, must not swallow them.
 */
function findingsOfNewIncident(alert: Alert, findings: readonly Finding[], now: number): Finding[] {
  if (alert.findings.some(({ firedAt }) => firedAt > now - SAME_INCIDENT_MS)) return [];
  const fresh = findings.filter(({ firedAt }) => firedAt === now);
  // An alert that is critical already would not page for a warning that turns critical.
  const known = new Set(
    alert.findings.filter((one) => isOpen(one) && one.severity === alert.severity).map(topicOf),
  );
  const isNew = (one: Finding): boolean =>
    one.severity === 'critical' && !known.has(topicOf(one)) && !ruleNamed(one.rule).isGradual;
  return fresh.some(isNew) ? fresh : [];
}

/** What is still wrong with a server once its alert stops standing for others. Their channels must hear an end. */
function findingsLeftAlone(findings: readonly Finding[], now: number): Finding[] {
  if (!findings.some(({ servers, clearedAt }) => servers && clearedAt === now)) return [];
  return findings
    .filter((one) => isOpen(one) && one.healthySince === undefined)
    .map((one) => ({ ...one, firedAt: now }));
}

/** The group for alerts that open now in one environment, given that environment's others. */
function groupFor(opening: number, others: readonly Alert[], now: number): string | null {
  const recent = others.filter((alert) => alert.firedAt > now - GROUPING.withinMs);
  const isYoung = (groupId: string): boolean =>
    others.every((alert) => alert.groupId !== groupId || alert.firedAt > now - GROUPING.openForMs);
  const grouped = recent.find(({ groupId }) => groupId !== null && isYoung(groupId));
  return grouped?.groupId ?? (recent.length + opening >= GROUPING.servers ? newId() : null);
}

/** A server's next findings. `fresh` are those that open an alert. */
export function judgeServer(
  firing: Alert | undefined,
  { evidence, checks }: Pick<ServerEvidence, 'evidence' | 'checks'>,
  now: number,
): Record<'findings' | 'fresh', readonly Finding[]> {
  const findings = judge(firing?.findings ?? [], evidence, checks, now);
  if (!firing) return { findings, fresh: findings };
  const alone = findingsLeftAlone(findings, now);
  return { findings, fresh: alone.length > 0 ? alone : findingsOfNewIncident(firing, findings, now) };
}

export function judgeServers(draft: Draft, gathered: readonly ServerEvidence[]): void {
  const { now } = draft;
  const known = [...draft.alerts.values()];
  const byServer = groupBy(known, ({ alert }) => alert.serverId);
  const opening: ServerAlert[] = [];
  for (const { server, checks, evidence } of gathered) {
    const own = (byServer.get(server.id) ?? []).map(({ alert }) => alert);
    // Another process or a user resolved the server's alert while the evidence was being read.
    if (own.some(({ resolvedAt }) => resolvedAt !== null && resolvedAt > evidence.notBefore)) continue;
    const firing = own.find(({ resolvedAt }) => resolvedAt === null);
    const { findings, fresh } = judgeServer(firing, { evidence, checks }, now);
    const opened = fresh.length > 0 ? openAlert(server, fresh, now) : undefined;
    if (opened) opening.push({ alert: opened, server });
    if (!firing) continue;
    // The old alert gives way, and ends where the new trouble begins. What is still wrong fires again in the new one.
    // An alert that stood for several servers began with that trouble, and so ends now.
    const wasShared = firing.findings.some(({ servers }) => servers);
    tellAlert(
      draft,
      firing.id,
      opened ? { type: 'replaced', at: wasShared ? now : opened.since } : { type: 'judged', findings },
    );
  }
  for (const [environment, together] of groupBy(opening, ({ server }) => server.environment)) {
    const others = known.flatMap(({ alert, server }) => (server.environment === environment ? alert : []));
    const groupId = groupFor(together.length, others, now);
    for (const { alert, server } of together)
      draft.alerts.set(alert.id, { alert: { ...alert, groupId }, server });
  }
}
