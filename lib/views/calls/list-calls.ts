import { eq } from 'drizzle-orm';
import type { z } from 'zod';
import { idsOf } from '../../model/collections';
import { frame, frameOf } from '../../model/frame';
import { LIMITS } from '../../model/limits';
import { each, maybeText, named, number, object, outcome, text, time, where } from '../../model/shapes';
import { ceilTo, iso, MINUTE, type Range } from '../../model/time';
import { type CallFilter, TRAITS } from '../../store/calls/filter';
import { type Cursor, findCalls } from '../../store/calls/find-calls';
import { totalOf } from '../../store/calls/pauses';
import { readTraits } from '../../store/calls/traits';
import { isAmong } from '../../store/db/bulk';
import type { Db } from '../../store/db/database';
import { readCallsKeptMs } from '../../store/db/retention';
import { series, servers } from '../../store/db/schema';
import type { SpanRow, StoredSpan } from '../../store/db/span-schema';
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

function summaryOf(row: SpanRow, names: Pick<CallSummary, 'server' | 'environment' | 'tool'>): CallSummary {
  const { traceId, spanId, version, client, transport, instance, pod, namespace, region, error } = row;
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
    pod,
    namespace,
    region,
    error,
  };
}

/** A row whose server is being merged into another is left out. */
export async function summarise(db: Db, rows: readonly StoredSpan[]): Promise<CallSummary[]> {
  if (rows.length === 0) return [];
  const whole = await readTraits(db, rows);
  const named = await db
    .select({ id: series.id, server: servers.name, environment: servers.environment, tool: series.name })
    .from(series)
    .innerJoin(servers, eq(servers.id, series.serverId))
    .where(isAmong(series.id, [...new Set(rows.map(({ seriesId }) => seriesId ?? 0))]));
  const namesOf = new Map(named.map(({ id, ...names }) => [id, names]));
  return rows.flatMap((row) => {
    const names = namesOf.get(row.seriesId ?? 0);
    return names ? summaryOf(whole(row), names) : [];
  });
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
  const { rows, count } = await findCalls(db, {
    serverIds: idsOf(of),
    // A search for a trace ignores the range.
    range: query.trace ? { from: 0, to: now + 1 } : range,
    filter: query,
    cursor,
    limit: limit + 1,
    countUpTo: LIMITS.callsCounted,
  });
  const calls = await summarise(db, rows.slice(0, limit));
  const last = calls.at(-1);
  return {
    ...frameOf(range, now),
    calls,
    count,
    next: last && rows.length > limit ? `${Date.parse(last.endedAt)}-${last.id}` : null,
    // It moves only with the range, so that a list that stays the same is not sent again.
    keptFrom: iso(ceilTo(now - (await readCallsKeptMs(db)), MINUTE)),
  };
}
