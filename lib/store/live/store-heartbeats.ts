import { sql } from 'drizzle-orm';
import { groupBy } from '../../model/group-by';
import { replaceAll, selectRows, unnest } from '../db/bulk';
import type { Db } from '../db/database';
import { type InstanceRow, instances, type SpanRow } from '../db/schema';

/** Keeps each instance's newest heartbeat, in whatever order they arrive. */
export async function storeHeartbeats(tx: Db, beats: readonly InstanceRow[]): Promise<void> {
  if (beats.length === 0) return;
  const inOrder = beats.toSorted((a, b) => a.sequence - b.sequence);
  const newest = new Map(inOrder.map((beat) => [`${beat.serverId} ${beat.instance}`, beat]));
  await tx
    .insert(instances)
    .select(selectRows(instances, [...newest.values()]))
    .onConflictDoUpdate({
      target: [instances.serverId, instances.instance],
      set: { ...replaceAll(instances), callsReceived: undefined, firstAt: undefined },
      setWhere: sql`excluded.sequence > ${instances.sequence}`,
    });
}

/** Counts each instance's calls as they arrive. A gap to its own count reveals a collector that samples. */
export async function countReceived(tx: Db, fresh: readonly SpanRow[]): Promise<void> {
  const own = fresh.filter(
    ({ role, layer, toolCall }) => role === 'server' && toolCall && (layer === 'shim' || layer === 'proxy'),
  );
  if (own.length === 0) return;
  const byInstance = groupBy(own, ({ instance }) => instance);
  const key = { serverId: instances.serverId, instance: instances.instance };
  const senders = [...byInstance.values()].flatMap((calls) =>
    Array.from(groupBy(calls, ({ serverId }) => serverId).values(), ([first]) => first!),
  );
  const known = await tx
    .select({ ...key, firstAt: instances.firstAt })
    .from(instances)
    .where(sql`(server_id, instance) in ${unnest<SpanRow>(key, senders)}`);
  if (known.length === 0) return;
  const counts = known.map(({ serverId, instance, firstAt }) => {
    const since = byInstance
      .get(instance)!
      .filter((call) => call.serverId === serverId && call.endedAt >= firstAt);
    return { serverId, instance, calls: since.length };
  });
  await tx.execute(sql`
    update ${instances} set calls_received = calls_received + arrived.calls
    from ${unnest({ ...key, calls: instances.callsReceived }, counts)} as arrived(server_id, instance, calls)
    where instances.server_id = arrived.server_id and instances.instance = arrived.instance`);
}
