import { sql } from 'drizzle-orm';
import { groupBy, pick } from '../../model/collections';
import { hasKeyIn, MERGE, updateRows, upsertRows } from '../db/bulk';
import type { Db } from '../db/database';
import { type InstanceRow, instances } from '../db/instance-schema';
import type { SpanRow } from '../db/span-schema';

const KEY = ['serverId', 'instance'] as const;

/** Keeps each instance's newest heartbeat, in whatever order they arrive. */
export async function storeHeartbeats(tx: Db, beats: readonly InstanceRow[]): Promise<void> {
  const inOrder = beats.toSorted((a, b) => a.sequence - b.sequence);
  const newest = new Map(inOrder.map((beat) => [`${beat.serverId} ${beat.instance}`, beat]));
  const kept = { callsReceived: MERGE.keep, firstAt: MERGE.keep, probeCalls: MERGE.keep };
  await upsertRows(
    tx,
    instances,
    [...newest.values()],
    KEY,
    kept,
    sql`excluded.sequence > ${instances.sequence}`,
  );
}

/** Counts each instance's calls as they arrive. A gap to its own count reveals a collector that samples. */
export async function countReceived(tx: Db, fresh: readonly SpanRow[]): Promise<void> {
  const own = fresh.filter(
    ({ role, layer, toolCall }) => role === 'server' && toolCall && (layer === 'shim' || layer === 'proxy'),
  );
  if (own.length === 0) return;
  const byInstance = groupBy(own, ({ instance }) => instance);

  const senders = [...byInstance.values()].flatMap((calls) =>
    Array.from(groupBy(calls, ({ serverId }) => serverId).values(), ([first]) => first!),
  );
  const known = await tx
    .select(pick(instances, ...KEY, 'firstAt'))
    .from(instances)
    .where(hasKeyIn(instances, KEY, senders));
  const counts = known.map(({ serverId, instance, firstAt }) => {
    const since = byInstance
      .get(instance)!
      .filter((call) => call.serverId === serverId && call.endedAt >= firstAt);
    return { serverId, instance, callsReceived: since.length };
  });
  await updateRows(tx, instances, counts, KEY, { callsReceived: MERGE.sum });
}

export type ProbeCall = Pick<InstanceRow, 'serverId' | 'instance'> & { endedAt: number };

/** Notes which of each instance's calls were probes'. They arrived too, but are in no figure. */
export async function countProbeCalls(tx: Db, calls: readonly ProbeCall[]): Promise<void> {
  if (calls.length === 0) return;
  const byInstance = groupBy(calls, ({ serverId, instance }) => `${serverId} ${instance}`);
  const known = await tx
    .select(pick(instances, ...KEY, 'firstAt'))
    .from(instances)
    .where(hasKeyIn(instances, KEY, calls));
  const counts = known.map(({ serverId, instance, firstAt }) => {
    const own = byInstance.get(`${serverId} ${instance}`)!;
    const callsReceived = own.filter(({ endedAt }) => endedAt >= firstAt).length;
    return { serverId, instance, callsReceived, probeCalls: own.length };
  });
  await updateRows(tx, instances, counts, KEY, {
    callsReceived: MERGE.sum,
    probeCalls: (old, given) => `coalesce(${old}, 0) + ${given}`,
  });
}
