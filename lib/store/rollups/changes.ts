/**
 * Each write to a server's rollups raises its revision, and notes the oldest minute that it touched. A reader on any
 * replica can therefore tell which of the things that it has worked out still hold.
 */
import { type SQL, sql } from 'drizzle-orm';
import { MINUTE } from '../../model/time';
import { unnest } from '../db/bulk';
import { type Db, rowsOf } from '../db/database';
import { rollupChanges } from '../db/derived-schema';

// A reader who has been away for longer than this many minutes of traffic reads everything again.
const KEPT_NOTES = 64;

// These notes are about earlier minutes than the new one, which takes the place of the others.
const EARLIER = 'width_bucket(excluded.minutes[1] - 1, old.minutes)';
const KEPT = `greatest(1, ${EARLIER} + 2 - ${KEPT_NOTES}):${EARLIER}`;

/** `source` has a `server_id` and a `bucket` for each rollup that is written. The caller must hold the servers' locks. */
export const noteChanges = (source: SQL): SQL => sql`
  insert into ${rollupChanges} as old (server_id, revision, minutes, firsts)
  select server_id, 1, array[floor(date_part('epoch', min(bucket)) / 60)::int], array[1::bigint] from ${source} group by 1
  ${sql.raw(`on conflict (server_id) do update set revision = old.revision + 1,
    minutes = old.minutes[${KEPT}] || excluded.minutes,
    firsts = old.firsts[${KEPT}] || coalesce(old.firsts[${EARLIER} + 1], old.revision + 1)`)}`;

/** Notes that any of a server's calls may have changed. */
export async function noteEverythingChanged(tx: Db, serverId: number): Promise<void> {
  await tx.execute(
    noteChanges(sql`(select ${serverId}::int as server_id, 'epoch'::timestamptz as bucket) as whole`),
  );
}

export interface ServerRevision {
  serverId: number;
  /** 0 before the first write. */
  revision: number;
}

/** The servers that have changed since the given revisions. No call that ended before `since` has. */
export async function readChanges(
  db: Db,
  known: readonly ServerRevision[],
): Promise<(ServerRevision & { since: number })[]> {
  if (known.length === 0) return [];
  const { serverId, revision } = rollupChanges;
  // A revision can only be behind the known one if the database was restored.
  return rowsOf(
    db,
    sql`select server_id as "serverId", revision::float8,
        coalesce(case when revision > known then minutes[width_bucket(known + 1, firsts)] end, 0) * ${MINUTE}::float8 as since
      from ${unnest<ServerRevision>({ serverId, revision }, known)} as given(id, known)
      join ${rollupChanges} on server_id = id where revision <> known`,
  );
}
