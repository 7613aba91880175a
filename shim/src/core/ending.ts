/** Gathers what a reply shows for `readOutcome`, and adds what the span and the breaker need. */
import { META } from '../../../protocol/conventions.js';
import { field, textField } from '../../../protocol/fields.js';
import {
  BROKEN_RESULT,
  type Failure,
  readCancel,
  readOutcome,
  type Reading,
} from '../../../protocol/outcome.js';
import type { Message } from './messages.js';
import type { RequestFacts } from './request.js';
import { messageOf, readUpstream, type Upstream, upstreamLabel, upstreamOf } from './upstream.js';

export interface CallEnding extends Omit<Reading, 'status'> {
  rpcCode?: number;
  /** The status with which a server behind a proxy refused the request. */
  httpStatus?: number;
  /** The server sent the caller elsewhere, so this request has no span. */
  isRedirected?: boolean;
  /** Present when an exception lies behind the outcome, thrown or passed to `toToolError`. */
  upstream?: Upstream;
  /** The error's text, where the server's own words are a result, or could quote one. */
  summary?: string;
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

/** The tool that a request named, and what `tools/list` said of it. */
export type CalledTool = Pick<RequestFacts, 'tool' | 'listing'>;

export const endingOfError = (error: unknown): CallEnding => ({
  outcome: 'error',
  error,
  upstream: upstreamOf(error),
});

/** The server has answered, and refusing later calls would spare it nothing, so a breaker does not count this. */
export const endingOfBrokenResult = (result: unknown, summary = BROKEN_RESULT.text): CallEnding => ({
  outcome: 'error',
  cause: 'broken_result',
  summary,
  result,
});

/** Whether a failure's exception, that exception's cause or its result has these words. */
export const quotes = ({ error, result }: CallEnding, words: string): boolean =>
  [messageOf(error), messageOf(field(error, 'cause')), textField(result, 'content', '0', 'text')].some(
    (text) => text?.includes(words),
  );

export const endingOfCancel: (reason: unknown) => CallEnding = readCancel;

/** `seen` has the exception or the `isError` result that the failure came as, or both. */
export function endingOfFailure(
  failure: Failure,
  seen: Pick<CallEnding, 'error' | 'result' | 'upstream'>,
  { tool, listing }: CalledTool = {},
): CallEnding {
  const { status, ...reading } = readOutcome({
    tool,
    unlisted: listing?.unlisted,
    lacksTask: listing?.lacksTask,
    fromUpstream: !!seen.upstream && (seen.result !== undefined || upstreamLabel(seen.upstream) !== ''),
    ...failure,
  });
  const { error, result } = seen;
  if (reading.cause === 'broken_result') return { ...endingOfBrokenResult(result), error };
  if (reading.outcome !== 'error') return { ...reading, error, result };
  if (reading.cause !== 'exception' || seen.upstream) return { ...reading, ...seen };
  const summary = `The tool raised an exception${status ? ` for HTTP ${status}` : ''}`;
  return { ...reading, result, upstream: { status }, summary };
}

export function endingOfReply(reply: Message, handler: HandlerState, called: CalledTool = {}): CallEnding {
  const { result, error } = reply;
  if (error === undefined && field(result, 'isError') !== true) {
    if (field(result, 'resultType') === 'input_required') return { outcome: 'ok', inputRequired: true };
    const fault = called.listing?.faultIn?.(result);
    return fault ? endingOfBrokenResult(result, fault) : { outcome: 'ok', result };
  }

  // A tool that asks its caller to sign in is working as it should.
  if (field(result, '_meta', 'mcp/www_authenticate')) return { outcome: 'caller_error', result };

  const { entered, thrown } = handler;
  const seen = thrown
    ? { error: thrown.error, upstream: upstreamOf(thrown.error) }
    : { result, upstream: readUpstream(field(result, '_meta', META.error)) };
  if (error !== undefined) {
    const rpcCode = Number(field(error, 'code'));
    const failure = { side: 'server', code: rpcCode, message: messageOf(error), entered } as const;
    const ending = endingOfFailure(failure, seen, called);
    return ending.inputRequired ? ending : { ...ending, rpcCode };
  }
  const code = field(thrown?.error, 'code');
  const message = textField(result, 'content', '0', 'text');
  return endingOfFailure({ side: 'server', isResult: true, code, message, entered }, seen, called);
}

/** Reads a reply from another process, whose own shim may have marked it. */
export function endingOfRelayed(reply: Message, called?: CalledTool): CallEnding {
  const { result, error } = reply;
  const marked = field(result, 'isError') === true && field(result, '_meta', META.outcome);
  if (marked === 'timeout' || marked === 'rejected' || marked === 'cancelled')
    return { outcome: marked, result };
  return endingOfReply(
    reply,
    { entered: false, thrown: error === undefined ? undefined : { error } },
    called,
  );
}

/** Reads the error with which a handshake failed. It is the server's, unless the two sides have no protocol in common. */
export function endingOfHandshake(error: unknown): CallEnding {
  const code = field(error, 'code');
  const { outcome } = readOutcome({ side: 'server', code, connecting: true });
  return outcome === 'caller_error' ? { outcome, rpcCode: Number(code) } : endingOfError(error);
}
