/** Counts a server's failures by their message, in short statements over the index of the calls that did not succeed. */
import { and, eq, gte, sql } from 'drizzle-orm';
import type { Outcome } from '../../../protocol/conventions';
import { messageOf } from '../../model/error-groups';
import type { Range } from '../../model/time';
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
import { CALL_AT, spans } from '../db/schema';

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

/** `from` is where the counting stopped, which is the range's start unless there were too many. */
export async function countErrors(
  db: Db,
  serverId: number,
  { range, stepMs, filter }: { range: Range; stepMs: number; filter: CallFilter },
  maxRows = MAX_ROWS,
): Promise<{ counts: ErrorCount[]; from: number }> {
  const ids = {
    series: await readNamedSeries(db, [serverId], filter),
    traits: (await readTraitIds(db, traitsIn(range), filter))?.ids,
  };
  const limit = Math.min(ROWS_PER_STEP, maxRows);
  let [counts, from] = [[] as ErrorCount[], range.to];
  for (let left = maxRows; left > 0 && from > range.from;) {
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
          where ${where} order by ${CALL_AT} desc fetch first ${sql.raw(String(limit))} rows with ties) as newest
        group by 1, 2, 3, 4`,
    );
    const seen = rows.reduce((sum, { calls }) => sum + calls, 0);
    counts = counts.concat(
      rows.flatMap(({ error, isMatch, ...row }) => (isMatch ? { ...row, message: messageOf(error) } : [])),
    );
    from = seen < limit ? range.from : rows.reduce((first, { firstAt }) => Math.min(first, firstAt), from);
    left -= seen;
  }
  return { counts, from };
}
