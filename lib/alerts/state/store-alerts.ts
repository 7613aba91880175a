import { desc, eq, gt, type SQL } from 'drizzle-orm';
import { RequestError } from '../../model/errors';
import { idOf } from '../../model/ids';
import { alerts, silences } from '../../store/db/alert-schema';
import type { Db } from '../../store/db/database';
import { servers } from '../../store/db/schema';
import type { Alert, Notified, ServerAlert } from './alert';
import type { Silence } from './silence';

/** Version 0.1.0 stored only the time and the severity, when it queued a page. */
const completed = (stored: Pick<Notified, 'at' | 'severity'>): Notified => ({
  stage: 'paged',
  delivered: stored.severity,
  sent: 1,
  ...stored,
});

/** The newest alerts come first. */
export async function readAlerts(db: Db, where: SQL | undefined, limit = 10_000): Promise<ServerAlert[]> {
  const rows = await db
    .select({ alert: alerts, server: { name: servers.name, environment: servers.environment } })
    .from(alerts)
    .innerJoin(servers, eq(servers.id, alerts.serverId))
    .where(where)
    .orderBy(desc(alerts.firedAt))
    .limit(limit);
  return (rows as ServerAlert[]).map(({ alert, server }) => {
    const notified = Object.entries(alert.notified).map(([id, one]) => [id, completed(one)] as const);
    return { alert: { ...alert, notified: Object.fromEntries(notified) }, server };
  });
}

export const readSilences = (db: Db, now: number): Promise<Silence[]> =>
  db.select().from(silences).where(gt(silences.expiresAt, now)).orderBy(silences.expiresAt);

export async function findAlert(db: Db, given: string): Promise<Alert> {
  const [found] = await readAlerts(db, eq(alerts.id, idOf(given, 'alert')));
  if (!found) throw new RequestError(404, 'there is no alert with this id');
  return found.alert;
}
