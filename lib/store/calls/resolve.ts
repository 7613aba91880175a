/** Works out calls from their span rows. The order in which the rows arrived plays no part. */
import { type SQL, sql } from 'drizzle-orm';
import { BROKEN_RESULT } from '../../../protocol/outcome';
import type { Call } from '../../model/call';
import { SECOND } from '../../model/time';
import { BLIND_TO_ALL } from '../../model/visibility';
import { gaveUpOnPause, isExcused, isOurs, isPaused, ownMsOf } from './pauses';
import { type SpanRow, spans } from '../db/span-schema';
import { blindSpotsOf } from './blind-spots';
import { chainsOf, rowKey } from './chains';

/** `row` is the one that names the call's server. `brokenResult` is the error text of whoever found the result broken. */
export type ResolvedCall = Call & { row: SpanRow; brokenResult?: string | null };

const USUAL_DEADLINES = [5, 10, 15, 20, 30, 45, 60, 90, 120, 180, 240, 300, 600].map((s) => s * SECOND);
const [EARLY_MS, LATE_MS] = [500, 100];
// A shorter overrun is only a handler cleaning up, or the time that a cancel takes to travel.
const MIN_OVERRUN_MS = 50;

/** Whether the caller left at a learned deadline, or without a reason at a usual one. The SQL below says the same. */
const isInferredTimeout = ({ atDeadline, unexplained, durationMs: ms }: SpanRow): boolean =>
  atDeadline ||
  (unexplained && USUAL_DEADLINES.some((deadline) => ms >= deadline - EARLY_MS && ms <= deadline + LATE_MS));
export const IS_INFERRED_TIMEOUT: SQL = sql`(${spans.atDeadline} or ${spans.unexplained} and exists (
  select from unnest(${sql.raw(`array[${USUAL_DEADLINES.join()}]`)}) as deadline
  where ${spans.durationMs} between ${sql.raw(`deadline - ${EARLY_MS} and deadline + ${LATE_MS}`)}))`;

const foundBroken = ({ details }: SpanRow): boolean => details?.errorType === BROKEN_RESULT.type;

/**
 * An SDK's own span says only that a result had `isError`, and gives a broken result a caller's error code. Whoever
 * has read the reply knows better, but not better than the shim, which has seen the handler too.
 */
function blamesBetter(outer: SpanRow, inner: SpanRow): boolean {
  if (inner.layer === 'shim') return false;
  return outer.outcome === 'caller_error'
    ? inner.outcome === 'error' && inner.error === null
    : inner.outcome === 'caller_error' && foundBroken(outer);
}

/** Whether the row nearer the caller knows better how the call ended. */
function overrules(outer: SpanRow, inner: SpanRow): boolean {
  // A row that cannot see a pause takes it for a slow server.
  if (isExcused(inner) && !isPaused(outer) && outer.outcome !== 'lost') return false;
  // A gateway's span of its own request ends when the answer begins, and its span of the call has seen the rest.
  if (inner.role === 'client' && inner.layer === 'proxy') return true;
  switch (outer.outcome) {
    case 'client_timeout':
      return true;
    case 'cancelled':
      return (
        !outer.unexplained || !['client_timeout', 'cancelled'].includes(inner.outcome) || inner.unexplained
      );
    // A caller reads these from the reply, and the server knows when they really happened.
    case 'timeout':
    case 'rejected':
      return inner.outcome !== outer.outcome;
    case 'disconnected':
    case 'lost':
      return (
        inner.outcome !== 'lost' &&
        inner.outcome !== 'client_timeout' &&
        (outer.role !== 'client' || inner.outcome !== 'disconnected' || outer.outcome === 'lost')
      );
    case 'error':
    case 'caller_error':
      return (
        inner.outcome === 'ok' ||
        inner.outcome === 'disconnected' ||
        (inner.outcome === 'cancelled' && inner.unexplained) ||
        blamesBetter(outer, inner)
      );
    case 'ok':
      return inner.outcome === 'lost';
  }
}

function callerOf(
  chain: readonly SpanRow[],
  own: SpanRow,
  { outcome, role, unexplained }: SpanRow,
): Call['caller'] {
  const mayBeTimer =
    (outcome === 'cancelled' || outcome === 'disconnected') && (role !== 'client' || unexplained);
  const left = outcome === 'client_timeout' ? 'said' : mayBeTimer ? 'unsaid' : undefined;
  // A limit that an override or a trial gave the caller is not its usual one.
  const isLent = chain[0]?.role === 'client' && !!(chain[0].details?.overridden ?? chain[0].details?.trial);
  return {
    // The call is listed under its own row's client, and so must be counted under it.
    client: own.client ?? chain.findLast((row) => row.client !== null)?.client ?? '',
    limitMs: chain[0]?.role === 'client' && !isLent ? chain[0].limitMs : null,
    // Some callers' timers stop for a pause and some do not, so such a call says nothing of their deadlines.
    left: isLent || chain.some(isPaused) ? undefined : left,
  };
}

/** `chain` runs from the caller inwards. */
function resolveCall(
  chain: readonly SpanRow[],
  followUpOf: (row: SpanRow) => SpanRow | undefined,
): ResolvedCall {
  const ending = chain.reduceRight((inner, outer) => (overrules(outer, inner) ? outer : inner));
  const servers = chain.filter((row) => row.role !== 'client');
  const inmost = servers.at(-1) ?? chain.findLast((row) => row.named) ?? chain[0]!;
  // The shim's or the wrapper's row is preferred, since heartbeats and circuits use its name for the server.
  const own = servers.findLast(isOurs) ?? inmost;
  const callerSaw = chain
    .slice(0, chain.indexOf(ending))
    .some((row) => row.role === 'client' && row.outcome !== 'ok');
  const excused = gaveUpOnPause(ending, chain);
  const inferred = !excused && !callerSaw && isInferredTimeout(ending);
  const work = inmost.outcome === 'ok' ? inmost : (followUpOf(own) ?? own);
  const isCutOff = !['ok', 'error', 'caller_error', 'rejected'].includes(ending.outcome);
  const durationMs = ownMsOf(ending, chain);
  const workMs = ownMsOf(work, chain);
  const overrunMs = Math.max(0, ...servers.map((row) => ownMsOf(followUpOf(row) ?? row, chain))) - durationMs;
  return {
    row: own,
    brokenResult: ending.outcome === 'error' ? chain.findLast(foundBroken)?.error : undefined,
    serverId: own.serverId ?? 0,
    seriesId: own.seriesId ?? 0,
    toolCall: own.toolCall,
    wait: chain.some((row) => row.wait),
    // A refused call never ran, and what one span cannot show, another may.
    blindSpots:
      ending.outcome === 'caller_error' || ending.outcome === 'rejected'
        ? 0
        : chain.reduce((spots, row) => spots & blindSpotsOf(row), BLIND_TO_ALL),
    outcome: excused ? 'cancelled' : inferred ? 'client_timeout' : ending.outcome,
    inferred,
    endedAt: ending.endedAt,
    durationMs,
    overrunMs: overrunMs > MIN_OVERRUN_MS && isCutOff ? overrunMs : 0,
    finishedMs: isCutOff && work.outcome === 'ok' && workMs > durationMs ? workMs : undefined,
    firstProgressMs: own.firstProgressMs ?? servers[0]?.firstProgressMs ?? undefined,
    caller: own.toolCall ? callerOf(chain, own, ending) : undefined,
  };
}

const NO_FOLLOW_UP = (): undefined => undefined;

/** The call of a row that shares its trace with no other. */
export const resolveAlone = (row: SpanRow): ResolvedCall => resolveCall([row], NO_FOLLOW_UP);

/** The calls that rows describe, by the key of each one's outermost span. */
export function resolveCalls(rows: ReadonlyMap<string, SpanRow>): Map<string, ResolvedCall> {
  const followUpOf = ({ traceId, spanId }: SpanRow): SpanRow | undefined =>
    rows.get(rowKey(traceId, spanId, 'follow_up'));
  return new Map(
    chainsOf(rows).map((chain) => {
      const { traceId, spanId, role } = chain[0]!;
      return [rowKey(traceId, spanId, role === 'lost' ? 'server' : role), resolveCall(chain, followUpOf)];
    }),
  );
}
