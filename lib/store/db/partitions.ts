import { getTableName, sql, type SQL } from 'drizzle-orm';
import type { PgTable } from 'drizzle-orm/pg-core';
import { iso } from '../../model/time';
import { type Db, rowsOf } from './database';
import { lock } from './locks';

/** A table, how long its rows are kept, and how much time one partition holds. */
export interface Layout {
  table: PgTable;
  keep: number;
  width: number;
}

// A busy rollup is a few kilobytes. By default Postgres would try to compress it, and move it aside, at each update.
const INLINE = sql`toast_tuple_target = 8160`;

const nameOf = ({ table }: Layout, start: number): SQL =>
  sql`${sql.identifier(`${getTableName(table)}_${iso(start).slice(0, 10).replaceAll('-', '')}`)}`;

/** A table's partitions in order, each with when it starts and the number that `bytes` gives for its `inhrelid`. */
async function listPartitions(
  db: Db,
  table: PgTable,
  bytes: SQL,
): Promise<{ start: number; bytes: number }[]> {
  const rows = await rowsOf<{ day: string; bytes: number }>(
    db,
    sql`select right(relname::text, 8) as day, ${bytes}::float8 as bytes from pg_inherits join pg_class on pg_class.oid = inhrelid
      where inhparent = ${getTableName(table)}::text::regclass order by 1`,
  );
  return rows.map((row) => ({
    start: Date.parse(row.day.replace(/(....)(..)(..)/, '$1-$2-$3')),
    bytes: row.bytes,
  }));
}

/** When each of a table's partitions starts. */
export const readPartitions = async (db: Db, { table }: Pick<Layout, 'table'>): Promise<number[]> =>
  (await listPartitions(db, table, sql`0`)).map(({ start }) => start);

/** The sizes include the indexes. On Citus they leave out what the workers hold. */
export const readPartitionSizes = (db: Db, { table }: Layout): Promise<{ start: number; bytes: number }[]> =>
  listPartitions(db, table, sql`coalesce(pg_total_relation_size(inhrelid), 0)`);

async function alter(db: Db, layout: Layout, statementsFor: (existing: number[]) => SQL[]): Promise<void> {
  if (statementsFor(await readPartitions(db, layout)).length === 0) return;
  await db.transaction(async (tx) => {
    await lock(tx, 'partitions');
    // While this waits for a long reader, such as a backup, all else waits for it. So it gives up, and is retried later.
    await tx.execute(sql`set local lock_timeout = '1s'`);
    for (const statement of statementsFor(await readPartitions(tx, layout))) await tx.execute(statement);
  });
}

export const createPartitions = (db: Db, layout: Layout, starts: readonly number[]): Promise<void> =>
  alter(db, layout, (existing) =>
    starts
      .filter((start) => !existing.includes(start))
      .map((start) => {
        const bounds = sql.raw(`from ('${iso(start)}') to ('${iso(start + layout.width)}')`);
        return sql`create table ${nameOf(layout, start)} partition of ${layout.table} for values ${bounds} with (${INLINE})`;
      }),
  );

export const dropPartitions = (db: Db, layout: Layout, before: number): Promise<void> =>
  alter(db, layout, (existing) =>
    existing.filter((start) => start < before).map((start) => sql`drop table ${nameOf(layout, start)}`),
  );
