import { and, eq, gte, isNull, lt, or } from 'drizzle-orm';
import { z } from 'zod';
import { describeChange } from '../../advice/words';
import { RULE_LABELS } from '../../alerts/rules';
import { type Alert, resolutionOf } from '../../alerts/state/alert';
import { RESOLUTION_WORDS } from '../../alerts/state/resolution';
import { matchesServer } from '../../alerts/state/server-pattern';
import { readAlerts, readSilences } from '../../alerts/state/store-alerts';
import { byWhom } from '../../model/actor';
import { groupBy } from '../../model/collections';
import { describeOverride, ENDING_WORDS } from '../../model/override-words';
import { object, text, time } from '../../model/shapes';
import { iso, type Range } from '../../model/time';
import { alerts } from '../../store/db/alert-schema';
import type { Db } from '../../store/db/database';
import { deploysIn, readRuns } from '../../store/deploys/runs';
import { readCircuitHistory } from '../../store/live/circuit-history';
import { circuitTitle } from '../../store/live/circuit-words';
import { readOverridesIn } from '../../store/overrides/read-overrides';
import type { ServerRow } from '../../store/servers/find-server';
import { readLimitChanges } from '../../store/tuning/limit-changes';

const MAX_CIRCUIT_CHANGES = 20;

export const timelineEventSchema = object({
  at: time,
  kind: z.enum(['deploy', 'limit', 'circuit', 'override', 'alert', 'silence', 'note']),
  text,
});
export type TimelineEvent = z.infer<typeof timelineEventSchema>;

type Moment = [at: number | null, kind: TimelineEvent['kind'], text: string];

function momentsOf(alert: Alert): Moment[] {
  const { since, findings, acknowledgedAt, acknowledgedBy, resolvedAt, resolvedBy } = alert;
  const resolution = resolutionOf(alert) ?? 'recovered';
  return [
    [since, 'alert', 'The trouble began'],
    ...Array.from(
      groupBy(findings, ({ rule }) => rule),
      ([rule, own]): Moment => {
        const tools = new Set(own.flatMap(({ tool }) => tool ?? []));
        const where = tools.size > 0 ? ` on ${[...tools].join(', ')}` : '';
        return [
          Math.min(...own.map(({ firedAt }) => firedAt)),
          'alert',
          `${RULE_LABELS[rule]} fired${where}`,
        ];
      },
    ),
    [acknowledgedAt, 'alert', `The alert was acknowledged${byWhom(acknowledgedBy)}`],
    [
      resolvedAt,
      'alert',
      resolution === 'recovered'
        ? 'The alert resolved'
        : `The alert was ${RESOLUTION_WORDS[resolution]}${resolvedBy ? ` (${resolvedBy})` : ''}`,
    ],
  ];
}

/** What happened to one server in a range, oldest first. */
export async function readTimeline(db: Db, server: ServerRow, range: Range): Promise<TimelineEvent[]> {
  const [runs, circuits, limits, own, silences, overrides] = await Promise.all([
    readRuns(db, server.id),
    readCircuitHistory(db, server.id, range),
    readLimitChanges(db, server.id, range),
    readAlerts(
      db,
      and(
        eq(alerts.serverId, server.id),
        lt(alerts.since, range.to),
        or(isNull(alerts.resolvedAt), gte(alerts.resolvedAt, range.from)),
      ),
    ),
    readSilences(db, range.from),
    readOverridesIn(db, server.id, range),
  ]);
  const changes = circuits.filter(({ state }) => state !== 'half_open');
  // A circuit that flaps would bury the rest. Only its first and last changes are shown.
  const shown = changes.filter((_, at) => Math.min(at, changes.length - 1 - at) < MAX_CIRCUIT_CHANGES / 2);
  const moments: Moment[] = [
    ...deploysIn(runs, range).map(({ at, version, replaces }): Moment => [
      Date.parse(at),
      'deploy',
      `Version ${version} first ran, after ${replaces}`,
    ]),
    ...limits.map((change): Moment => [Date.parse(change.at), 'limit', describeChange(change)]),
    ...shown.map((change): Moment => [
      Date.parse(change.at),
      'circuit',
      `${circuitTitle(change)} ${change.state === 'open' ? 'opened' : 'closed'} on ${change.instance}${change.cause ? `: ${change.cause}` : ''}`,
    ]),
    ...overrides.toReversed().flatMap((one): Moment[] => [
      [
        Math.max(Date.parse(one.createdAt), range.from),
        'override',
        `Override set${byWhom(one.createdBy)} (${describeOverride(one)}): ${one.reason}`,
      ],
      [
        Date.parse(one.endsAt),
        'override',
        `The override (${describeOverride(one)}) ${ENDING_WORDS[one.ending ?? 'expired']}${byWhom(one.endedBy)}`,
      ],
    ]),
    ...own.flatMap(({ alert }) => momentsOf(alert)),
    ...silences
      .filter((silence) => matchesServer(silence, server))
      .flatMap(({ createdAt, createdBy, expiresAt, endedBy, reason }): Moment[] => [
        [Math.max(createdAt, range.from), 'silence', `Silenced${byWhom(createdBy)}: ${reason}`],
        [expiresAt, 'silence', endedBy ? `The silence was ended by ${endedBy}` : 'The silence ended'],
      ]),
  ];
  return moments
    .flatMap(([at, kind, text]) =>
      at !== null && at >= range.from && at < range.to ? { at: iso(at), kind, text } : [],
    )
    .toSorted((a, b) => a.at.localeCompare(b.at));
}
