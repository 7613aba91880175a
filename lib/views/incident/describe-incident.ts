import { and, eq, isNull, lt, or } from 'drizzle-orm';
import type { z } from 'zod';
import { alertSchema, describeAlert } from '../../alerts/list-alerts';
import type { AlertSetup } from '../../alerts/settings/setup';
import type { Alert } from '../../alerts/state/alert';
import { findAlert } from '../../alerts/state/store-alerts';
import { flag, named, text, time } from '../../model/shapes';
import { DAY, HOUR, iso } from '../../model/time';
import { alerts, incidentRecords } from '../../store/db/alert-schema';
import type { Db } from '../../store/db/database';
import { KEEP } from '../../store/db/retention';
import { servers } from '../../store/db/schema';
import type { ServerRow } from '../../store/servers/find-server';
import { incidentRange, investigate, investigationSchema, MARGIN_MS } from './investigate';
import { markdownOf } from './markdown';
import { readTimeline, timelineEventSchema } from './timeline';

const RECORDS_PER_BATCH = 20;

/** The part of an incident that is stored once it is over, since its calls expire. */
const recordSchema = investigationSchema.extend({ timeline: timelineEventSchema.array() });
type IncidentRecord = z.infer<typeof recordSchema>;

export const incidentSchema = named(
  'Incident',
  recordSchema.extend({
    alert: alertSchema,
    now: time,
    /** Whether the incident's single calls can still be opened. */
    callsKept: flag,
    markdown: text,
  }),
);
export type Incident = z.infer<typeof incidentSchema>;

async function recordOf(db: Db, server: ServerRow, alert: Alert, now: number): Promise<IncidentRecord> {
  const { from, to } = incidentRange(alert, now);
  const range = {
    from: from - HOUR,
    to: Math.min(now + 1, Math.max(to, alert.resolvedAt ?? now) + MARGIN_MS),
  };
  return { ...(await investigate(db, server, alert, now)), timeline: await readTimeline(db, server, range) };
}

export async function describeIncident(
  db: Db,
  setup: AlertSetup,
  id: string,
  now: number,
): Promise<Incident> {
  const alert = await findAlert(db, id);
  const [[server], [record]] = await Promise.all([
    db.select().from(servers).where(eq(servers.id, alert.serverId)),
    db.select().from(incidentRecords).where(eq(incidentRecords.alertId, alert.id)),
  ]);
  const story = (record?.story as IncidentRecord | undefined) ?? (await recordOf(db, server!, alert, now));
  const incident = {
    ...story,
    alert: await describeAlert(db, setup, { alert, server: server! }, now),
    now: iso(now),
    callsKept: Date.parse(story.during.to) > now - KEEP.spans,
  };
  return { ...incident, markdown: markdownOf(incident) };
}

/** Stores the incidents that are over or a day old, while their calls are still kept. Returns whether more are due. */
export async function recordIncidents(db: Db, now: number): Promise<boolean> {
  const due = await db
    .select({ alert: alerts, server: servers })
    .from(alerts)
    .innerJoin(servers, eq(servers.id, alerts.serverId))
    .leftJoin(incidentRecords, eq(incidentRecords.alertId, alerts.id))
    .where(
      and(
        isNull(incidentRecords.alertId),
        or(lt(alerts.resolvedAt, now - MARGIN_MS), lt(alerts.since, now - DAY - MARGIN_MS)),
      ),
    )
    .limit(RECORDS_PER_BATCH);
  for (const { alert, server } of due) {
    const story = await recordOf(db, server, alert as Alert, now);
    await db.insert(incidentRecords).values({ alertId: alert.id, story }).onConflictDoNothing();
    // Queries of the embedded database never yield to the event loop, so other requests need a turn.
    await new Promise((resolve) => setImmediate(resolve));
  }
  return due.length === RECORDS_PER_BATCH;
}
