/** What a person can do to an alert. */
import type { Db } from '../../store/db/database';
import { lock } from '../../store/db/locks';
import { dismissSilentInstances } from '../../store/servers/end-alerts';
import { findAlert } from './store-alerts';
import { changeAlerting } from './store-state';

export async function acknowledge(db: Db, id: string, now: number, by: string | null = null): Promise<void> {
  await changeAlerting(db, now, async (apply, tx) =>
    apply({ type: 'acknowledged', alertId: (await findAlert(tx, id)).id, by }),
  );
}

/** Resolving by hand is for a server that will send no healthy call again, or whose new level is to count as normal. */
export function resolveByHand(db: Db, id: string, now: number, by: string | null = null): Promise<void> {
  return db.transaction(async (tx) => {
    const { id: alertId, serverId, resolvedAt } = await findAlert(tx, id);
    if (resolvedAt !== null) return;
    // A server's lock comes before that on alerts.
    await lock(tx, 'server', [serverId]);
    await changeAlerting(tx, now, (apply) => apply({ type: 'resolved by hand', alertId, by }));
    await dismissSilentInstances(tx, serverId);
  });
}
