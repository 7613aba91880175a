/** How a call ended, as its caller saw it. */
import { CALLER_ERROR_CODES } from '../../../protocol/conventions.js';
import { field } from '../../../protocol/fields.js';
import type { Evidence } from '../breaker.js';
import { messageOf, upstreamOf } from '../upstream.js';
import { evidenceOf, type Verdict, verdictOfRelayed } from '../verdict.js';

// 1.x, then 2.x.
const TIMED_OUT: unknown[] = [-32001, 'REQUEST_TIMEOUT'];
const CLOSED: unknown[] = [-32000, 'CONNECTION_CLOSED'];

export const verdictOfResult = (result: unknown): Verdict => verdictOfRelayed({ result });

/** The SDKs throw the same code for a timeout and for an abort, so the signal decides. */
export function verdictOfThrow(
  error: unknown,
  signal: AbortSignal | undefined,
  closedByCaller: boolean,
): Verdict {
  if (signal?.aborted)
    return { outcome: field(signal.reason, 'name') === 'TimeoutError' ? 'client_timeout' : 'cancelled' };
  const code = field(error, 'code');
  // A server may use these codes for errors of its own.
  if (TIMED_OUT.includes(code) && /timed out|timeout/i.test(messageOf(error)))
    return { outcome: 'client_timeout' };
  if (CLOSED.includes(code) && /connection closed/i.test(messageOf(error)))
    return closedByCaller ? { outcome: 'cancelled' } : { outcome: 'lost', error };
  if (CALLER_ERROR_CODES.has(code)) return { outcome: 'caller_error', rpcCode: Number(code) };
  return { outcome: 'error', error, upstream: upstreamOf(error) };
}

const REASONS: Partial<Record<Verdict['outcome'], string>> = {
  client_timeout: 'timed out',
  rejected: 'refused by the server',
  lost: 'the connection closed',
};

/** Unlike a server, a caller counts its own timeouts. An `isError` result or a JSON-RPC error is an answer, whatever lies behind it. */
export function callerEvidence(verdict: Verdict, override: boolean | undefined): Evidence {
  const reason = REASONS[verdict.outcome];
  if (reason && override !== false) return { kind: 'failure', reason };
  const isAnswer = verdict.result !== undefined || Number(field(verdict.error, 'code')) < 0;
  return evidenceOf(isAnswer ? { ...verdict, upstream: undefined } : verdict, override);
}
