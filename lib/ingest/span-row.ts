import type { SpanRow } from '../store/db/span-schema';

export type Timing = Pick<SpanRow, 'traceId' | 'spanId' | 'parentId' | 'endedAt' | 'durationMs'>;

/** Makes a row to fill in. It is one literal, since a spread copy is ten times as slow to make, and slower to read. */
export function newSpanRow(timing: Timing, role: SpanRow['role'], outcome: SpanRow['outcome']): SpanRow {
  return {
    traceId: timing.traceId,
    spanId: timing.spanId,
    parentId: timing.parentId,
    endedAt: timing.endedAt,
    durationMs: timing.durationMs,
    role,
    outcome,
    layer: 'plain',
    named: true,
    blind: false,
    blindErrors: null,
    toolCall: false,
    wait: false,
    unexplained: false,
    error: null,
    details: null,
    limitMs: null,
    firstProgressMs: null,
    instance: null,
    version: null,
    transport: null,
    client: null,
    pod: null,
    namespace: null,
    region: null,
    // The rest are set when the row is stored.
    day: timing.endedAt,
    serverId: null,
    seriesId: null,
    traitsId: '',
    callOutcome: null,
    callAt: null,
    callMs: null,
    callBlindSpots: null,
    atDeadline: false,
  };
}
