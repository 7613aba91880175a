/** An alert's life, as pure steps. */
import { keysWith } from '../../model/collections';
import { newId } from '../../model/ids';
import { MINUTE } from '../../model/time';
import type { alerts, silences } from '../../store/db/alert-schema';
import type { ServerRow } from '../../store/servers/find-server';
import { type Finding, isOpen } from '../detect/evidence';
import type { Severity } from '../detect/severity';
import { headlineOf, spanOf } from './judge';
import { matchesServer } from './server-pattern';

const SAME_INCIDENT_MS = 30 * MINUTE;
// This many servers that fail together are sent as a group, which later ones may join for a while.
const GROUPING = { servers: 4, withinMs: MINUTE, openForMs: 10 * MINUTE };

export interface Alert extends Omit<typeof alerts.$inferSelect, 'severity' | 'findings' | 'notified'> {
  /** The worst severity that the alert has had. */
  severity: Severity;
  findings: readonly Finding[];
  /** When each channel was last notified, and of which severity, by the channel's id. */
  notified: Record<string, { at: number; severity: Severity }>;
}

export interface ServerAlert {
  alert: Alert;
  server: Pick<ServerRow, 'name' | 'environment'>;
}

export type Silence = typeof silences.$inferSelect;

/**
 * This round's findings, if they are a new incident: critical, about another tool, and long after the alert's last one.
 * An alert that waits for calls to a rare tool, acknowledged days ago, must not swallow them.
 */
export function findingsOfNewIncident(alert: Alert, findings: readonly Finding[], now: number): Finding[] {
  if (alert.findings.some(({ firedAt }) => firedAt > now - SAME_INCIDENT_MS)) return [];
  const fresh = findings.filter(({ firedAt }) => firedAt === now);
  const known = new Set(alert.findings.filter(isOpen).map(({ tool }) => tool));
  return fresh.some(({ severity, tool }) => severity === 'critical' && !known.has(tool)) ? fresh : [];
}

/** The server's firing alert after this round, or the one that has just resolved, or none. */
export function advance(
  alert: Alert | undefined,
  findings: readonly Finding[],
  server: ServerRow,
  now: number,
): Alert | undefined {
  if (findings.length === 0) return undefined;
  const { rule, severity } = headlineOf(findings);
  const { from: since, to: endedAt } = spanOf(findings, now);
  if (!alert) {
    return {
      ...keysWith(null, 'groupId', 'acknowledgedAt', 'endedAt', 'resolvedAt'),
      ...keysWith(null, 'firstSeverity', 'silencedAt', 'silenceEndedAt', 'closedBecause'),
      id: newId(),
      serverId: server.id,
      rule,
      severity,
      findings,
      version: server.version,
      since,
      firedAt: now,
      byHand: false,
      notified: {},
      settled: false,
    };
  }
  const next = { ...alert, findings, since };
  if (!findings.some(isOpen)) return { ...next, endedAt, resolvedAt: now };
  // An alert that becomes critical must be acknowledged again.
  return severity === 'critical' && alert.severity !== 'critical'
    ? { ...next, severity, acknowledgedAt: null }
    : next;
}

/** The group for alerts that open now in one environment, given that environment's others. */
export function groupFor(opening: number, others: readonly Alert[], now: number): string | null {
  const recent = others.filter((alert) => alert.firedAt > now - GROUPING.withinMs);
  const isYoung = (groupId: string): boolean =>
    others.every((alert) => alert.groupId !== groupId || alert.firedAt > now - GROUPING.openForMs);
  const grouped = recent.find(({ groupId }) => groupId !== null && isYoung(groupId));
  return grouped?.groupId ?? (recent.length + opening >= GROUPING.servers ? newId() : null);
}

/** Until when every open finding is silenced, if that is so. */
export function silencedUntil(
  { alert, server }: ServerAlert,
  all: readonly Silence[],
  now: number,
): number | null {
  const own = all.filter((silence) => silence.expiresAt > now && matchesServer(silence, server));
  const ends = alert.findings
    .filter(isOpen)
    .map(({ rule }) =>
      Math.max(0, ...own.map((silence) => ((silence.rule ?? rule) === rule ? silence.expiresAt : 0))),
    );
  return ends.length > 0 && !ends.includes(0) ? Math.min(...ends) : null;
}
