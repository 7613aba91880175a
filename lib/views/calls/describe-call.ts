import { and, eq, inArray, sql } from 'drizzle-orm';
import { z } from 'zod';
import { RequestError } from '../../model/errors';
import { LIMITS } from '../../model/limits';
import {
  each,
  flag,
  maybeNumber,
  maybeText,
  named,
  number,
  object,
  outcome,
  text,
  time,
} from '../../model/shapes';
import { DAY, iso } from '../../model/time';
import { readPartners } from '../../store/calls/partners';
import { isPaused } from '../../store/calls/pauses';
import { chainsOf, rowKey } from '../../store/calls/chains';
import { byIndex } from '../../store/db/by-index';
import { epochMs } from '../../store/db/conditions';
import type { Db } from '../../store/db/database';
import { readCallsKeptMs } from '../../store/db/retention';
import {
  type Pauses,
  type SpanDetails,
  spanDetailsSchema,
  type SpanRow,
  spans,
  type StoredSpan,
} from '../../store/db/span-schema';
import { callSummarySchema, summarise } from './list-calls';

const MAX_TRACE_CALLS = 100;

const pauses = {
  callerWaitMs: number.describe("How long it waited for the caller's input."),
  frozenMs: number.describe('How long its process stood still, as on a sleeping laptop.'),
};

const sideSchema = object({
  side: z
    .enum(['caller', 'proxy', 'server', 'handler'])
    .describe('`handler` is the work that went on after the call was cut off.'),
  outcome,
  startedAt: time,
  durationMs: number.describe('From its start to its end, with any pauses.'),
  ...pauses,
  limitMs: maybeNumber,
  ...each(maybeText, 'instance', 'error'),
});
export type Side = z.infer<typeof sideSchema>;

export const callDetailSchema = named(
  'Call',
  callSummarySchema.extend({
    now: time,
    traceId: text,
    traceUrl: maybeText.describe('The trace in your own tracing system.'),
    toolCall: flag,
    inferred: flag.describe('Whether its timeout was inferred from when the caller left.'),
    ...pauses,
    firstProgressMs: maybeNumber,
    details: spanDetailsSchema,
    sides: sideSchema.array().describe("Each party's own account of the call, from the caller inwards."),
    trace: callSummarySchema.array().describe('The nearest 100 tool calls of its trace, by their start.'),
    traceCalls: number.describe('How many the trace has, counted up to 10,000.'),
  }),
);
export type CallDetail = z.infer<typeof callDetailSchema>;

const pausesOf = (row: SpanRow | undefined): Required<Pauses> => ({
  callerWaitMs: row?.details?.callerWaitMs ?? 0,
  frozenMs: row?.details?.frozenMs ?? 0,
});

function sideOf(row: SpanRow): Side {
  const { role, layer, outcome, endedAt, durationMs, limitMs, instance, error } = row;
  const side =
    role === 'client' ? 'caller' : role === 'follow_up' ? 'handler' : layer === 'proxy' ? 'proxy' : 'server';
  return {
    side,
    outcome,
    startedAt: iso(Math.max(0, Math.round(endedAt - durationMs))),
    durationMs,
    ...pausesOf(row),
    limitMs,
    instance,
    error,
  };
}

/** The other calls of a trace that are nearest to one in time. Of a vast trace, only a part is looked at. */
async function readTrace(db: Db, own: SpanRow): Promise<{ nearest: StoredSpan[]; traceCalls: number }> {
  const rows = await byIndex(db, (tx) => {
    const isOther = sql`(${spans.spanId}, ${spans.role}) <> (${sql.param(own.spanId, spans.spanId)}::bigint, ${own.role}::text::span_role)`;
    const others = tx
      .select()
      .from(spans)
      // `is true` keeps Postgres from the indexes of calls, which are not by trace.
      .where(
        and(
          eq(spans.traceId, own.traceId),
          sql`(${spans.callOutcome} is not null) is true`,
          inArray(spans.toolCall, [true, own.toolCall]),
          isOther,
        ),
      )
      .limit(LIMITS.callsCounted - 1)
      .as('others');
    return tx
      .select({ row: others._.selectedFields, count: sql<number>`(count(*) over ())::int` })
      .from(others)
      .orderBy(sql`abs(${epochMs(others.endedAt)} - ${own.endedAt}::float8)`)
      .limit(MAX_TRACE_CALLS - 1);
  });
  return { nearest: rows.map(({ row }) => row), traceCalls: 1 + (rows[0]?.count ?? 0) };
}

export async function describeCall(
  db: Db,
  id: string,
  traceLink: string | undefined,
  now: number,
): Promise<CallDetail> {
  const [, traceId, spanId] = /^([\da-f]{32})-([\da-f]{16})$/.exec(id.trim().toLowerCase()) ?? [];
  const asked =
    traceId && spanId
      ? await byIndex(db, (tx) =>
          tx
            .select()
            .from(spans)
            .where(and(eq(spans.traceId, traceId), eq(spans.spanId, spanId))),
        )
      : [];
  const rows = await byIndex(db, (tx) => readPartners(tx, asked));
  const chain = chainsOf(rows).find((links) => links.some((row) => row.spanId === spanId)) ?? [];
  const own = chain.find((row) => row.callOutcome !== null);
  if (!own) {
    const days = (await readCallsKeptMs(db)) / DAY;
    throw new RequestError(404, `there is no call with this id: calls are kept for ${days} days`);
  }
  const [summary] = await summarise(db, [own]);
  if (!summary) throw new RequestError(503, "this call's server is being merged into another");
  const { nearest, traceCalls } = await readTrace(db, own);
  const trace = [summary, ...(await summarise(db, nearest))];
  const followUps = chain.flatMap((row) => rows.get(rowKey(row.traceId, row.spanId, 'follow_up')) ?? []);
  return {
    ...summary,
    error: chain.findLast((row) => row.error !== null)?.error ?? null,
    now: iso(now),
    traceId: own.traceId,
    traceUrl: traceLink?.replace(/\{traceId\}/gi, own.traceId).replace(/\{spanId\}/gi, own.spanId) ?? null,
    toolCall: own.toolCall,
    inferred: own.callOutcome === 'client_timeout' && chain.every((row) => row.outcome !== 'client_timeout'),
    ...pausesOf(chain.findLast(isPaused)),
    firstProgressMs: own.firstProgressMs,
    details: Object.assign({}, ...chain.map((row) => row.details)) as SpanDetails,
    sides: [...chain, ...followUps].map(sideOf),
    traceCalls,
    trace: trace.toSorted((a, b) => Date.parse(a.startedAt) - Date.parse(b.startedAt)),
  };
}
