/** Counts a server's failures by their message, in short statements over the index of the calls that did not succeed. */
import { and, eq, gte, sql } from 'drizzle-orm';
import type { Outcome } from '../../../protocol/conventions';
import { getOrAdd } from '../../model/collections';
import { messageOf } from '../../model/error-groups';
import { floorTo, MINUTE, type Range } from '../../model/time';
import {
  type CallFilter,
  callsWhere,
  endedIn,
  firstDayOf,
  readNamedSeries,
  readTraitIds,
  traitsIn,
} from '../calls/filter';
import { rowsByIndex } from '../db/by-index';
import { epochMs } from '../db/conditions';
import type { Db } from '../db/database';
import { CALL_AT, spans } from '../db/span-schema';
import { piecesOf } from '../rollups/grains';
import { recall } from '../rollups/remember';

const OPEN_MS = 5 * MINUTE;
const ROWS_PER_STEP = 4_000;
/** In an outage, a busy server has millions. The newest of them say as much. */
const MAX_ROWS = 40_000;

/** The failures of one step that have one outcome and message. */
export interface ErrorCount {
  outcome: Outcome;
  message: string;
  at: number;
  calls: number;
  firstAt: number;
  lastAt: number;
}

type Row = Omit<ErrorCount, 'message'> & { error: string | null; isMatch: boolean };

interface Asked {
  range: Range;
  stepMs: number;
  filter: CallFilter;
}

interface Counted {
  counts: ErrorCount[];
  /** Where the counting stopped, which is the range's start unless there were too many. */
  from: number;
  rowsRead: number;
}

function add(counts: Map<string, ErrorCount>, one: ErrorCount): void {
  const own = getOrAdd(counts, `${one.at} ${one.outcome} ${one.message}`, () => ({ ...one, calls: 0 }));
  own.calls += one.calls;
  [own.firstAt, own.lastAt] = [Math.min(own.firstAt, one.firstAt), Math.max(own.lastAt, one.lastAt)];
}

async function countPiece(db: Db, serverId: number, { range, stepMs, filter }: Asked): Promise<Counted> {
  const ids = {
    series: await readNamedSeries(db, [serverId], filter),
    traits: (await readTraitIds(db, traitsIn(range), filter))?.ids,
  };
  const counts = new Map<string, ErrorCount>();
  let [from, rowsRead] = [range.to, 0];
  while (rowsRead < MAX_ROWS && from > range.from) {
    // The second condition is worded as in the partial index, so that Postgres uses it.
    const where = and(
      eq(spans.serverId, serverId),
      sql`${spans.callOutcome} <> 'ok'`,
      endedIn({ from: range.from, to: from }),
      gte(spans.day, firstDayOf(range)),
    );
    const rows = await rowsByIndex<Row>(
      db,
      sql`select call_outcome as outcome, error, floor(ms / ${stepMs}::float8) * ${stepMs}::float8 as at, is_match as "isMatch",
          count(*)::int as calls, min(ms) as "firstAt", max(ms) as "lastAt"
        from (select call_outcome, error, round(${epochMs(CALL_AT)}) as ms, ${callsWhere(filter, ids)} as is_match from ${spans}
          where ${where} order by ${CALL_AT} desc fetch first ${sql.raw(String(ROWS_PER_STEP))} rows with ties) as newest
        group by 1, 2, 3, 4`,
    );
    const seen = rows.reduce((sum, { calls }) => sum + calls, 0);
    for (const { error, isMatch, ...row } of rows)
      if (isMatch) add(counts, { ...row, message: messageOf(error) });
    from =
      seen < ROWS_PER_STEP ? range.from : rows.reduce((first, { firstAt }) => Math.min(first, firstAt), from);
    rowsRead += seen;
  }
  return { counts: [...counts.values()], from, rowsRead };
}

/** All but the last minutes is remembered, so that an open page does not count a long outage again and again. */
export async function countErrors(db: Db, serverId: number, asked: Asked, now: number): Promise<Counted> {
  const { range, stepMs, filter } = asked;
  const cut = Math.max(range.from, floorTo(Math.min(range.to, now) - MINUTE, OPEN_MS));
  const remember = await recall(db, [serverId], now);
  const all: Counted = { counts: [], from: range.to, rowsRead: 0 };
  for (const piece of [
    ...piecesOf({ from: range.from, to: cut }),
    { from: cut, to: range.to },
  ].toReversed()) {
    if (all.rowsRead >= MAX_ROWS) break;
    const key = `errors ${piece.from} ${piece.to} ${stepMs} ${JSON.stringify(filter)}`;
    const count = (): Promise<Counted> => countPiece(db, serverId, { ...asked, range: piece });
    const { counts, from, rowsRead } =
      piece.from === cut
        ? await count()
        : (
            await remember({ key, until: piece.to, serverIds: [serverId] }, () =>
              count().then((counted) => () => counted),
            )
          )(serverId);
    Object.assign(all, { counts: all.counts.concat(counts), from, rowsRead: all.rowsRead + rowsRead });
  }
  return all;
}
