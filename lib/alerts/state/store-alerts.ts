import { desc, eq, gt, type SQL } from 'drizzle-orm';
import { RequestError } from '../../model/errors';
import { idOf } from '../../model/ids';
import { alerts, silences } from '../../store/db/alert-schema';
import { upsertRows } from '../../store/db/bulk';
import type { Db } from '../../store/db/database';
import { lock } from '../../store/db/locks';
import { servers } from '../../store/db/schema';
import { endAlertsOf } from '../../store/servers/end-alerts';
import type { Alert, ServerAlert, Silence } from './alert';

/** The newest alerts come first. */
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
export const writeAlerts = (tx: Db, changed: readonly Alert[]): Promise<void> =>
  upsertRows(tx, alerts, changed, ['id']);

export const readSilences = (db: Db, now: number): Promise<Silence[]> =>
  db.select().from(silences).where(gt(silences.expiresAt, now)).orderBy(silences.expiresAt);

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

/** Resolving by hand is for a server that will send no healthy call again, or whose new level is to count as normal. */
export function resolveByHand(db: Db, id: string, now: number): Promise<void> {
  return db.transaction(async (tx) => {
    const { serverId, resolvedAt } = await findAlert(tx, id);
    if (resolvedAt === null) await endAlertsOf(tx, serverId, now);
  });
}
