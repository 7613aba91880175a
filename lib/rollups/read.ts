import { and, gte, inArray, lt, type SQL, sql } from 'drizzle-orm';
import type { Db } from '../db/database';
import { minuteRollups } from '../db/schema';
import type { Range } from '../time';
import { cover } from './grains';
import { fromStored, HISTOGRAMS, type StoredTally, SUMS, type Tally } from './tally';

export interface TallyQuery {
  /** Already widened. */
  range: Range;
  serverIds: readonly number[];
  /** These series, or else each of the servers' series. */
  seriesIds?: readonly number[];
  /** One tally for each step of this width, or else one for the range. */
  step?: number;
  /** Leaves the histograms empty, which is much less to read. */
  countsOnly?: boolean;
}

export interface TallyRow {
  serverId: number;
  seriesId: number;
  /** The start of the step, or of the range. */
  at: number;
  tally: Tally;
}

const column = (key: keyof StoredTally): SQL => sql`${sql.identifier(minuteRollups[key].name)}`;

/** One statement, so that all of its rows agree. Series and steps with no rollup have no row. */
export async function readTallies(db: Db, query: TallyQuery): Promise<TallyRow[]> {
  const { range, serverIds, seriesIds, step, countsOnly } = query;
  const pieces = cover(range, step).map(({ grain: { table }, range: { from, to } }) => {
    const series = seriesIds && inArray(table.seriesId, [...seriesIds]);
    const where = and(
      inArray(table.serverId, [...serverIds]),
      series,
      gte(table.bucket, from),
      lt(table.bucket, to),
    );
    return sql`select * from ${table} where ${where}`;
  });
  if (pieces.length === 0 || serverIds.length === 0 || seriesIds?.length === 0) return [];

  const at = step
    ? sql<number>`floor(date_part('epoch', bucket) * 1000 / ${step}::float8) * ${step}::float8`
    : sql<number>`${range.from}::float8`;
  const totals = Object.fromEntries([
    ...SUMS.map((key) => [key, sql`sum(${column(key)})::float8`]),
    ...HISTOGRAMS.map((key) => [
      key,
      countsOnly ? sql`''::bytea` : sql`string_agg(${column(key)}, ''::bytea)`,
    ]),
  ]) as { [Key in keyof StoredTally]: SQL<StoredTally[Key]> };

  const rows = await db
    .select({ serverId: sql<number>`server_id`, seriesId: sql<number>`series_id`, at, ...totals })
    .from(sql`(${sql.join(pieces, sql` union all `)}) as rollups`)
    .groupBy(sql`1, 2, 3`);
  return rows.map((row) => ({
    serverId: row.serverId,
    seriesId: row.seriesId,
    at: row.at,
    tally: fromStored(row),
  }));
}
