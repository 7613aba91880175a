/** One row of each call is marked with the call's result, so that calls can be listed without their other rows. */
import { keysWith } from '../../model/collections';
import { MERGE, updateRows } from '../db/bulk';
import type { Db } from '../db/database';
import { SPAN_KEY, type SpanRow, spans } from '../db/span-schema';
import { blindSpotsOf } from './blind-spots';
import type { ResolvedCall } from './resolve';

const MARKS = ['callOutcome', 'callAt', 'callMs', 'callBlindSpots', 'client', 'error'] as const;
const marksOf = (row: SpanRow): string => JSON.stringify(MARKS.map((key) => row[key]));

export function unmark(row: SpanRow): void {
  row.callOutcome = row.callAt = row.callMs = row.callBlindSpots = null;
}

/** Marks the rows in place, and returns those of `stored` whose marks have changed. */
export function mark(stored: readonly SpanRow[], calls: readonly ResolvedCall[]): SpanRow[] {
  const before = stored.map(marksOf);
  stored.forEach(unmark);
  for (const { row, caller, outcome, endedAt, durationMs, blindSpots = 0, brokenResult } of calls) {
    // A stateless server is not told who calls.
    row.client ??= caller?.client || null;
    // Nor does a server know that its caller refused the result.
    row.error ??= brokenResult ?? null;
    row.callOutcome = outcome;
    row.callAt = endedAt === row.endedAt ? null : endedAt;
    row.callMs = durationMs === row.durationMs ? null : durationMs;
    row.callBlindSpots = blindSpots === blindSpotsOf(row) ? null : blindSpots;
  }
  return stored.filter((row, at) => marksOf(row) !== before[at]);
}

export const updateMarks = (tx: Db, changed: readonly SpanRow[]): Promise<void> =>
  updateRows(
    tx,
    spans,
    changed,
    SPAN_KEY,
    keysWith(MERGE.replace, 'callOutcome', 'callAt', 'callMs', 'callBlindSpots', 'traitsId', 'error'),
  );
