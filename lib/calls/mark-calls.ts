/** One of each call's rows holds what the call came to, so that calls can be listed and counted without their partners. */
import { sql } from 'drizzle-orm';
import { unnest } from '../db/bulk';
import type { Db } from '../db/database';
import { type SpanRow, spans } from '../db/schema';
import type { Call } from './resolve';

export const UNMARKED = { callOutcome: null, callAt: null, callMs: null } as const;

/** The rows, by key, with their marks. */
export function marked(rows: ReadonlyMap<string, SpanRow>, calls: Iterable<Call>): Map<string, SpanRow> {
  const callOf = new Map(Array.from(calls, (call) => [call.row, call]));
  return new Map(
    Array.from(rows, ([key, row]): [string, SpanRow] => {
      const call = callOf.get(key);
      if (!call) return [key, { ...row, ...UNMARKED }];
      // A stateless server is not told who calls.
      const client = row.client ?? (call.caller?.client || null);
      return [
        key,
        { ...row, client, callOutcome: call.outcome, callAt: call.endedAt, callMs: call.durationMs },
      ];
    }),
  );
}

const MARKS = ['callOutcome', 'callAt', 'callMs', 'client'] as const;

export async function updateMarks(
  tx: Db,
  stored: ReadonlyMap<string, SpanRow>,
  wanted: ReadonlyMap<string, SpanRow>,
): Promise<void> {
  const changed = [...stored].flatMap(([key, row]) => {
    const next = wanted.get(key) ?? row;
    return MARKS.some((mark) => next[mark] !== row[mark]) ? next : [];
  });
  if (changed.length === 0) return;
  const { traceId, spanId, role, day, callOutcome, callAt, callMs, client } = spans;
  await tx.execute(sql`
    update ${spans} set call_outcome = mark.outcome, call_at = mark.at, call_ms = mark.ms, client = mark.client
    from ${unnest<SpanRow>({ traceId, spanId, role, day, callOutcome, callAt, callMs, client }, changed)}
      as mark(trace_id, span_id, role, day, outcome, at, ms, client)
    where (spans.trace_id, spans.span_id, spans.role, spans.day) = (mark.trace_id, mark.span_id, mark.role, mark.day)`);
}
