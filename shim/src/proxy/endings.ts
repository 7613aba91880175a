/** How a call ends when HTTP, and not a reply, has the last word. */
import { field, parseJson, textField } from '../../../protocol/fields.js';
import { readOutcome } from '../../../protocol/outcome.js';
import { RPC } from '../../../protocol/rpc-codes.js';
import { type CallEnding, endingOfError, endingOfRelayed } from '../core/ending.js';
import { TooLarge } from './bodies.js';

/** The call goes on in another request, or its reply goes out on a stream that this proxy does not carry. */
export const REDIRECTED: CallEnding = { outcome: 'ok', inputRequired: true, isRedirected: true };

/** Only a 5xx or a timeout counts for the breaker, since one caller's bad token or rate must not shut out the others. */
export function endingOfStatus(status: number, rpcCode?: unknown): CallEnding {
  if (status < 400) return REDIRECTED;
  return {
    outcome: readOutcome({ side: 'server', gatewayStatus: status }).outcome,
    httpStatus: status,
    rpcCode: rpcCode === RPC.methodNotFound ? rpcCode : undefined,
    upstream: status >= 500 ? { status } : undefined,
    summary: `The server answered HTTP ${status}`,
  };
}

/** Reads a JSON answer that has no reply with the request's id. A server that could not read a request gives none. */
export function endingOfJson(status: number, body: Buffer): CallEnding {
  const error = field(parseJson(body.toString()), 'error');
  if (status >= 300) return endingOfStatus(status, field(error, 'code'));
  return error
    ? endingOfRelayed({ error })
    : endingOfError(new Error("The server's answer has no reply to the request"));
}

/** Words a network error without the server's address, which is no business of its callers. */
export function inOwnWords(error: unknown, hasAnswered: boolean): Error {
  if (error instanceof TooLarge) return error;
  const code = textField(error, 'code');
  const isCut = hasAnswered || code === 'ECONNRESET' || code === 'EPIPE';
  const message = isCut
    ? 'The server closed the connection without an answer'
    : 'The proxy cannot reach the server';
  return Object.assign(new Error(message), { code });
}
