/** One row of each call is marked with the call's result, so that calls can be listed without their other rows. */
import { keysWith } from '../../model/collections';
import { MERGE, updateRows } from '../db/bulk';
import type { Db } from '../db/database';
import { SPAN_KEY, type SpanRow, spans } from '../db/schema';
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

export const updateMarks = (tx: Db, changed: readonly SpanRow[]): Promise<void> =>
  updateRows(
    tx,
    spans,
    changed,
    SPAN_KEY,
    keysWith(MERGE.replace, 'callOutcome', 'callAt', 'callMs', 'traitsId'),
  );
