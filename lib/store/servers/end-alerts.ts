import { and, eq, inArray, isNull, type SQL } from 'drizzle-orm';
import { alerts } from '../db/alert-schema';
import type { Db } from '../db/database';
import { lock } from '../db/locks';
import { instances } from '../db/instance-schema';

export const isFiring: SQL = isNull(alerts.resolvedAt);

/** The operator has dealt with these instances' silence, so it must not fire again. */
export async function dismissSilentInstances(tx: Db, serverId: number): Promise<void> {
  await tx
    .update(instances)
    .set({ phase: 'stopped' })
    .where(and(eq(instances.serverId, serverId), inArray(instances.phase, ['silent', 'crashed'])));
}

/** For a server that is retired or merged. The next round tells the channels. */
export async function endAlertsOf(tx: Db, serverId: number, now: number): Promise<void> {
  await lock(tx, 'server', [serverId]);
  await lock(tx, 'alerts');
  await tx
    .update(alerts)
    .set({ endedAt: now, resolvedAt: now, byHand: true, closedBecause: 'server_removed' })
    .where(and(eq(alerts.serverId, serverId), isFiring));
  await dismissSilentInstances(tx, serverId);
}
