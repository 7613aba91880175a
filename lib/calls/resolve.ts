import type { Outcome } from '../../shim/src/conventions';
import type { SpanRow } from '../db/schema';
import { SECOND } from '../time';

/** One request, counted once however many spans describe it. */
export interface Call {
  serverId: number;
  seriesId: number;
  toolCall: boolean;
  wait: boolean;
  /** It counts, but its duration is not known. */
  untimed?: boolean;
  outcome: Outcome;
  /** A `client_timeout` that was read from the moment at which the caller left. */
  inferred: boolean;
  endedAt: number;
  durationMs: number;
  /** How long the handler worked on after the call was cut off. */
  overrunMs: number;
}

export const USUAL_DEADLINES = [5, 10, 15, 20, 30, 45, 60, 90, 120, 180, 240, 300, 600].map(
  (seconds) => seconds * SECOND,
);
// Less than this is a handler unwinding, or the time that a cancel takes to travel.
const MIN_OVERRUN_MS = 50;

export function isNearUsualDeadline(durationMs: number): boolean {
  return USUAL_DEADLINES.some((deadline) => durationMs >= deadline - 500 && durationMs <= deadline + 100);
}

export const rowKey = (traceId: string, spanId: string, role: SpanRow['role']): string =>
  `${traceId}${spanId}${role}`;

function resolveCall(own: SpanRow, caller: SpanRow | undefined, followUp: SpanRow | undefined): Call {
  const callerLeft = caller?.outcome === 'client_timeout' || caller?.outcome === 'cancelled';
  const callerKnowsBetter = callerLeft || (own.role === 'lost' && caller?.outcome === 'ok');
  const ending = caller && callerKnowsBetter ? caller : own;
  const inferred = !caller && own.unexplained && isNearUsualDeadline(own.durationMs);
  const overrunMs = (followUp ?? own).durationMs - ending.durationMs;
  return {
    serverId: own.serverId ?? 0,
    seriesId: own.seriesId ?? 0,
    toolCall: own.toolCall,
    wait: own.wait,
    outcome: inferred ? 'client_timeout' : ending.outcome,
    inferred,
    endedAt: ending.endedAt,
    durationMs: ending.durationMs,
    overrunMs: overrunMs > MIN_OVERRUN_MS ? overrunMs : 0,
  };
}

/** The calls that rows describe, by the key of their server's span. The order of the rows plays no part. */
export function resolveCalls(rows: ReadonlyMap<string, SpanRow>): Map<string, Call> {
  const requests = [...rows.values()].filter(
    ({ role, traceId, spanId }) =>
      role === 'server' || (role === 'lost' && !rows.has(rowKey(traceId, spanId, 'server'))),
  );
  const callerOf = (own: SpanRow): SpanRow | undefined =>
    own.toolCall && own.parentId ? rows.get(rowKey(own.traceId, own.parentId, 'client')) : undefined;

  // A gateway can try several times under one caller's span. The caller saw only the last attempt end.
  const lastAttempt = new Map<SpanRow, SpanRow>();
  for (const own of requests) {
    const caller = callerOf(own);
    const rival = caller && lastAttempt.get(caller);
    const isLater =
      !rival || own.endedAt > rival.endedAt || (own.endedAt === rival.endedAt && own.spanId > rival.spanId);
    if (caller && isLater) lastAttempt.set(caller, own);
  }

  const calls = new Map<string, Call>();
  for (const own of requests) {
    const caller = callerOf(own);
    const followUp = rows.get(rowKey(own.traceId, own.spanId, 'follow_up'));
    const call = resolveCall(own, caller && lastAttempt.get(caller) === own ? caller : undefined, followUp);
    calls.set(rowKey(own.traceId, own.spanId, 'server'), call);
  }
  return calls;
}
