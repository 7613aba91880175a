import { and, desc, eq, gt, inArray, isNull, type SQL } from 'drizzle-orm';
import { alerts, silences } from '../db/alert-schema';
import { allOf, replaceAll } from '../db/bulk';
import type { Db } from '../db/database';
import { lock } from '../db/locks';
import { instances, servers } from '../db/schema';
import { RequestError } from '../errors';
import { hexId } from '../ingest/values';
import type { Alert, ServerAlert, Silence } from './alert';

/** Newest first. */
export async function readAlerts(db: Db, where: SQL | undefined, limit = 10_000): Promise<ServerAlert[]> {
  const rows = await db
    .select({ alert: alerts, server: { name: servers.name, environment: servers.environment } })
    .from(alerts)
    .innerJoin(servers, eq(servers.id, alerts.serverId))
    .where(where)
    .orderBy(desc(alerts.firedAt))
    .limit(limit);
  return rows as ServerAlert[];
}

/** The caller must hold the lock on alerts. */
export async function writeAlerts(tx: Db, changed: readonly Alert[]): Promise<void> {
  if (changed.length === 0) return;
  await tx
    .insert(alerts)
    .select(allOf(alerts, changed))
    .onConflictDoUpdate({ target: alerts.id, set: replaceAll(alerts) });
}

export const readSilences = (db: Db, now: number): Promise<Silence[]> =>
  db.select().from(silences).where(gt(silences.expiresAt, now)).orderBy(silences.expiresAt);

export function idOf(given: string, what: string): string {
  const id = hexId(given.trim().toLowerCase(), 32);
  if (!id) throw new RequestError(404, `there is no ${what} with this id`);
  return id;
}

export const isFiring: SQL = isNull(alerts.resolvedAt);

export async function findAlert(db: Db, given: string): Promise<Alert> {
  const [found] = await readAlerts(db, eq(alerts.id, idOf(given, 'alert')));
  if (!found) throw new RequestError(404, 'there is no alert with this id');
  return found.alert;
}

export function acknowledge(db: Db, id: string, now: number): Promise<void> {
  return db.transaction(async (tx) => {
    await lock(tx, 'alerts');
    const alert = await findAlert(tx, id);
    if (alert.resolvedAt === null)
      await writeAlerts(tx, [{ ...alert, acknowledgedAt: alert.acknowledgedAt ?? now }]);
  });
}

export async function endAlertsOf(tx: Db, serverId: number, now: number): Promise<void> {
  await lock(tx, 'server', [serverId]);
  await lock(tx, 'alerts');
  await tx
    .update(alerts)
    .set({ endedAt: now, resolvedAt: now, byHand: true })
    .where(and(eq(alerts.serverId, serverId), isFiring));
  // Their silence has been explained, and must not fire again.
  await tx
    .update(instances)
    .set({ phase: 'stopped' })
    .where(and(eq(instances.serverId, serverId), inArray(instances.phase, ['silent', 'crashed'])));
}

/** For a server that will send no healthy call again, or whose new level is to count as normal. */
export function resolveByHand(db: Db, id: string, now: number): Promise<void> {
  return db.transaction(async (tx) => {
    const { serverId, resolvedAt } = await findAlert(tx, id);
    if (resolvedAt === null) await endAlertsOf(tx, serverId, now);
  });
}
