import { and, gte, lt, type SQL, sql } from 'drizzle-orm';
import { OUTCOMES, type Outcome } from '../../../protocol/conventions';
import { decode } from '../../model/histogram';
import { BAD_OUTCOMES } from '../../model/stats';
import { emptyTally, type HistogramName, LATENCIES, SUMS, type Tally } from '../../model/tally';
import type { Range } from '../../model/time';
import { isAmong } from '../db/bulk';
import type { Db } from '../db/database';
import { minuteRollups } from '../db/schema';
import { cover } from './grains';

export interface TallyQuery {
  /** Already widened. */
  range: Range;
  serverIds: readonly number[];
  /** These series, or else each of the servers' series. */
  seriesIds?: readonly number[];
  /** One tally for each step of this width, or else one for the range. */
  step?: number;
}

export interface TallyRow {
  serverId: number;
  seriesId: number;
  /** The start of the step, or of the range. */
  at: number;
  tally: Tally;
}

const column = (key: keyof Tally): SQL => sql`${sql.identifier(minuteRollups[key].name)}`;

/** The rollups that make up a range, as a table expression, or `undefined` if there can be none. */
function rollupsFor({ range, serverIds, seriesIds, step }: TallyQuery): SQL | undefined {
  const pieces = cover(range, step).map(({ grain: { table }, range: { from, to } }) => {
    const series = seriesIds && isAmong(table.seriesId, seriesIds);
    const where = and(
      isAmong(table.serverId, serverIds),
      series,
      gte(table.bucket, from),
      lt(table.bucket, to),
    );
    return sql`select * from ${table} where ${where}`;
  });
  if (pieces.length === 0 || serverIds.length === 0 || seriesIds?.length === 0) return undefined;
  return sql`(${sql.join(pieces, sql` union all `)}) as rollups`;
}

const stepOfBucket = (step: number): SQL<number> =>
  sql<number>`floor(date_part('epoch', bucket) * 1000 / ${step}::float8) * ${step}::float8`;

/** A group's tally in one field, since decoding a row costs by the field. */
export function totalsOf(histograms: readonly HistogramName[]): SQL<string> {
  const joined = (key: HistogramName): SQL => sql`encode(string_agg(${column(key)}, ''::bytea), 'hex')`;
  const totals = [...SUMS.map((key) => sql`sum(${column(key)})`), ...histograms.map(joined)];
  return sql`concat_ws(' ', ${sql.join(totals, sql`, `)})`;
}

export function tallyFrom(totals: string, histograms: readonly HistogramName[]): Tally {
  const fields = totals.split(' ');
  const tally = emptyTally();
  SUMS.forEach((key, index) => (tally[key] = Number(fields[index])));
  histograms.forEach((key, index) => (tally[key] = decode(Buffer.from(fields[SUMS.length + index]!, 'hex'))));
  return tally;
}

/** One statement, so that all of its rows agree. Series and steps with no rollup have no row. */
export async function readTallies(db: Db, query: TallyQuery): Promise<TallyRow[]> {
  const rollups = rollupsFor(query);
  if (!rollups) return [];
  const rows = await db
    .select({
      serverId: sql<number>`server_id`,
      seriesId: sql<number>`series_id`,
      at: query.step ? stepOfBucket(query.step) : sql<number>`${query.range.from}::float8`,
      totals: totalsOf(LATENCIES),
    })
    .from(rollups)
    .groupBy(sql`1, 2, 3`);
  return rows.map(({ totals, ...row }) => ({ ...row, tally: tallyFrom(totals, LATENCIES) }));
}

/** Each server's calls and bad calls by step, with one row a server. Steps with no rollup are left out. */
export async function readCounts(
  db: Db,
  query: TallyQuery & { step: number },
): Promise<Map<number, [at: number, calls: number, bad: number][]>> {
  const rollups = rollupsFor(query);
  if (!rollups) return new Map();
  const total = (outcomes: readonly Outcome[]): SQL => sql`sum(${sql.join(outcomes.map(column), sql` + `)})`;
  const rows = await db
    .select({ serverId: sql<number>`server_id`, steps: sql<string>`json_agg(array[at, calls, bad])::text` })
    .from(
      sql`(select server_id, ${stepOfBucket(query.step)} as at, ${total(OUTCOMES)} as calls, ${total(BAD_OUTCOMES)} as bad from ${rollups} group by 1, 2) as steps`,
    )
    .groupBy(sql`1`);
  return new Map(
    rows.map(({ serverId, steps }) => [serverId, JSON.parse(steps) as [number, number, number][]]),
  );
}
