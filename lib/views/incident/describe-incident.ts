import { and, eq, isNull, lt, or } from 'drizzle-orm';
import { z } from 'zod';
import { DIMENSIONS } from '../../alerts/cause/blame';
import { blameOf, explain, LONGEST_MS } from '../../alerts/cause/explain';
import { badFilter } from '../../alerts/cause/symptom';
import { alertSchema, describeAlert } from '../../alerts/list-alerts';
import type { AlertSetup } from '../../alerts/settings/setup';
import type { Alert } from '../../alerts/state/alert';
import { findAlert } from '../../alerts/state/store-alerts';
import { keysWith, pick } from '../../model/collections';
import { flag, named, text, time } from '../../model/shapes';
import { HOUR, iso } from '../../model/time';
import { alerts, incidentRecords } from '../../store/db/alert-schema';
import type { Db } from '../../store/db/database';
import { lock } from '../../store/db/locks';
import { readCallsKeptMs } from '../../store/db/retention';
import { servers } from '../../store/db/schema';
import type { ServerRow } from '../../store/servers/find-server';
import { proposalSchema, proposeOverride } from '../overrides/propose';
import { MARGIN_MS } from './chart-grain';
import { investigate, investigationSchema } from './investigate';
import { markdownOf } from './markdown';
import { withNotes } from './notes';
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
    headline: text.describe("The bad calls in a sentence, or else the alert's summary."),
    badCalls: z
      .record(text, text)
      .describe('The parameters with which the list of calls gives the bad ones.'),
    /** Whether the incident's single calls can still be opened. */
    callsKept: flag,
    proposal: proposalSchema.nullable().describe('The override that the latest calls speak for.'),
    markdown: text,
  }),
);
export type Incident = z.infer<typeof incidentSchema>;

/** The story, and what it makes of the alert. */
async function recordOf(
  db: Db,
  server: ServerRow,
  alert: Alert,
  now: number,
): Promise<{ story: IncidentRecord; blame?: Pick<Alert, 'cause' | 'version' | 'since'> }> {
  const explanation = await explain(db, server, alert, now);
  const { from, to } = explanation.range;
  const blame = pick(blameOf(explanation), 'cause', 'version', 'since');
  const range = {
    from: from - HOUR,
    to: Math.min(now + 1, Math.max(to, alert.resolvedAt ?? now) + MARGIN_MS),
  };
  const investigation = await investigate(db, server, alert, explanation, now);
  return { story: { ...investigation, timeline: await readTimeline(db, server, range) }, blame };
}

/** A story that was stored before places were kept has no parts for them. */
const withEveryDimension = (story: IncidentRecord): IncidentRecord => ({
  ...story,
  breakdown: { ...keysWith([], ...DIMENSIONS), ...story.breakdown },
  others: story.others && { ...keysWith({ bad: 0, calls: 0 }, ...DIMENSIONS), ...story.others },
});

function badCallsIn({ symptom, during }: IncidentRecord, server: ServerRow): Incident['badCalls'] {
  const where = { server: server.name, environment: server.environment, from: during.from, to: during.to };
  const filter = Object.entries({ ...where, ...badFilter(symptom) });
  return Object.fromEntries(
    filter.flatMap(([name, value]) => (value === undefined ? [] : [[name, String(value)]])),
  );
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
  const { story, blame } = record
    ? { story: withEveryDimension(record.story as IncidentRecord) }
    : await recordOf(db, server!, alert, now);
  // The stored cause may be some seconds older than the story.
  const view = await describeAlert(db, setup, { alert: { ...alert, ...blame }, server: server! }, now);
  const incident = {
    ...story,
    timeline: await withNotes(db, alert.id, story.timeline),
    alert: view,
    headline: story.headline ?? view.summary,
    badCalls: badCallsIn(story, server!),
    proposal: await proposeOverride(db, alert, now),
    now: iso(now),
    callsKept: Date.parse(story.during.to) > now - (await readCallsKeptMs(db)),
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
        or(lt(alerts.resolvedAt, now - MARGIN_MS), lt(alerts.since, now - LONGEST_MS - MARGIN_MS)),
      ),
    )
    .limit(RECORDS_PER_BATCH);
  for (const { alert, server } of due) {
    const { story, blame } = await recordOf(db, server, alert as Alert, now);
    await db.transaction(async (tx) => {
      await lock(tx, 'alerts');
      await tx.insert(incidentRecords).values({ alertId: alert.id, story }).onConflictDoNothing();
      await tx
        .update(alerts)
        .set({ ...blame })
        .where(eq(alerts.id, alert.id));
    });
  }
  return due.length === RECORDS_PER_BATCH;
}
