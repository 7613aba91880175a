import { and, desc, eq, type SQL, sql } from 'drizzle-orm';
import type { z } from 'zod';
import { frame, frameOf } from '../../model/frame';
import { LIMITS } from '../../model/limits';
import { each, maybeText, named, number, object, outcome, text, time, where } from '../../model/shapes';
import { iso, type Range, SECOND } from '../../model/time';
import { type CallFilter, callsWhere, endedIn, TRAITS } from '../../store/calls/filter';
import { totalOf } from '../../store/calls/pauses';
import { readTraits } from '../../store/calls/traits';
import { isAmong } from '../../store/db/bulk';
import type { Db } from '../../store/db/database';
import { KEEP } from '../../store/db/retention';
import { CALL_AT, series, servers, type SpanRow, spans, type StoredSpan } from '../../store/db/schema';
import { widen } from '../../store/rollups/grains';

const DEFAULT_LIMIT = 50;

export const callSummarySchema = named(
  'CallSummary',
  object({
    id: text.describe("The call's trace id and the id of one of its spans."),
    ...where,
    tool: text.describe('Or the method, if it is no tool call.'),
    outcome,
    ...each(time, 'startedAt', 'endedAt'),
    durationMs: number.describe("The server's own time, without waits for the caller or freezes."),
    ...each(maybeText, ...TRAITS, 'error'),
  }),
);
export type CallSummary = z.infer<typeof callSummarySchema>;

export const callListSchema = named(
  'Calls',
  object({
    ...frame,
    calls: callSummarySchema.array(),
    count: number.describe('How many match, counted up to 10,000.'),
    next: maybeText.describe('The `cursor` of the next page.'),
    keptFrom: time.describe('Calls from before this have expired, though the figures still count them.'),
  }),
);
export type CallList = z.infer<typeof callListSchema>;

export interface Cursor {
  at: number;
  traceId: string;
  spanId: string;
}

interface NamedCallRow {
  row: StoredSpan;
  server: string;
  environment: string;
  tool: string;
}

function summaryOf(row: SpanRow, names: Omit<NamedCallRow, 'row'>): CallSummary {
  const { traceId, spanId, version, client, transport, instance, error } = row;
  const durationMs = row.callMs ?? row.durationMs;
  // Two sides' clocks can differ, so if another row gave the end, the start is counted back from that.
  const start =
    row.callAt === null
      ? row.endedAt - Math.max(durationMs, row.durationMs)
      : row.callAt - durationMs - totalOf(row.details);
  return {
    id: `${traceId}-${spanId}`,
    ...names,
    outcome: row.callOutcome ?? row.outcome,
    startedAt: iso(Math.max(0, Math.round(start))),
    endedAt: iso(row.callAt ?? row.endedAt),
    durationMs,
    version,
    client,
    transport,
    // On a caller's span, the instance is the caller's own process and not the server's.
    instance: row.role === 'client' ? null : instance,
    error,
  };
}

export async function summarise(db: Db, calls: readonly NamedCallRow[]): Promise<CallSummary[]> {
  const whole = await readTraits(
    db,
    calls.map(({ row }) => row),
  );
  return calls.map(({ row, ...names }) => summaryOf(whole(row), names));
}

const NEWEST_FIRST = [desc(CALL_AT), desc(spans.traceId), desc(spans.spanId)];

/** The index gives one server's calls in order. Those of several are sorted, so `where` must leave few. */
export function newestCalls(
  db: Db,
  serverIds: readonly number[],
  where: SQL,
  limit: number,
): Promise<NamedCallRow[]> {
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
    .orderBy(sql`coalesce(${own.callAt}, ${own.endedAt}) desc`, desc(own.traceId), desc(own.spanId));
}

/** Looks back in growing steps, so that a page of a busy fleet reads seconds of calls. Citus cannot run a lateral join with a limit. */
async function newestOfFleet(
  db: Db,
  serverIds: readonly number[],
  where: SQL,
  { from, to }: Range,
  limit: number,
): Promise<NamedCallRow[]> {
  const found: NamedCallRow[] = [];
  for (let step = SECOND, until = to; found.length < limit && until > from; until -= step, step *= 4) {
    const during = and(where, endedIn({ from: Math.max(from, until - step), to: until }))!;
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
  // A search for a trace ignores the range.
  const matches = callsWhere(query.trace ? { from: 0, to: now + 1 } : range, query);
  const older =
    cursor &&
    sql`${CALL_AT} <= ${iso(cursor.at)}::timestamptz and (${CALL_AT}, ${spans.traceId}, ${spans.spanId})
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
  const calls = await summarise(db, found.slice(0, limit));
  const last = calls.at(-1);
  return {
    ...frameOf(range, now),
    calls,
    count: await db.$count(some.as('some')),
    next: last && found.length > limit ? `${Date.parse(last.endedAt)}-${last.id}` : null,
    keptFrom: iso(now - KEEP.spans),
  };
}
