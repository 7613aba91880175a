import { getTableName, sql } from 'drizzle-orm';
import { type Db, rowsOf } from './database';
import { rollupChanges } from './derived-schema';
import { dayRollups, hourRollups, minuteRollups, tickRollups } from './rollup-schema';
import { spans } from './span-schema';

/** Tables are sharded by these: a call's rows share a trace, and a query's rollups a server. Small tables stay on the coordinator. */
const KEYS = [
  spans.traceId,
  ...[tickRollups, minuteRollups, hourRollups, dayRollups, rollupChanges].map((table) => table.serverId),
];

/** Spreads the big tables over the workers, if the database has the Citus extension. */
export async function distribute(db: Db): Promise<void> {
  const [extension] = await rowsOf(db, sql`select 1 from pg_extension where extname = 'citus'`);
  if (!extension) return;
  for (const key of KEYS) {
    const table = sql`${getTableName(key.table)}::text::regclass`;
    const [done] = await rowsOf(db, sql`select 1 from pg_dist_partition where logicalrelid = ${table}`);
    if (done) continue;
    await db.transaction(async (tx) => {
      await tx.execute(sql`select create_distributed_table(${table}, ${key.name}::text)`);
      await tx.execute(sql`select truncate_local_data_after_distributing_table(${table})`);
    });
  }
}
