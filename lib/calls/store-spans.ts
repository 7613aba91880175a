import { and, gte, type SQL, sql } from 'drizzle-orm';
import type { PgColumn } from 'drizzle-orm/pg-core';
import { allOf, unnest } from '../db/bulk';
import type { Db } from '../db/database';
import { lock } from '../db/locks';
import { type SpanRow, spans } from '../db/schema';
import { DAY, floorTo, HOUR } from '../time';
import { marked, updateMarks } from './mark-calls';
import { type Call, canContinue, resolveCalls, rowKey } from './resolve';

/** A call to add to the rollups, or to take back out. */
export interface Change {
  call: Call;
  sign: 1 | -1;
}

/** New minus old. */
export function difference(was: Call | undefined, is: Call | undefined): Change[] {
  if (was && is && JSON.stringify(was) === JSON.stringify(is)) return [];
  return [
    ...(was ? [{ call: was, sign: -1 as const }] : []),
    ...(is ? [{ call: is, sign: 1 as const }] : []),
  ];
}

type Link = { traceId: string; id: string };

const keyOf = (row: SpanRow): string => rowKey(row.traceId, row.spanId, row.role);

/** Looks up links by one column, each at most once. */
function finder(tx: Db, column: PgColumn, recent: SQL): (links: Link[]) => Promise<SpanRow[]> {
  const asked = new Set<string>();
  return async (links) => {
    const fresh = links.filter(({ traceId, id }) => !asked.has(traceId + id) && asked.add(traceId + id));
    if (fresh.length === 0) return [];
    const pairs = unnest<Link>({ traceId: spans.traceId, id: column }, fresh);
    return tx
      .select()
      .from(spans)
      .where(and(recent, sql`(${spans.traceId}, ${column}) in (select * from ${pairs})`));
  };
}

/** The stored rows that share a call with the new ones. It follows ids, since one trace can be vast. */
export async function readPartners(tx: Db, rows: readonly SpanRow[]): Promise<Map<string, SpanRow>> {
  const earliest = rows.reduce((start, row) => Math.min(start, row.endedAt - row.durationMs), Infinity);
  const recent = gte(spans.day, floorTo(Math.max(0, earliest - HOUR), DAY));
  const byId = finder(tx, spans.spanId, recent);
  const byParent = finder(tx, spans.parentId, recent);

  const partners = new Map<string, SpanRow>();
  for (let frontier = rows; frontier.length > 0;) {
    const ids = frontier.flatMap(({ traceId, spanId, parentId, toolCall }) => [
      { traceId, id: spanId },
      ...(parentId && toolCall ? [{ traceId, id: parentId }] : []),
    ]);
    const callers = frontier.filter(canContinue).map(({ traceId, spanId }) => ({ traceId, id: spanId }));
    const found = [...(await byId(ids)), ...(await byParent(callers))];
    frontier = found.filter((row) => !partners.has(keyOf(row)));
    for (const row of found) partners.set(keyOf(row), row);
  }
  return partners;
}

/** Stores the rows that are new, and returns what they change: the calls as they are now, minus as they were. */
export async function storeSpans(
  tx: Db,
  rows: readonly SpanRow[],
): Promise<{ fresh: SpanRow[]; changes: Change[] }> {
  if (rows.length === 0) return { fresh: [], changes: [] };
  await lock(
    tx,
    'trace',
    rows.map((row) => Number.parseInt(row.traceId.slice(-4), 16)),
  );
  const before = await readPartners(tx, rows);
  const after = new Map(before);
  const fresh = rows.filter((row) => !after.has(keyOf(row)) && after.set(keyOf(row), row));
  if (fresh.length === 0) return { fresh, changes: [] };

  const old = resolveCalls(before);
  const current = resolveCalls(after);
  const wanted = marked(after, current.values());
  await tx.insert(spans).select(
    allOf(
      spans,
      fresh.map((row) => wanted.get(keyOf(row))!),
    ),
  );
  await updateMarks(tx, before, wanted);
  const keys = new Set([...old.keys(), ...current.keys()]);
  return { fresh, changes: [...keys].flatMap((key) => difference(old.get(key), current.get(key))) };
}
