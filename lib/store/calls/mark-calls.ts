/** One row of each call is marked with the call's result, so that calls can be listed without their other rows. */
import { sql } from 'drizzle-orm';
import { unnest } from '../db/bulk';
import type { Db } from '../db/database';
import { type SpanRow, spans } from '../db/schema';
import type { ResolvedCall } from './resolve';

const MARKS = ['callOutcome', 'callAt', 'callMs', 'client'] as const;
const marksOf = (row: SpanRow): string => JSON.stringify(MARKS.map((key) => row[key]));

/** Marks the rows in place, and returns those of `stored` whose marks have changed. */
export function mark(stored: readonly SpanRow[], calls: readonly ResolvedCall[]): SpanRow[] {
  const before = stored.map(marksOf);
  for (const row of stored) row.callOutcome = row.callAt = row.callMs = null;
  for (const { row, caller, outcome, endedAt, durationMs } of calls) {
    // A stateless server is not told who calls.
    row.client ??= caller?.client || null;
    row.callOutcome = outcome;
    row.callAt = endedAt === row.endedAt ? null : endedAt;
    row.callMs = durationMs === row.durationMs ? null : durationMs;
  }
  return stored.filter((row, at) => marksOf(row) !== before[at]);
}

export async function updateMarks(tx: Db, changed: readonly SpanRow[]): Promise<void> {
  if (changed.length === 0) return;
  const { traceId, spanId, role, day, callOutcome, callAt, callMs, traitsId } = spans;
  await tx.execute(sql`
    update ${spans} set call_outcome = mark.outcome, call_at = mark.at, call_ms = mark.ms, traits_id = mark.traits_id
    from ${unnest<SpanRow>({ traceId, spanId, role, day, callOutcome, callAt, callMs, traitsId }, changed)}
      as mark(trace_id, span_id, role, day, outcome, at, ms, traits_id)
    where (spans.trace_id, spans.span_id, spans.role, spans.day) = (mark.trace_id, mark.span_id, mark.role, mark.day)`);
}
