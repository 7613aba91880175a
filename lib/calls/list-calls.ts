import { and, desc, eq, gte, lt, type SQL, sql } from 'drizzle-orm';
import type { Outcome } from '../../shim/src/conventions';
import { isAmong } from '../db/bulk';
import type { Db } from '../db/database';
import { KEEP } from '../db/retention';
import { series, servers, type SpanRow, spans } from '../db/schema';
import { type Frame, frameOf } from '../fleet/frame';
import { LIMITS } from '../limits';
import { widen } from '../rollups/grains';
import { iso, type Range, SECOND } from '../time';
import { type CallFilter, callsWhere, type Trait } from './filter';

const DEFAULT_LIMIT = 50;

export interface CallSummary extends Record<Trait, string | null> {
  /** Its trace id and the id of one of its spans. */
  id: string;
  server: string;
  environment: string;
  /** Or the method, if it is no tool call. */
  tool: string;
  outcome: Outcome;
  endedAt: string;
  durationMs: number;
  error: string | null;
}

export interface CallList extends Frame {
  /** Newest first. */
  calls: CallSummary[];
  /** How many match, counted up to 10,000. */
  count: number;
  /** The cursor of the next page. */
  next: string | null;
  /** Calls from before this have expired, though the figures still count them. */
  keptFrom: string;
}

export interface Cursor {
  at: number;
  traceId: string;
  spanId: string;
}

export interface Marked {
  row: SpanRow;
  server: string;
  environment: string;
  tool: string;
}

export function summaryOf({ row, ...names }: Marked): CallSummary {
  const { traceId, spanId, version, client, transport, instance, error } = row;
  return {
    id: `${traceId}-${spanId}`,
    ...names,
    outcome: row.callOutcome ?? row.outcome,
    endedAt: iso(row.callAt ?? row.endedAt),
    durationMs: row.callMs ?? row.durationMs,
    version,
    client,
    transport,
    // A caller's span names the caller's process.
    instance: row.role === 'client' ? null : instance,
    error,
  };
}

const NEWEST_FIRST = [desc(spans.callAt), desc(spans.traceId), desc(spans.spanId)];

/** The index gives one server's calls in order. Those of several are sorted, so `where` must leave few. */
export function newestCalls(
  db: Db,
  serverIds: readonly number[],
  where: SQL,
  limit: number,
): Promise<Marked[]> {
  const own = db
    .select()
    .from(spans)
    .where(
      and(
        serverIds.length === 1 ? eq(spans.serverId, serverIds[0]!) : isAmong(spans.serverId, serverIds),
        where,
      ),
    )
    .orderBy(...NEWEST_FIRST)
    .limit(limit)
    .as('own');
  return db
    .select({
      row: own._.selectedFields,
      server: servers.name,
      environment: servers.environment,
      tool: series.name,
    })
    .from(own)
    .innerJoin(servers, eq(servers.id, own.serverId))
    .innerJoin(series, eq(series.id, own.seriesId))
    .orderBy(desc(own.callAt), desc(own.traceId), desc(own.spanId));
}

/** Looks back in growing steps, so that a page of a busy fleet reads seconds of calls. Citus cannot run a lateral join with a limit. */
async function newestOfFleet(
  db: Db,
  serverIds: readonly number[],
  where: SQL,
  { from, to }: Range,
  limit: number,
): Promise<Marked[]> {
  const found: Marked[] = [];
  for (let step = SECOND, until = to; found.length < limit && until > from; until -= step, step *= 4) {
    const during = and(where, gte(spans.callAt, Math.max(from, until - step)), lt(spans.callAt, until))!;
    found.push(...(await newestCalls(db, serverIds, during, limit - found.length)));
  }
  return found;
}

export async function listCalls(
  db: Db,
  of: readonly { id: number }[],
  query: CallFilter & { range: Range; isFixed?: true; cursor?: Cursor; limit?: number },
  now: number,
): Promise<CallList> {
  const { cursor, limit = DEFAULT_LIMIT } = query;
  // "The last hour" holds the same calls as the figures of the last hour.
  const range = query.isFixed ? query.range : widen(query.range, now);
  const serverIds = of.map(({ id }) => id);
  // A trace is looked for whenever it was.
  const matches = callsWhere(query.trace ? { from: 0, to: now + 1 } : range, query);
  const older =
    cursor &&
    sql`${spans.callAt} <= ${iso(cursor.at)}::timestamptz and (${spans.callAt}, ${spans.traceId}, ${spans.spanId})
      < (${iso(cursor.at)}::timestamptz, ${cursor.traceId}::uuid, ${sql.param(cursor.spanId, spans.spanId)}::bigint)`;
  const where = and(matches, older)!;
  const rest = { from: range.from, to: Math.min(range.to, (cursor?.at ?? Infinity) + 1) };
  const found = await (serverIds.length === 1 || query.trace
    ? newestCalls(db, serverIds, where, limit + 1)
    : newestOfFleet(db, serverIds, where, rest, limit + 1));
  const some = db
    .select({ one: sql`1` })
    .from(spans)
    .where(and(isAmong(spans.serverId, serverIds), matches))
    .limit(LIMITS.callsCounted);
  const calls = found.slice(0, limit).map(summaryOf);
  const last = calls.at(-1);
  return {
    ...frameOf(range, now),
    calls,
    count: await db.$count(some.as('some')),
    next: last && found.length > limit ? `${Date.parse(last.endedAt)}-${last.id}` : null,
    keptFrom: iso(now - KEEP.spans),
  };
}
