import { and, eq, sql } from 'drizzle-orm';
import { ALL_TOOLS } from '../../model/tally';
import { type Range, TICK_MS } from '../../model/time';
import { isAmong } from '../db/bulk';
import { within } from '../db/conditions';
import type { Db } from '../db/database';
import { BUCKET_MS, type Grain } from './grains';

/**
 * By server and then by start, a number that changes whenever any of its tools' rollups does. It is the id of the
 * transaction that last wrote the server's own rollup, which is written with every tool's.
 */
export async function readRevisions(
  db: Db,
  { table }: Grain,
  { serverIds, range }: { serverIds: readonly number[]; range: Range },
): Promise<Map<number, Map<number, number>>> {
  const tick = sql.raw(`(${BUCKET_MS} / ${TICK_MS})::int`);
  const rows = await db
    .select({
      serverId: table.serverId,
      pairs: sql<string>`string_agg(${tick}::text || ' ' || xmin::text, ' ')`,
    })
    .from(table)
    .where(
      and(isAmong(table.serverId, serverIds), eq(table.seriesId, ALL_TOOLS), within(table.bucket, range)),
    )
    .groupBy(table.serverId);
  return new Map(
    rows.map(({ serverId, pairs }) => {
      const [numbers, revisions] = [pairs.split(' ').map(Number), new Map<number, number>()];
      for (let at = 0; at < numbers.length; at += 2) revisions.set(numbers[at]! * TICK_MS, numbers[at + 1]!);
      return [serverId, revisions];
    }),
  );
}
