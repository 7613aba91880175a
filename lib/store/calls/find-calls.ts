/**
 * Finds the newest calls that pass a filter, and counts them, in statements that each look at a bounded number of rows.
 * In each day, a rare tool, duration or trait is found through its own index. A common one is soon met by going back in time.
 */
import { and, eq, gte, inArray, lte, type SQL, sql } from 'drizzle-orm';
import { idsOf } from '../../model/collections';
import { DAY, HOUR, iso, MINUTE, type Range } from '../../model/time';
import { hasKeyIn, isAmong, isInSet } from '../db/bulk';
import { byIndex, rowsByIndex } from '../db/by-index';
import { epochMs } from '../db/conditions';
import type { Db } from '../db/database';
import { readPartitions } from '../db/partitions';
import {
  CALL_AT,
  CALL_MS,
  durationClassOf,
  series,
  SPAN_KEY,
  spans,
  spanTraits,
  type StoredSpan,
} from '../db/schema';
import { keyOf, rowKey } from './chains';
import { type CallFilter, callsWhere, endedIn, firstDayOf, readNamedSeries, readTraitIds } from './filter';

const ROWS_PER_STEP = 10_000;
const MAX_GROWTH = 16;

/** A call's place in a list. */
export interface Cursor {
  at: number;
  traceId: string;
  spanId: string;
}

export interface CallSearch {
  serverIds: readonly number[];
  range: Range;
  filter: CallFilter;
  limit: number;
  /** Only the calls after this one are listed, but all are counted. */
  cursor?: Cursor;
  /** The counting stops here. */
  countUpTo: number;
  /** For tests. */
  rowsPerStep?: number;
}

/** Span ids are in the order of the signed numbers that they are stored as. */
type Found = [at: number, traceId: string, spanId: string, role: StoredSpan['role'], day: number];

interface Step {
  seen: number;
  matches: number;
  newest: Found[];
}

const order = <Value>(a: Value, b: Value): number => Number(a > b) - Number(a < b);
const newestFirst = (a: Found, b: Found): number =>
  b[0] - a[0] || order(b[1], a[1]) || order(BigInt(b[2]), BigInt(a[2]));

class Search {
  count = 0;
  found: Found[] = [];
  /** How much time the next step back covers. */
  #widthMs = MINUTE;
  readonly #maxRows: number;

  constructor(
    private readonly db: Db,
    private readonly asked: CallSearch,
    private readonly seriesIds: SeriesIds,
  ) {
    this.#maxRows = asked.rowsPerStep ?? ROWS_PER_STEP;
  }

  get #isCounted(): boolean {
    return this.count >= this.asked.countUpTo;
  }

  /** Whether calls that end before this can change nothing. */
  isOverBy(time: number): boolean {
    return this.#isCounted && (this.found[this.asked.limit - 1]?.[0] ?? -1) >= time;
  }

  async searchDay(day: number): Promise<void> {
    const { range, filter, serverIds } = this.asked;
    const { ids: traits, until = Infinity } =
      (await readTraitIds(this.db, eq(spanTraits.day, day), filter)) ?? {};
    if (traits?.length === 0) return;
    const isMatch = and(
      sql`${spans.callOutcome} is not null`,
      isInSet(spans.serverId, serverIds),
      endedIn(range),
      callsWhere(filter, { series: this.seriesIds.named, traits }),
    )!;
    // A later day has calls of the range only if they were back-filled.
    for (const index of day - HOUR < range.to ? this.#indexesFor(traits) : []) {
      const step = await this.#step(day, index, isMatch, this.#maxRows);
      if (step.seen <= this.#maxRows) return this.#take(step);
      if (this.count + step.matches >= this.asked.countUpTo) this.count = this.asked.countUpTo;
    }
    await this.#goBack(day, until, isMatch);
  }

  /** Conditions that every match meets, and that each suit one index. */
  #indexesFor(traits: readonly string[] | undefined): SQL[] {
    const { trace, minMs, maxMs } = this.asked.filter;
    const classOf = (ms: number): SQL => durationClassOf(sql`${ms}::float8`);
    const bySeries =
      this.seriesIds.indexed &&
      and(
        isAmong(spans.seriesId, this.seriesIds.indexed),
        minMs === undefined ? undefined : gte(durationClassOf(CALL_MS), classOf(minMs)),
        maxMs === undefined ? undefined : lte(durationClassOf(CALL_MS), classOf(maxMs)),
      );
    return [
      trace === undefined ? undefined : eq(spans.traceId, trace),
      bySeries,
      traits && isAmong(spans.traitsId, traits),
    ].filter((index) => index !== undefined);
  }

  async #goBack(day: number, until: number, isMatch: SQL): Promise<void> {
    const { range, filter, serverIds, cursor } = this.asked;
    // These are worded as in the partial indexes, so that Postgres uses them.
    const ofIndex =
      filter.outcome && !filter.outcome.includes('ok')
        ? sql`${spans.callOutcome} <> 'ok'`
        : sql`${spans.callOutcome} is not null`;
    for (let to = Math.min(range.to, until, day + DAY + HOUR), backFillMs = Infinity; !this.isOverBy(to);) {
      if (this.#isCounted && cursor) to = Math.min(to, cursor.at + 1);
      if (to <= range.from) return;
      // What lies before the day itself is mostly nothing, and so is tried at once.
      const isBackFill = to <= day - HOUR;
      const from = Math.max(
        range.from,
        isBackFill ? to - backFillMs : Math.max(day - HOUR, to - this.#widthMs),
      );
      const index = and(isAmong(spans.serverId, serverIds), ofIndex, endedIn({ from, to }))!;
      const maxRows = to - from > 1 ? this.#maxRows : undefined;
      const step = await this.#step(day, index, isMatch, maxRows);
      const isWhole = step.seen <= (maxRows ?? Infinity);
      const factor = isWhole ? Math.min(MAX_GROWTH, (0.8 * this.#maxRows) / step.seen) : 1 / 4;
      const widthMs = Math.max(1, Math.floor((to - from) * factor));
      if (isBackFill) backFillMs = widthMs;
      else
        this.#widthMs = isWhole
          ? Math.max(widthMs, Math.floor(this.#widthMs * Math.min(1, factor)))
          : widthMs;
      if (!isWhole) continue;
      this.#take(step);
      to = from;
    }
  }

  /** Looks at the rows that an index gives. If it has seen more than `maxRows`, it has left some out. */
  async #step(day: number, index: SQL, isMatch: SQL, maxRows: number | undefined): Promise<Step> {
    const { cursor, limit } = this.asked;
    const isListed = cursor
      ? sql`(at, trace_id, span_id) < (${iso(cursor.at)}::timestamptz, ${cursor.traceId}::uuid, ${sql.param(cursor.spanId, spans.spanId)}::bigint)`
      : sql`true`;
    const [row] = await rowsByIndex<Omit<Step, 'newest'> & { newest: string | null }>(
      this.db,
      sql`with seen as materialized (
          select ${CALL_AT} as at, trace_id, span_id, role, ${isMatch} as is_match from ${spans}
          where ${eq(spans.day, day)} and ${index} limit ${sql.raw(maxRows ? String(maxRows + 1) : 'all')})
        select count(*)::int as seen, count(*) filter (where is_match)::int as matches,
          (select json_agg(json_build_array(round(${epochMs(sql`at`)}), trace_id, span_id::text, role, ${day}::float8))::text
            from (select * from seen where is_match and ${isListed}
              order by at desc, trace_id desc, span_id desc limit ${sql.raw(String(limit))}) as newest) as newest
        from seen`,
    );
    return { ...row!, newest: JSON.parse(row!.newest ?? '[]') as Found[] };
  }

  #take({ matches, newest }: Step): void {
    this.count = Math.min(this.asked.countUpTo, this.count + matches);
    this.found = this.found.concat(newest).toSorted(newestFirst).slice(0, this.asked.limit);
  }
}

/** `named` are the series of the filter's tool. `indexed` are those that a match can have, if the filter suits their index. */
type SeriesIds = Record<'named' | 'indexed', number[] | undefined>;

async function readSeriesIds(db: Db, { serverIds, filter }: CallSearch): Promise<SeriesIds> {
  const named = await readNamedSeries(db, serverIds, filter);
  if (named || (filter.minMs ?? filter.maxMs) === undefined) return { named, indexed: named };
  return {
    named,
    indexed: idsOf(
      await db.select({ id: series.id }).from(series).where(isAmong(series.serverId, serverIds)),
    ),
  };
}

async function readRows(db: Db, found: readonly Found[]): Promise<StoredSpan[]> {
  if (found.length === 0) return [];
  const keys = found.map(([, traceId, spanId, role, day]) => ({
    traceId: spans.traceId.mapFromDriverValue(traceId) as string,
    spanId: spans.spanId.mapFromDriverValue(spanId) as string,
    role,
    day,
  }));
  const days = [...new Set(keys.map(({ day }) => day))];
  const rows = await byIndex(db, (tx) =>
    tx
      .select()
      .from(spans)
      .where(and(inArray(spans.day, days), hasKeyIn(spans, SPAN_KEY, keys))),
  );
  const byKey = new Map(rows.map((row) => [keyOf(row), row]));
  return keys.flatMap(({ traceId, spanId, role }) => byKey.get(rowKey(traceId, spanId, role)) ?? []);
}

export async function findCalls(db: Db, asked: CallSearch): Promise<{ rows: StoredSpan[]; count: number }> {
  const seriesIds = await readSeriesIds(db, asked);
  if (seriesIds.indexed?.length === 0 || asked.serverIds.length === 0) return { rows: [], count: 0 };
  const search = new Search(db, asked, seriesIds);
  const days = (await readPartitions(db, { table: spans })).filter((day) => day >= firstDayOf(asked.range));
  for (const day of days.toReversed()) if (!search.isOverBy(day + DAY + HOUR)) await search.searchDay(day);
  return { rows: await readRows(db, search.found), count: search.count };
}
