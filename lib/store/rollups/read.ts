/** Every read of rollups' figures goes through this file. */
import { and, type SQL, sql } from 'drizzle-orm';
import { groupBy } from '../../model/collections';
import { decode, type Encoded } from '../../model/histogram';
import {
  emptyTally,
  type HistogramName,
  LATENCIES,
  type SumName,
  SUMS,
  type Tally,
  type TallyPart,
} from '../../model/tally';
import type { Range } from '../../model/time';
import { isAmong, unnest } from '../db/bulk';
import { within } from '../db/conditions';
import { type Db, rowsOf } from '../db/database';
import type { RollupTable } from '../db/rollup-schema';
import { BUCKET_MS, columnOf, cover, type Grain } from './grains';
import { packed, unpack } from './packing';

export type RollupQuery = {
  serverIds: readonly number[];
  /** These series, or else each of the servers' series. */
  seriesIds?: readonly number[];
} &
  /** A widened range as a whole, or in steps of this width. */
  (
    | { range: Range; step?: number }
    /** Each rollup of one grain, as it is stored. */
    | { range: Range; grain: Grain }
    /** Widened ranges, of which those with the same `at` are added up. For several servers, they must be few. */
    | { periods: readonly (Range & { at: number })[] }
  );

/** The figures to read. Each sum adds up the columns that it lists. */
export interface RollupColumns<Sum extends string, Bins extends HistogramName> {
  sums: Record<Sum, readonly SumName[]>;
  histograms: readonly Bins[];
}

/** `at` is the start of the rollup, the step or the range, or else the period's own. */
type Rollup<Sum extends string, Bins extends string> = Record<Sum | 'at', number> & Record<Bins, Encoded>;

export interface SeriesRollups<Item> {
  serverId: number;
  seriesId: number;
  rollups: Item[];
}

export const eachOf = <Sum extends SumName>(sums: readonly Sum[]): Record<Sum, Sum[]> =>
  Object.fromEntries(sums.map((key) => [key, [key]])) as Record<Sum, Sum[]>;

/** Selects the stored rollups that a query covers, each with its `at`. */
function selectsOf(query: RollupQuery): SQL[] {
  const ofSeries = (table: RollupTable): SQL | undefined =>
    and(
      isAmong(table.serverId, query.serverIds),
      query.seriesIds && isAmong(table.seriesId, query.seriesIds),
    );
  const select = (at: SQL, { table }: Grain, range: Range): SQL =>
    sql`select ${at} as at, * from ${table} where ${and(ofSeries(table), within(table.bucket, range))}`;

  if ('grain' in query) return [select(sql.raw(BUCKET_MS), query.grain, query.range)];
  if ('range' in query) {
    const { range, step } = query;
    const at = step
      ? sql`floor(${sql.raw(BUCKET_MS)} / ${step}::float8) * ${step}::float8`
      : sql`${range.from}::float8`;
    return cover(range, step).map((piece) => select(at, piece.grain, piece.range));
  }
  // Citus can run the join below only for one server.
  if (query.serverIds.length > 1)
    return query.periods.flatMap((period) =>
      cover(period).map((piece) => select(sql`${period.at}::float8`, piece.grain, piece.range)),
    );
  // Periods come by the hundred, and a select for each would take longer to plan than to run.
  const pieces = query.periods.flatMap((period) =>
    cover(period).map(({ grain, range }) => ({ table: grain.table, at: period.at, ...range })),
  );
  return Array.from(
    groupBy(pieces, ({ table }) => table),
    // The offset keeps each piece an index scan of its own.
    ([table, own]) => sql`select at, own.*
      from ${unnest({ at: table.latencySumMs, from: table.bucket, to: table.bucket }, own)} as piece(at, since, until),
      lateral (select * from ${table} where ${ofSeries(table)} and bucket >= since and bucket < until offset 0) as own`,
  );
}

/** Reads in one statement, so that all figures agree. A series or a step that has no rollup is left out. */
export async function readRollups<Sum extends string, Bins extends HistogramName>(
  db: Db,
  query: RollupQuery,
  { sums, histograms }: RollupColumns<Sum, Bins>,
): Promise<SeriesRollups<Rollup<Sum, Bins>>[]> {
  const selects = selectsOf(query);
  if (selects.length === 0 || query.serverIds.length === 0 || query.seriesIds?.length === 0) return [];
  const addsUp = !('grain' in query);
  const numbers = Object.values<readonly SumName[]>(sums)
    .map((keys) => keys.map(columnOf).join(' + '))
    .map((sum) => (addsUp ? `sum(${sum})` : sum));
  const bins = histograms.map(columnOf).map((name) => (addsUp ? `string_agg(${name}, ''::bytea)` : name));
  const rows = await rowsOf<{ serverId: number; seriesId: number; hex: string }>(
    db,
    sql`select server_id as "serverId", series_id as "seriesId", encode(string_agg(rollup, ''::bytea), 'hex') as hex
      from (select server_id, series_id, ${sql.raw(packed(['at', ...numbers], bins))} as rollup
        from (${sql.join(selects, sql` union all `)}) as stored ${sql.raw(addsUp ? 'group by server_id, series_id, at' : '')}) as rollups
      group by 1, 2`,
  );
  const keys = ['at' as const, ...(Object.keys(sums) as Sum[])];
  return rows.map(({ serverId, seriesId, hex }) => ({
    serverId,
    seriesId,
    rollups: unpack(hex, keys, histograms),
  }));
}

const ALL_SUMS = eachOf(SUMS);

/** Reads whole tallies, in which only the named histograms are filled. */
export async function readTallies(
  db: Db,
  query: RollupQuery,
  histograms: readonly HistogramName[] = LATENCIES,
): Promise<{ serverId: number; seriesId: number; at: number; tally: Tally }[]> {
  const series = await readRollups(db, query, { sums: ALL_SUMS, histograms });
  return series.flatMap(({ serverId, seriesId, rollups }) =>
    rollups.map((rollup) => {
      const tally = emptyTally();
      for (const key of SUMS) tally[key] = rollup[key];
      for (const key of histograms) if (!rollup[key].isEmpty) tally[key] = decode(rollup[key]);
      return { serverId, seriesId, at: rollup.at, tally };
    }),
  );
}

/** Reads sums and latencies, and leaves the histograms encoded. */
export const readParts = (db: Db, query: RollupQuery): Promise<SeriesRollups<TallyPart & { at: number }>[]> =>
  readRollups(db, query, { sums: ALL_SUMS, histograms: LATENCIES });
