import { CALLER_ERROR_CODES, META, type Outcome } from '../../../protocol/conventions.js';
import { field, textField } from '../../../protocol/fields.js';
import type { Message } from './messages.js';
import { readUpstream, type Upstream, upstreamOf } from './upstream.js';

export interface CallEnding {
  outcome: Outcome;
  /** The server asked the caller for input, and the call goes on in another request. */
  inputRequired?: boolean;
  /** The caller left at this moment and gave no reason, so its deadline may have passed. */
  unexplained?: boolean;
  rpcCode?: number;
  /** Present when an exception lies behind the outcome, thrown or passed to `toToolError`. */
  upstream?: Upstream;
  error?: unknown;
  result?: unknown;
}

/** What the shim saw of the user's tool handler. */
export interface HandlerState {
  /** The shim has wrapped the handler, and so expects it to be entered. */
  watched?: boolean;
  entered: boolean;
  thrown?: { error: unknown };
}

const INVALID_PARAMS = -32602;
const URL_ELICITATION_REQUIRED = -32042;
// Both SDK lines report bad arguments as an ordinary `isError` result, and a bad result under a caller's error code.
const SDK_REFUSAL = /^(?:MCP error -32602: |Input validation error: )/;
const BAD_RESULT = /Invalid (?:tools\/call|task creation) result/;

export const endingOfError = (error: unknown): CallEnding => ({
  outcome: 'error',
  error,
  upstream: upstreamOf(error),
});

export function endingOfReply(reply: Message, handler: HandlerState): CallEnding {
  const { result, error } = reply;
  if (error !== undefined) {
    const rpcCode = Number(field(error, 'code'));
    if (rpcCode === URL_ELICITATION_REQUIRED) return { outcome: 'ok', inputRequired: true };
    if (CALLER_ERROR_CODES.has(rpcCode) && !BAD_RESULT.test(textField(error, 'message') ?? '')) {
      return { outcome: 'caller_error', rpcCode };
    }
    return { outcome: 'error', ...(handler.thrown && endingOfError(handler.thrown.error)), rpcCode };
  }
  if (field(result, 'resultType') === 'input_required') return { outcome: 'ok', inputRequired: true };
  if (field(result, 'isError') !== true) return { outcome: 'ok', result };

  if (handler.thrown) {
    const { error: thrown } = handler.thrown;
    return field(thrown, 'code') === INVALID_PARAMS
      ? { outcome: 'caller_error', error: thrown }
      : endingOfError(thrown);
  }
  if (!handler.entered && SDK_REFUSAL.test(textField(result, 'content', '0', 'text') ?? '')) {
    return { outcome: 'caller_error' };
  }
  return { outcome: 'error', result, upstream: readUpstream(field(result, '_meta', META.error)) };
}

export function endingOfCancel(reason: unknown): CallEnding {
  if (typeof reason !== 'string' || !reason.trim()) return { outcome: 'cancelled', unexplained: true };
  return { outcome: /timed?[ _-]?out|deadline/i.test(reason.slice(0, 200)) ? 'client_timeout' : 'cancelled' };
}

/** Reads a reply from another process, whose own shim may have marked it. */
export function endingOfRelayed(reply: Message): CallEnding {
  const { result, error } = reply;
  const marked = field(result, 'isError') === true && field(result, '_meta', META.outcome);
  if (marked === 'timeout' || marked === 'rejected') return { outcome: marked, result };
  return endingOfReply(reply, { entered: false, thrown: error === undefined ? undefined : { error } });
}
