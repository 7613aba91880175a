import { CALLER_ERROR_CODES } from '../../../protocol/conventions.js';
import { field } from '../../../protocol/fields.js';
import { type CallEnding, endingOfError } from '../core/ending.js';
import { messageOf } from '../core/upstream.js';

// Each list has the code of SDK 1.x, and then that of 2.x.
const TIMED_OUT: unknown[] = [-32001, 'REQUEST_TIMEOUT'];
const CLOSED: unknown[] = [-32000, 'CONNECTION_CLOSED'];

/** Reads what an SDK's client threw. A timeout and an abort have the same code, so the signal decides. */
export function endingOfThrow(
  error: unknown,
  signal: AbortSignal | undefined,
  closedByCaller: boolean,
): CallEnding {
  if (signal?.aborted)
    return { outcome: field(signal.reason, 'name') === 'TimeoutError' ? 'client_timeout' : 'cancelled' };
  const code = field(error, 'code');
  // A server may use these codes for errors of its own.
  if (TIMED_OUT.includes(code) && /timed out|timeout/i.test(messageOf(error)))
    return { outcome: 'client_timeout' };
  if (CLOSED.includes(code) && /connection closed/i.test(messageOf(error)))
    return closedByCaller ? { outcome: 'cancelled' } : { outcome: 'lost', error };
  if (CALLER_ERROR_CODES.has(code)) return { outcome: 'caller_error', rpcCode: Number(code) };
  return endingOfError(error);
}
