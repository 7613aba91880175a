/** Many small rollups, one by one. A series comes as one packed field, since a row costs more than all of its figures. */
import { and, gte, lt, sql } from 'drizzle-orm';
import { OUTCOMES, type Outcome } from '../../shim/src/conventions';
import { isAmong } from '../db/bulk';
import type { Db } from '../db/database';
import { type Range, TICK_MS } from '../time';
import type { Grain } from './grains';
import { decode } from './histogram';
import { column } from './read';
import type { Tally } from './tally';

const HISTOGRAMS = ['finished', 'timedOut'] as const;

export type Counts = Pick<Tally, Outcome | (typeof HISTOGRAMS)[number]>;

export interface Rollup {
  serverId: number;
  seriesId: number;
  at: number;
  width: number;
  tally: Counts;
}

const PACKED = sql.join(
  [
    sql`int4send((date_part('epoch', bucket) * 1000 / ${sql.raw(String(TICK_MS))})::int)`,
    ...OUTCOMES.map((key) => sql`int4send(${column(key)})`),
    ...HISTOGRAMS.map((key) => sql`int4send(length(${column(key)})) || ${column(key)}`),
  ],
  sql` || `,
);

export async function readEach(
  db: Db,
  { table, width }: Grain,
  query: { serverIds: readonly number[]; seriesIds: readonly number[]; range: Range },
): Promise<Rollup[]> {
  const { serverId, seriesId, bucket } = table;
  const rows = await db
    .select({ serverId, seriesId, hex: sql<string>`encode(string_agg(${PACKED}, ''::bytea), 'hex')` })
    .from(table)
    .where(
      and(
        isAmong(serverId, query.serverIds),
        isAmong(seriesId, query.seriesIds),
        gte(bucket, query.range.from),
        lt(bucket, query.range.to),
      ),
    )
    .groupBy(serverId, seriesId);

  const rollups: Rollup[] = [];
  for (const row of rows) {
    const bytes = Buffer.from(row.hex, 'hex');
    let offset = 0;
    const integer = (): number => bytes.readInt32BE((offset += 4) - 4);
    while (offset < bytes.length) {
      const at = integer() * TICK_MS;
      const tally = {} as Counts;
      for (const key of OUTCOMES) tally[key] = integer();
      for (const key of HISTOGRAMS) {
        const length = integer();
        tally[key] = decode(bytes, offset, (offset += length));
      }
      rollups.push({ serverId: row.serverId, seriesId: row.seriesId, at, width, tally });
    }
  }
  return rollups;
}
