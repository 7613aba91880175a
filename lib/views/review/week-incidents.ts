/** A week's incidents: how many there were, how soon somebody took them, and the longest. */
import { and, inArray, sql } from 'drizzle-orm';
import { z } from 'zod';
import { SEVERITIES } from '../../alerts/detect/severity';
import { ruleNameSchema } from '../../alerts/state/facts';
import { headlineOf } from '../../alerts/state/judge';
import { readAlerts } from '../../alerts/state/store-alerts';
import { pick } from '../../model/collections';
import { each, flag, maybeNumber, maybeText, number, object, text, time, where } from '../../model/shapes';
import { iso, type Range } from '../../model/time';
import { alerts } from '../../store/db/alert-schema';
import { isAmong } from '../../store/db/bulk';
import { within } from '../../store/db/conditions';
import type { Db } from '../../store/db/database';
import { inBatches } from '../../store/db/steps';

const LISTED = 10;

export const incidentFiguresSchema = object({
  incidents: number.describe('The alerts that fired in the week.'),
  ...each(number, 'critical', 'acknowledged'),
  acknowledgeMs: maybeNumber.describe(
    'The median time from firing to the first acknowledgement, of those that had one.',
  ),
  lastedMs: maybeNumber.describe('The median length of those that are over.'),
});

export const reviewedIncidentSchema = object({
  ...where,
  ...each(text, 'id', 'summary'),
  rule: ruleNameSchema,
  severity: z.enum(SEVERITIES),
  cause: maybeText,
  since: time,
  lastedMs: number,
  isFiring: flag,
  acknowledgeMs: maybeNumber,
});

interface Row {
  id: string;
  severity: string;
  isFiring: boolean;
  lastedMs: number;
  acknowledgeMs: number | null;
}

/** The longest comes first. */
export async function readWeekIncidents(
  db: Db,
  serverIds: readonly number[],
  range: Range,
  now: number,
): Promise<Row[]> {
  const rows: Row[] = [];
  // Alerts from before the first acknowledgement was kept have only the last.
  const acknowledgedAt = sql`coalesce(${alerts.firstAcknowledgedAt}, ${alerts.acknowledgedAt})`.mapWith(
    alerts.firedAt,
  );
  await inBatches(serverIds, async (batch) => {
    const found = await db
      .select({
        ...pick(alerts, 'id', 'severity', 'since', 'firedAt', 'endedAt', 'resolvedAt'),
        acknowledgedAt,
      })
      .from(alerts)
      .where(and(isAmong(alerts.serverId, batch), within(alerts.firedAt, range)));
    for (const { id, severity, since, firedAt, endedAt, resolvedAt, acknowledgedAt: at } of found)
      rows.push({
        id,
        severity,
        isFiring: resolvedAt === null,
        lastedMs: Math.max(0, (endedAt ?? resolvedAt ?? now) - since),
        acknowledgeMs: at ? Math.max(0, at - firedAt) : null,
      });
  });
  return rows.toSorted((a, b) => b.lastedMs - a.lastedMs);
}

function medianOf(values: readonly number[]): number | null {
  const sorted = values.toSorted((a, b) => a - b);
  return sorted.length === 0 ? null : (sorted[(sorted.length - 1) >> 1]! + sorted[sorted.length >> 1]!) / 2;
}

export function figuresOfIncidents(rows: readonly Row[]): z.infer<typeof incidentFiguresSchema> {
  const waits = rows.flatMap(({ acknowledgeMs }) => acknowledgeMs ?? []);
  return {
    incidents: rows.length,
    critical: rows.filter(({ severity }) => severity === 'critical').length,
    acknowledged: waits.length,
    acknowledgeMs: medianOf(waits),
    lastedMs: medianOf(rows.flatMap(({ isFiring, lastedMs }) => (isFiring ? [] : lastedMs))),
  };
}

/** The critical ones come first, and within each severity the longest. */
export async function describeWorst(
  db: Db,
  rows: readonly Row[],
): Promise<z.infer<typeof reviewedIncidentSchema>[]> {
  const worst = SEVERITIES.flatMap((severity) => rows.filter((row) => row.severity === severity)).slice(
    0,
    LISTED,
  );
  const found = await readAlerts(
    db,
    inArray(
      alerts.id,
      worst.map(({ id }) => id),
    ),
  );
  return worst.flatMap((row) =>
    found
      .filter(({ alert }) => alert.id === row.id)
      .map(({ alert, server }) => ({
        ...row,
        ...pick(alert, 'rule', 'severity', 'cause'),
        server: server.name,
        environment: server.environment,
        summary: headlineOf(alert.findings).summary,
        since: iso(alert.since),
      })),
  );
}
