/** The states of one alert, and the events that lead from one to the next. ./machine.ts adds its messages. */
import { isDeepStrictEqual } from 'node:util';
import { keysWith } from '../../model/collections';
import { newId } from '../../model/ids';
import type { alerts } from '../../store/db/alert-schema';
import type { ServerRow } from '../../store/servers/find-server';
import { subjectOf } from '../cause/symptom';
import { type Finding, isOpen } from '../detect/evidence';
import type { Severity } from '../detect/severity';
import type { Ownership } from '../servers/ownership';
import { headlineOf, spanOf } from './judge';
import type { Resolution } from './resolution';

/** What one channel knows of one alert. */
export interface Notified {
  /** `due` means that the channel must be paged anew, and `closing` that the alert's end is in the outbox. */
  stage: 'paged' | 'due' | 'closing';
  /** When the last message was queued or, later, delivered. */
  at: number;
  /** The severity in the last message that was queued, and in the last that was delivered. */
  severity: Severity;
  delivered: Severity | null;
  /** How many attempts may have reached the receiver. With none, it needs no word of the alert's end. */
  sent: number;
  /** As in a notice. */
  incident?: number;
  /** The fingerprint of the receiver that took the last message. */
  receiver?: string;
  /** The time of the acknowledgement that the channel was last told of. */
  acknowledgedAt?: number;
}

export interface Alert extends Omit<
  typeof alerts.$inferSelect,
  'severity' | 'findings' | 'notified' | 'ownership'
> {
  /** An alert that stands for several servers also has the `owners` of them all. */
  ownership: Partial<Ownership> & { owners?: string[] };
  /** That of its worst finding, cleared ones included. */
  severity: Severity;
  findings: readonly Finding[];
  /** By the channel's id. */
  notified: Readonly<Record<string, Notified>>;
}

export interface ServerAlert {
  alert: Alert;
  server: Pick<ServerRow, 'name' | 'environment'>;
}

/** What the calls say of an alert. It holds for findings with the same `subjectOf`. */
export type Blame = Pick<Alert, 'cause' | 'version' | 'since'> & { subject: string };

export type AlertState =
  | { name: 'firing' }
  | { name: 'acknowledged'; at: number }
  | { name: 'silenced'; at: number }
  | { name: 'resolved'; at: number; resolution: Resolution };

export type AlertEvent =
  /** What the rules now hold against the server. A rule that was edited or removed shows in its findings. */
  | { type: 'judged'; findings: readonly Finding[] }
  /** This is no news to a channel: the next message that is due anyway carries it. */
  | { type: 'blamed'; blame: Blame }
  | { type: 'owned'; ownership: Alert['ownership'] }
  | { type: 'acknowledged'; by: string | null }
  | { type: 'silence began' }
  | { type: 'silence ended' }
  | { type: 'resolved by hand'; by: string | null }
  /** A new incident began on the same server, at this time. */
  | { type: 'replaced'; at: number };

export function stateOf({
  resolvedAt,
  byHand,
  closedBecause,
  silencedAt,
  acknowledgedAt,
}: Alert): AlertState {
  if (resolvedAt !== null)
    return {
      name: 'resolved',
      at: resolvedAt,
      resolution: closedBecause ?? (byHand ? 'by_hand' : 'recovered'),
    };
  if (silencedAt !== null) return { name: 'silenced', at: silencedAt };
  return acknowledgedAt === null ? { name: 'firing' } : { name: 'acknowledged', at: acknowledgedAt };
}

export function resolutionOf(alert: Alert): Resolution | null {
  const state = stateOf(alert);
  return state.name === 'resolved' ? state.resolution : null;
}

export function openAlert(server: ServerRow, findings: readonly Finding[], now: number): Alert {
  const { rule, severity } = headlineOf(findings);
  return {
    ...keysWith(null, 'cause', 'version', 'groupId', 'acknowledgedAt', 'endedAt', 'resolvedAt'),
    ...keysWith(null, 'firstSeverity', 'silencedAt', 'silenceEndedAt', 'closedBecause'),
    ...keysWith(null, 'firstAcknowledgedAt', 'acknowledgedBy', 'resolvedBy'),
    ownership: {},
    id: newId(),
    serverId: server.id,
    rule,
    severity,
    findings,
    since: spanOf(findings, now).from,
    firedAt: now,
    byHand: false,
    notified: {},
    settled: false,
  };
}

const UNACKNOWLEDGED = { acknowledgedAt: null, acknowledgedBy: null };

function judged(alert: Alert, findings: readonly Finding[], now: number): Alert {
  const { from, to: endedAt } = spanOf(findings, now);
  // The calls may have given a more exact start than the findings'.
  const since = from === spanOf(alert.findings, now).from ? alert.since : from;
  const next = { ...alert, findings, since };
  if (!findings.some(isOpen)) {
    const closedBecause = findings.find(({ cutShort, clearedAt }) => cutShort && clearedAt === now)?.cutShort;
    return { ...next, endedAt, resolvedAt: now, closedBecause: closedBecause ?? null };
  }
  const isCritical = findings.some(({ severity, cutShort }) => severity === 'critical' && !cutShort);
  const severity = isCritical ? 'critical' : 'warning';
  if (severity === alert.severity) return next;
  return {
    ...next,
    severity,
    firstSeverity: alert.firstSeverity ?? alert.severity,
    // An alert that becomes critical must be acknowledged again.
    ...(isCritical && UNACKNOWLEDGED),
  };
}

export const dueAgain = (notified: Notified): Notified =>
  notified.stage === 'paged' ? { ...notified, stage: 'due' } : notified;

/** The alert after an event. One that does not apply in the alert's state changes nothing. */
export function transition(alert: Alert, event: AlertEvent, now: number): Alert {
  const { name: state } = stateOf(alert);
  // An incident's last calls are looked at once it is over.
  if (event.type === 'blamed') {
    const { subject, ...blame } = event.blame;
    return subject === subjectOf(alert.findings) ? { ...alert, ...blame } : alert;
  }
  if (state === 'resolved') return alert;
  switch (event.type) {
    case 'judged':
      return judged(alert, event.findings, now);
    case 'owned':
      return isDeepStrictEqual(alert.ownership, event.ownership)
        ? alert
        : { ...alert, ownership: event.ownership };
    case 'acknowledged':
      return alert.acknowledgedAt === null
        ? {
            ...alert,
            acknowledgedAt: now,
            acknowledgedBy: event.by,
            firstAcknowledgedAt: alert.firstAcknowledgedAt ?? now,
          }
        : alert;
    case 'silence began':
      return state === 'silenced' ? alert : { ...alert, silencedAt: now };
    case 'silence ended': {
      if (state !== 'silenced') return alert;
      // Whoever set the silence expected the trouble to be over by now, so everyone is paged again.
      const notified = Object.entries(alert.notified).map(([id, one]) => [id, dueAgain(one)] as const);
      return {
        ...alert,
        silencedAt: null,
        silenceEndedAt: now,
        ...UNACKNOWLEDGED,
        notified: Object.fromEntries(notified),
      };
    }
    case 'resolved by hand':
      return { ...alert, endedAt: now, resolvedAt: now, byHand: true, resolvedBy: event.by };
    case 'replaced':
      return {
        ...alert,
        endedAt: Math.max(alert.since, event.at),
        resolvedAt: now,
        closedBecause: 'replaced',
      };
  }
}
