/** Many small rollups, one by one. A series comes as one packed field, since a row costs more than all of its figures. */
import { and, gte, lt, type SQL, sql } from 'drizzle-orm';
import { OUTCOMES, type Outcome } from '../../../protocol/conventions';
import { type Bins, Encoded } from '../../model/histogram';
import { ALL_TOOLS } from '../../model/tally';
import { type Range, TICK_MS } from '../../model/time';
import { isAmong } from '../db/bulk';
import type { Db } from '../db/database';
import { type Grain, TICKS } from './grains';

const HISTOGRAMS = ['finished', 'timedOut'] as const;

export type Counts = Record<Outcome, number> & Record<(typeof HISTOGRAMS)[number], Bins>;

export interface Rollup {
  serverId: number;
  seriesId: number;
  at: number;
  width: number;
  tally: Counts;
}

const NONE = new Encoded(new Uint8Array());
const TICK = `(date_part('epoch', bucket) * 1000 / ${TICK_MS})::int`;
const PACKED = sql.raw(
  [
    `int4send(${TICK})`,
    ...OUTCOMES.map((key) => `int4send(${TICKS.table[key].name})`),
    ...HISTOGRAMS.map((key) => TICKS.table[key].name).map((name) => `int4send(length(${name})) || ${name}`),
  ].join(' || '),
);

interface Query {
  serverIds: readonly number[];
  seriesIds: readonly number[];
  range: Range;
}

const within = ({ table }: Grain, { serverIds, seriesIds, range }: Query): SQL | undefined =>
  and(
    isAmong(table.serverId, serverIds),
    isAmong(table.seriesId, seriesIds),
    gte(table.bucket, range.from),
    lt(table.bucket, range.to),
  );

/** By server, and then by start: a number that changes whenever any tool's rollup does, since the server's own is written with it. */
export async function readRevisions(
  db: Db,
  grain: Grain,
  query: Omit<Query, 'seriesIds'>,
): Promise<Map<number, Map<number, number>>> {
  const rows = await db
    .select({
      serverId: grain.table.serverId,
      pairs: sql<string>`string_agg(${sql.raw(TICK)}::text || ' ' || xmin::text, ' ')`,
    })
    .from(grain.table)
    .where(within(grain, { ...query, seriesIds: [ALL_TOOLS] }))
    .groupBy(grain.table.serverId);
  return new Map(
    rows.map(({ serverId, pairs }) => {
      const [numbers, revisions] = [pairs.split(' ').map(Number), new Map<number, number>()];
      for (let at = 0; at < numbers.length; at += 2) revisions.set(numbers[at]! * TICK_MS, numbers[at + 1]!);
      return [serverId, revisions];
    }),
  );
}

export async function readEach(db: Db, grain: Grain, query: Query): Promise<Rollup[]> {
  const { table, width } = grain;
  const { serverId, seriesId } = table;
  const rows = await db
    .select({ serverId, seriesId, hex: sql<string>`encode(string_agg(${PACKED}, ''::bytea), 'hex')` })
    .from(table)
    .where(within(grain, query))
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
        tally[key] = length === 0 ? NONE : new Encoded(bytes, offset, (offset += length));
      }
      rollups.push({ serverId: row.serverId, seriesId: row.seriesId, at, width, tally });
    }
  }
  return rollups;
}
