import { getTableColumns, gte, type SQL, sql } from 'drizzle-orm';
import type { PgColumn } from 'drizzle-orm/pg-core';
import { unnest } from '../db/bulk';
import { copyInto } from '../db/copy';
import type { Db } from '../db/database';
import { lock } from '../db/locks';
import { type SpanRow, spans } from '../db/schema';
import { DAY, floorTo, HOUR } from '../time';
import { mark, updateMarks } from './mark-calls';
import { type Call, canContinue, resolveAlone, resolveCalls, rowKey } from './resolve';

/** A call to add to the rollups, or to take back out. */
export interface Change {
  call: Call;
  sign: 1 | -1;
}

const textOf = (call: Call): string => JSON.stringify({ ...call, row: undefined });

/** New minus old. */
export function difference(was: Call | undefined, is: Call | undefined): Change[] {
  if (was && is && textOf(was) === textOf(is)) return [];
  return [
    ...(was ? [{ call: was, sign: -1 as const }] : []),
    ...(is ? [{ call: is, sign: 1 as const }] : []),
  ];
}

type Link = { traceId: string; id: string };

const keyOf = (row: SpanRow): string => rowKey(row.traceId, row.spanId, row.role);

function find(tx: Db, column: PgColumn, recent: SQL, links: Link[]): Promise<SpanRow[]> | SpanRow[] {
  if (links.length === 0) return [];
  const pairs = unnest<Link>({ traceId: spans.traceId, id: column }, links);
  return tx
    .selectDistinct(getTableColumns(spans))
    .from(spans)
    .innerJoin(
      sql`${pairs} as link(link_trace, link_id)`,
      sql`(${spans.traceId}, ${column}) = (link_trace, link_id)`,
    )
    .where(recent);
}

/** The stored rows that share a call with the new ones. It follows ids, since one trace can be vast. */
export async function readPartners(tx: Db, rows: readonly SpanRow[]): Promise<Map<string, SpanRow>> {
  const earliest = rows.reduce((start, row) => Math.min(start, row.endedAt - row.durationMs), Infinity);
  // With an upper bound too, Postgres takes a new partition for almost empty, and compares each of its rows with each link.
  const recent = gte(spans.day, floorTo(Math.max(0, earliest - HOUR), DAY));

  const partners = new Map<string, SpanRow>();
  for (let frontier = rows; frontier.length > 0;) {
    const [ids, callers]: [Link[], Link[]] = [[], []];
    for (const row of frontier) {
      const { traceId, spanId, parentId } = row;
      ids.push({ traceId, id: spanId });
      if (parentId && row.toolCall) ids.push({ traceId, id: parentId });
      if (canContinue(row)) callers.push({ traceId, id: spanId });
    }
    const found = (await find(tx, spans.spanId, recent, ids)).concat(
      await find(tx, spans.parentId, recent, callers),
    );
    frontier = found.filter((row) => !partners.has(keyOf(row)) && partners.set(keyOf(row), row));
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
  const stored = [...before.values()];
  // Most rows are the only ones of their trace, and so need no keys and no chains.
  const isShared = new Map(stored.map(({ traceId }) => [traceId, true]));
  for (const { traceId } of rows) isShared.set(traceId, isShared.has(traceId));
  const after = new Map(before);
  const changes: Change[] = [];
  const fresh = rows.filter((row) => {
    if (isShared.get(row.traceId) || row.role === 'follow_up')
      return !after.has(keyOf(row)) && after.set(keyOf(row), row);
    return changes.push({ call: resolveAlone(row), sign: 1 });
  });
  if (fresh.length === 0) return { fresh, changes };

  const old = resolveCalls(before);
  const current = resolveCalls(after);
  for (const row of fresh) row.callOutcome = row.callAt = row.callMs = null;
  const remarked = mark(stored, changes.map(({ call }) => call).concat([...current.values()]));
  await copyInto(tx, spans, fresh);
  await updateMarks(tx, remarked);
  for (const key of new Set([...old.keys(), ...current.keys()]))
    changes.push(...difference(old.get(key), current.get(key)));
  return { fresh, changes };
}
