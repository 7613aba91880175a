/** Long work goes in short statements, between which others take their turns. */
import { type SQL, sql } from 'drizzle-orm';
import type { PgTable } from 'drizzle-orm/pg-core';
import { type Db, rowsOf } from './database';

const DELETED_AT_ONCE = 2_000;
const STEP_MS = 20;
const MAX_FIXED_MS = 40;
const SIZE = { first: 16, most: 256 };

/**
 * Works through the items in batches, each sized by how long the last took, since one server can cost as much as a hundred.
 * What a batch of one takes is not counted, up to a point. It is mostly round trips and waits, which small batches only multiply.
 */
export async function inBatches<Item>(
  items: readonly Item[],
  work: (batch: Item[]) => Promise<unknown>,
  { firstSize = SIZE.first, clock = (): number => performance.now() } = {},
): Promise<void> {
  let fixedMs: number | undefined;
  for (let at = 0, size = firstSize; at < items.length;) {
    const began = clock();
    const batch = items.slice(at, (at += Math.round(size)));
    await work(batch);
    const tookMs = clock() - began;
    if (batch.length === 1) fixedMs = Math.min(tookMs, MAX_FIXED_MS);
    const factor = Math.min(4, (STEP_MS + (fixedMs ?? 0)) / tookMs);
    // Once batches stop growing, a batch of one shows how much of their time is fixed.
    const isWorthTryingOne = fixedMs === undefined && factor < 2 && items.length - at > 4 * size;
    size = isWorthTryingOne ? 1 : Math.min(SIZE.most, Math.max(1, size * factor));
  }
}

/** Selects up to `limit` of the rows that meet a condition. The table must be neither partitioned nor distributed. */
export const someOf = (table: PgTable, where: SQL | undefined, limit: number): SQL =>
  sql`ctid = any(array(select ctid from ${table} where ${where} limit ${sql.raw(String(limit))}))`;

export async function deleteInSteps(db: Db, table: PgTable, where: SQL | undefined): Promise<void> {
  const step = sql`with gone as (delete from ${table} where ${someOf(table, where, DELETED_AT_ONCE)} returning 1)
    select count(*)::int as count from gone`;
  while ((await rowsOf<{ count: number }>(db, step))[0]!.count === DELETED_AT_ONCE);
}
