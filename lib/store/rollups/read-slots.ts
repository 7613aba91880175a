import { sql } from 'drizzle-orm';
import { groupBy } from '../../model/group-by';
import { HISTOGRAMS, type Tally } from '../../model/tally';
import type { Range } from '../../model/time';
import { isAmong, unnest } from '../db/bulk';
import type { Db } from '../db/database';
import { cover } from './grains';
import { tallyFrom, totalsOf } from './read';

/** One server's whole tallies, by series and then by slot. A slot is any number of widened ranges. */
export async function readSlots(
  db: Db,
  serverId: number,
  seriesIds: readonly number[],
  slots: readonly { slot: number; range: Range }[],
): Promise<Map<number, Map<number, Tally>>> {
  const tallies = new Map<number, Map<number, Tally>>();
  if (seriesIds.length === 0) return tallies;
  type Piece = Range & { slot: number };
  const pieces = slots.flatMap(({ slot, range }) => cover(range).map((piece) => ({ slot, ...piece })));
  const parts = Array.from(
    groupBy(pieces, ({ grain }) => grain.table),
    ([table, own]) => {
      const ranges = unnest<Piece>(
        { slot: table.seriesId, from: table.bucket, to: table.bucket },
        own.map(({ slot, range }) => ({ slot, ...range })),
      );
      // The offset keeps each piece an index scan of its own.
      return sql`select slot, own.* from ${ranges} as piece(slot, since, until), lateral (
      select * from ${table} where server_id = ${serverId}::int and ${isAmong(table.seriesId, seriesIds)}
        and bucket >= since and bucket < until offset 0) as own`;
    },
  );
  const rows = await db
    .select({ seriesId: sql<number>`series_id`, slot: sql<number>`slot`, totals: totalsOf(HISTOGRAMS) })
    .from(sql`(${sql.join(parts, sql` union all `)}) as rollups`)
    .groupBy(sql`1, 2`);
  for (const { seriesId, slot, totals } of rows)
    tallies.set(
      seriesId,
      (tallies.get(seriesId) ?? new Map<number, Tally>()).set(slot, tallyFrom(totals, HISTOGRAMS)),
    );
  return tallies;
}
