import { sql } from 'drizzle-orm';
import { allOf, replaceAll, unnest } from '../db/bulk';
import type { Db } from '../db/database';
import { type InstanceRow, instances, type SpanRow } from '../db/schema';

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
      set: { ...replaceAll(instances), callsReceived: undefined, firstAt: undefined },
      setWhere: sql`excluded.sequence > ${instances.sequence}`,
    });
}

/** An instance's own count of its calls, against this one, reveals a collector that samples. */
export async function countReceived(tx: Db, fresh: readonly SpanRow[]): Promise<void> {
  const own = fresh.filter(
    ({ role, layer, toolCall }) => role === 'server' && toolCall && (layer === 'shim' || layer === 'proxy'),
  );
  if (own.length === 0) return;
  const calls = unnest<SpanRow>(
    { serverId: instances.serverId, instance: instances.instance, endedAt: instances.firstAt },
    own,
  );
  await tx.execute(sql`
    update ${instances} set calls_received = calls_received + arrived.calls
    from (
      select server_id, instance, count(*) as calls from ${calls} as call(server_id, instance, ended_at)
      join ${instances} using (server_id, instance) where ended_at >= first_at group by 1, 2
    ) as arrived
    where instances.server_id = arrived.server_id and instances.instance = arrived.instance`);
}
