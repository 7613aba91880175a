import { and, desc, eq, getTableName, gte, type SQL, sql } from 'drizzle-orm';
import { keysWith, pick } from '../../model/collections';
import { compact, encode } from '../../model/histogram';
import {
  addCall,
  addForAdvice,
  ALL_TOOLS,
  emptyTally,
  HISTOGRAMS,
  SUMS,
  type Tally,
} from '../../model/tally';
import { floorTo, iso, MINUTE } from '../../model/time';
import type { CallChange } from '../calls/store-spans';
import { MERGE, unnest, updateRows } from '../db/bulk';
import { awaitAll, type Db, rowsOf } from '../db/database';
import { noteChanges, noteEverythingChanged } from './changes';
import { type ClientSeries, clientsOf } from './clients';
import { BUCKET_MS, columnOf, type Grain, GRAINS, keptFrom, TICKS } from './grains';
import { packed, unpack } from './packing';

const ALL_GRAINS = [TICKS, ...GRAINS];
const MOVED_AT_ONCE = 120;
const MAX_SLACK = 1_024;
const KEY = ['serverId', 'seriesId', 'bucket'] as const;
const NOTHING = new Uint8Array();

type Cell = Record<(typeof KEY)[number], number>;
type Row = Record<string, number | Uint8Array>;

// The statements are plain text, since Drizzle takes milliseconds to build one of this size.
const [SUM_NAMES, HISTOGRAM_NAMES] = [SUMS.map(columnOf), HISTOGRAMS.map(columnOf)];
const NAMES = [...SUM_NAMES, ...HISTOGRAM_NAMES].join();
const each = (
  names: readonly string[],
  write: (name: string, at: number) => string,
  between = ', ',
): string => names.map(write).join(between);

/** Sums up the changes at the finest grain that still covers each call. Postgres adds them up for the coarser ones. */
function deltasOf(changes: readonly CallChange[], now: number, seriesOf?: ClientSeries): Row[] {
  const cells = new Map<number, Map<number, Map<number, Cell & { tally: Tally }>>>();
  const tallyOf = (serverId: number, seriesId: number, bucket: number): Tally => {
    const server = cells.get(serverId) ?? cells.set(serverId, new Map()).get(serverId)!;
    const own = server.get(seriesId) ?? server.set(seriesId, new Map()).get(seriesId)!;
    return (
      own.get(bucket) ?? own.set(bucket, { serverId, seriesId, bucket, tally: emptyTally() }).get(bucket)!
    ).tally;
  };
  for (const { call, sign } of changes) {
    const { serverId, seriesId, endedAt } = call;
    const grain = ALL_GRAINS.find((one) => endedAt >= keptFrom(one, now));
    if (!grain) continue;
    const bucket = floorTo(endedAt, grain.width);
    const own = tallyOf(serverId, seriesId, bucket);
    addCall(own, call, sign, !call.untimed);
    addForAdvice(own, call, sign);
    if (call.toolCall) addCall(tallyOf(serverId, ALL_TOOLS, bucket), call, sign, !call.wait);
    if (!call.caller || !seriesOf) continue;
    // Clients have no ticks, since no alert reads them.
    const ofClient = tallyOf(
      clientsOf(serverId),
      seriesOf(serverId, call.caller.client, endedAt),
      floorTo(bucket, MINUTE),
    );
    addCall(ofClient, call, sign, !call.wait);
  }
  return [...cells.values()]
    .flatMap((server) => [...server.values()])
    .flatMap((own) =>
      Array.from(own.values(), ({ serverId, seriesId, bucket, tally }) => {
        const row: Row = { serverId, seriesId, bucket };
        for (const key of SUMS) row[key] = tally[key];
        for (const key of HISTOGRAMS) row[key] = tally[key].size > 0 ? encode(tally[key]) : NOTHING;
        return row;
      }),
    );
}

/** Adds the rows of `source` to a grain's rollups. Two histograms that are joined end to end are their sum. */
const addTo = (grain: Grain, source: SQL): SQL => sql`
  ${sql.raw(`insert into ${getTableName(grain.table)} as old (server_id, series_id, bucket, ${NAMES}, slack)
    select server_id, series_id, date_bin('${grain.width} ms', bucket, 'epoch'),
      ${each(SUM_NAMES, (name) => `sum(${name})`)},
      ${each(HISTOGRAM_NAMES, (name) => `string_agg(${name}, ''::bytea)`)},
      sum(${each(HISTOGRAM_NAMES, (name) => `length(${name})`, ' + ')})`)}
    from ${source} group by 1, 2, 3
  ${sql.raw(`on conflict (server_id, series_id, bucket) do update set
      ${each([...SUM_NAMES, 'slack'], (name) => `${name} = old.${name} + excluded.${name}`)},
      ${each(HISTOGRAM_NAMES, (name) => `${name} = old.${name} || excluded.${name}`)}`)}`;

const RETURN_GROWN = sql.raw(`returning case when slack > ${MAX_SLACK}
  then ${packed(['server_id', 'series_id', BUCKET_MS], HISTOGRAM_NAMES)} end as rollup`);
const SELECT_GROWN = sql.raw(
  ALL_GRAINS.map(
    (_, at) => `select ${at} as grain, encode(string_agg(rollup, ''::bytea), 'hex') as hex from grain${at}`,
  ).join(' union all '),
);

/** Writes grown rollups again, with each bin of their histograms once. */
async function compactRollups(tx: Db, { table }: Grain, hex: string): Promise<void> {
  const rows = unpack(hex, KEY, HISTOGRAMS).map((rollup) => {
    const row: Record<keyof typeof rollup | 'slack', unknown> = { ...rollup, slack: 0 };
    for (const key of HISTOGRAMS) row[key] = compact(rollup[key]);
    return row;
  });
  await updateRows(tx, table, rows, KEY, keysWith(MERGE.replace, 'slack', ...HISTOGRAMS));
}

/** Histograms are appended to without being read, and compacted only once they have grown. The caller must hold the servers' locks. */
export async function applyChanges(
  tx: Db,
  changes: readonly CallChange[],
  now: number,
  seriesOfClient?: ClientSeries,
): Promise<void> {
  const deltas = deltasOf(changes, now, seriesOfClient);
  if (deltas.length === 0) return;
  const upserts = ALL_GRAINS.map((grain, at) => {
    const kept = sql`delta where bucket >= ${iso(keptFrom(grain, now))}::timestamptz ${sql.raw(grain === TICKS ? 'and server_id > 0' : '')}`;
    return sql`${sql.raw(`grain${at}`)} as (${addTo(grain, kept)} ${RETURN_GROWN})`;
  });
  const grown = await rowsOf<{ grain: number; hex: string | null }>(
    tx,
    sql`with delta(server_id, series_id, bucket, ${sql.raw(NAMES)}) as ${unnest<Row>(pick(TICKS.table, ...KEY, ...SUMS, ...HISTOGRAMS), deltas)},
      ${sql.join(upserts, sql`, `)}, noted as (${noteChanges(sql`delta where server_id > 0`)}) ${SELECT_GROWN}`,
  );
  await awaitAll(
    ...grown.flatMap(({ grain, hex }) => (hex ? compactRollups(tx, ALL_GRAINS[grain]!, hex) : [])),
  );
}

/**
 * Moves some of one series' rollups to another series, the finest and newest first. Returns whether there were any. The
 * caller must hold both servers' locks.
 */
export async function moveSomeRollups(
  tx: Db,
  from: Omit<Cell, 'bucket'>,
  to: Omit<Cell, 'bucket'>,
): Promise<boolean> {
  for (const grain of ALL_GRAINS) {
    const { table } = grain;
    const ofSeries = and(eq(table.serverId, from.serverId), eq(table.seriesId, from.seriesId));
    const newest = await tx
      .select({ bucket: table.bucket })
      .from(table)
      .where(ofSeries)
      .orderBy(desc(table.bucket))
      .limit(MOVED_AT_ONCE);
    if (newest.length === 0) continue;
    const chosen = and(ofSeries, gte(table.bucket, newest.at(-1)!.bucket));
    const moved = sql`(select ${to.serverId}::int as server_id, ${to.seriesId}::int as series_id, bucket, ${sql.raw(NAMES)}
      from ${table} where ${chosen}) as moved`;
    await tx.execute(addTo(grain, moved));
    await tx.delete(table).where(chosen);
    await noteEverythingChanged(tx, Math.abs(to.serverId));
    return true;
  }
  return false;
}
