/** Finds the stored rows that share a call with others. */
import { and, getTableColumns, gte, type SQL, sql } from 'drizzle-orm';
import type { PgColumn } from 'drizzle-orm/pg-core';
import { mapValues } from '../../model/collections';
import { DAY, floorTo, HOUR } from '../../model/time';
import { unnest } from '../db/bulk';
import type { Db } from '../db/database';
import { type SpanRow, spans, type StoredSpan } from '../db/span-schema';
import { canContinue, keyOf } from './chains';
import { readTraits } from './traits';

// If known traces hold more stored rows than this for each new one, following ids is cheaper.
const MAX_SCANNED_PER_ROW = 2;

type Link = { traceId: string; id: string };

// There is no upper bound. With one, Postgres takes a new partition for almost empty, and compares every row with every link.
function since(rows: readonly StoredSpan[]): SQL {
  const earliest = rows.reduce((start, row) => Math.min(start, row.endedAt - row.durationMs), Infinity);
  return gte(spans.day, floorTo(Math.max(0, earliest - HOUR), DAY));
}

/** Drops the rows whose trace is new, as most are. One sorted pass over the index costs a fraction of following each id. */
export async function inKnownTraces(db: Db, rows: readonly StoredSpan[]): Promise<readonly StoredSpan[]> {
  const traces = `{${rows.map(({ traceId }) => traceId).join()}}`;
  // The subqueries keep the planner from reading each id, and each partition from sorting them again.
  const sorted = sql`array(select unnest((select ${traces}::text)::uuid[]) order by 1)`;
  const limit = MAX_SCANNED_PER_ROW * rows.length;
  const found = await db
    .select({ traceId: spans.traceId })
    .from(spans)
    .where(and(sql`${spans.traceId} = any(${sorted})`, since(rows)))
    .limit(limit);
  const known = new Set(found.map(({ traceId }) => traceId));
  return found.length < limit ? rows.filter(({ traceId }) => known.has(traceId)) : rows;
}

function find(db: Db, column: PgColumn, recent: SQL, links: Link[]): Promise<StoredSpan[]> | StoredSpan[] {
  if (links.length === 0) return [];
  const pairs = unnest<Link>({ traceId: spans.traceId, id: column }, links);
  return db
    .selectDistinct(getTableColumns(spans))
    .from(spans)
    .innerJoin(
      sql`${pairs} as link(link_trace, link_id)`,
      sql`(${spans.traceId}, ${column}) = (link_trace, link_id)`,
    )
    .where(recent);
}

/** Follows span ids rather than reading whole traces, since one trace can be vast. */
export async function readPartners(db: Db, rows: readonly StoredSpan[]): Promise<Map<string, SpanRow>> {
  if (rows.length === 0) return new Map();
  const recent = since(rows);
  const partners = new Map<string, StoredSpan>();
  for (let frontier = rows; frontier.length > 0;) {
    const [ids, callers]: [Link[], Link[]] = [[], []];
    for (const row of frontier) {
      const { traceId, spanId, parentId } = row;
      ids.push({ traceId, id: spanId });
      if (parentId && row.toolCall) ids.push({ traceId, id: parentId });
      if (canContinue(row)) callers.push({ traceId, id: spanId });
    }
    const found = (await find(db, spans.spanId, recent, ids)).concat(
      await find(db, spans.parentId, recent, callers),
    );
    frontier = found.filter((row) => !partners.has(keyOf(row)) && partners.set(keyOf(row), row));
  }
  return mapValues(partners, await readTraits(db, [...partners.values()]));
}
