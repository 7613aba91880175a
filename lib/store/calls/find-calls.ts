/**
 * Finds the newest calls that pass a filter, and counts them, in statements that each look at a bounded number of rows.
 * In each day, a rare tool, duration or trait is found through its own index. A common one is soon met by going back in time.
 */
import { and, eq, gte, inArray, lte, type SQL, sql } from 'drizzle-orm';
import type { PgColumn } from 'drizzle-orm/pg-core';
import { idsOf } from '../../model/collections';
import { DAY, HOUR, iso, MINUTE, type Range } from '../../model/time';
import { hasKeyIn, isAmong, isInSet } from '../db/bulk';
import { byIndex, rowsByIndex } from '../db/by-index';
import { epochMs } from '../db/conditions';
import type { Db } from '../db/database';
import { readPartitions } from '../db/partitions';
import { series } from '../db/schema';
import {
  CALL_AT,
  CALL_MS,
  durationClassOf,
  SPAN_KEY,
  spans,
  spanTraits,
  type StoredSpan,
} from '../db/span-schema';
import { keyOf, rowKey } from './chains';
import { type CallFilter, callsWhere, endedIn, firstDayOf, readNamedSeries, readTraitIds } from './filter';

const ROWS_PER_STEP = 10_000;
const MAX_GROWTH = 16;
/** An index with too many rows for one step is still quicker than going back in time, if this share of them match. */
const LEAST_MATCHING = 1 / 20;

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

/** A condition that every match meets, and that suits one index. It can be confined to some of that index's keys. */
interface Index {
  keys: number;
  between: (from: number, to: number) => SQL;
}

const indexOn = (column: PgColumn, keys: readonly (string | number)[], more?: SQL): Index => ({
  keys: keys.length,
  between: (from, to) => and(isAmong(column, keys.slice(from, to)), more)!,
});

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
    let best: { index: Index; matches: number } | undefined;
    for (const index of day - HOUR < range.to ? this.#indexesFor(traits) : []) {
      // Once only a page of calls is wanted, going back in time soon finds those of all but a very rare kind.
      const maxRows = Math.ceil(this.#maxRows / (this.#isCounted ? 10 : 1));
      const step = await this.#step(day, index.between(0, index.keys), isMatch, maxRows);
      if (step.seen <= maxRows) return this.#take(step);
      this.#noteAtLeast(step.matches);
      if (step.matches > (best?.matches ?? LEAST_MATCHING * step.seen))
        best = { index, matches: step.matches };
    }
    const steps = best && (await this.#goThrough(day, best.index, isMatch));
    if (steps) for (const step of steps) this.#take(step);
    else await this.#goBack(day, until, isMatch);
  }

  #noteAtLeast(matches: number): void {
    if (this.count + matches >= this.asked.countUpTo) this.count = this.asked.countUpTo;
  }

  /** Reads an index a few keys at a time. It gives up once the count is full, or if one key has too many rows. */
  async #goThrough(day: number, index: Index, isMatch: SQL): Promise<Step[] | undefined> {
    const steps: Step[] = [];
    for (let at = 0, matches = 0, width = Math.ceil(index.keys / MAX_GROWTH); at < index.keys;) {
      if (this.#isCounted) return undefined;
      const step = await this.#step(day, index.between(at, at + width), isMatch, this.#maxRows);
      this.#noteAtLeast(matches + step.matches);
      const isWhole = step.seen <= this.#maxRows;
      if (!isWhole && width === 1) return undefined;
      if (isWhole) {
        steps.push(step);
        at += width;
        matches += step.matches;
      }
      width = Math.max(1, Math.floor(width * this.#growthAfter(step, isWhole)));
    }
    return steps;
  }

  #growthAfter({ seen }: Step, isWhole: boolean): number {
    return isWhole ? Math.min(MAX_GROWTH, (0.8 * this.#maxRows) / seen) : 1 / 4;
  }

  #indexesFor(traits: readonly string[] | undefined): Index[] {
    const { trace, minMs, maxMs } = this.asked.filter;
    const classOf = (ms: number): SQL => durationClassOf(sql`${ms}::float8`);
    const ofDuration = and(
      minMs === undefined ? undefined : gte(durationClassOf(CALL_MS), classOf(minMs)),
      maxMs === undefined ? undefined : lte(durationClassOf(CALL_MS), classOf(maxMs)),
    );
    return [
      trace === undefined ? undefined : { keys: 1, between: (): SQL => eq(spans.traceId, trace) },
      this.seriesIds.indexed && indexOn(spans.seriesId, this.seriesIds.indexed, ofDuration),
      traits && indexOn(spans.traitsId, traits),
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
      const factor = this.#growthAfter(step, isWhole);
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
