import { sql } from 'drizzle-orm';
import { allOf, replaceAll } from '../db/bulk';
import type { Db } from '../db/database';
import { type InstanceRow, instances } from '../db/schema';

/** Keeps each instance's newest heartbeat, in whatever order they arrive. */
export async function storeHeartbeats(tx: Db, beats: readonly InstanceRow[]): Promise<void> {
  if (beats.length === 0) return;
  const inOrder = beats.toSorted((a, b) => a.sequence - b.sequence);
  const newest = new Map(inOrder.map((beat) => [`${beat.serverId} ${beat.instance}`, beat]));
  await tx
    .insert(instances)
    .select(allOf(instances, [...newest.values()]))
    .onConflictDoUpdate({
      target: [instances.serverId, instances.instance],
      set: replaceAll(instances),
      setWhere: sql`excluded.sequence > ${instances.sequence}`,
    });
}
