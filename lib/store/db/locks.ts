import { sql } from 'drizzle-orm';
import type { Db } from './database';

/** Classes of advisory lock. A transaction takes them in this order, so none can deadlock. */
export const LOCK = {
  migrations: 0x7a110,
  partitions: 0x7a111,
  catalog: 0x7a112,
  trace: 0x7a113,
  server: 0x7a114,
  alerts: 0x7a115,
  probes: 0x7a11f,
} as const;

// Postgres sizes its lock table for 64 locks a transaction.
const STRIPES = 16;

/** Holds the locks that the keys hash to until the transaction ends. */
export async function lock(tx: Db, kind: keyof typeof LOCK, keys: Iterable<number> = [0]): Promise<void> {
  const stripes = [...new Set(Array.from(keys, (key) => key % STRIPES))].toSorted((a, b) => a - b);
  if (stripes.length === 0) return;
  await tx.execute(
    sql`select pg_advisory_xact_lock(${LOCK[kind]}::int, stripe) from unnest(${sql.param(stripes)}::int[]) as stripe`,
  );
}

/** Shuts out every other holder of these classes. */
export async function lockAll(tx: Db, ...kinds: (keyof typeof LOCK)[]): Promise<void> {
  for (const kind of kinds) await lock(tx, kind, Array(STRIPES).keys());
}
