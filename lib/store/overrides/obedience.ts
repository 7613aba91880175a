/** What processes say in their heartbeats about their bounds, and about the overrides that they obey. */
import { and, isNull, sql } from 'drizzle-orm';
import { groupBy } from '../../model/collections';
import { hasKeyIn } from '../db/bulk';
import { type Db, rowsOf } from '../db/database';
import { overrides } from '../db/override-schema';
import { type InstanceRow, instances, type ReportedControl } from '../db/instance-schema';
import { isShown } from '../servers/instances';

/** Live processes of one server that say the same. */
export interface Obedience {
  isCaller: boolean;
  /** Null if they have not opted in. */
  control: ReportedControl | null;
  count: number;
}

/** Counts in the database, since a stdio server has an instance for each of its users. */
export async function readObedience(
  db: Db,
  serverIds: readonly number[],
  now: number,
): Promise<(serverId: number) => Obedience[]> {
  if (serverIds.length === 0) return () => [];
  const rows = await rowsOf<{ serverId: number; isCaller: boolean; json: string | null; count: number }>(
    db,
    sql`select server_id as "serverId", caller is not null as "isCaller", control::text as json, count(*)::int as count
      from ${instances} where ${isShown(serverIds, now)} and phase <> 'silent' group by 1, 2, control`,
  );
  const byServer = groupBy(rows, ({ serverId }) => serverId);
  return (serverId) =>
    (byServer.get(serverId) ?? []).map(({ isCaller, json, count }) => ({
      isCaller,
      count,
      control: JSON.parse(json ?? 'null') as ReportedControl | null,
    }));
}

/** A heartbeat can confirm only its own server's overrides. */
export async function noteObeyed(tx: Db, beats: readonly InstanceRow[], now: number): Promise<void> {
  const obeyed = beats.flatMap(({ serverId, control }) =>
    (control?.overrides ?? []).map(({ id }) => ({ serverId, id })),
  );
  if (obeyed.length === 0) return;
  await tx
    .update(overrides)
    .set({ obeyedAt: now })
    .where(and(isNull(overrides.obeyedAt), hasKeyIn(overrides, ['serverId', 'id'], obeyed)));
}
