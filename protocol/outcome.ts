/**
 * The one reading of how a request ended. The shim, the wrapper, the client guard and ingest each gather the facts
 * that they can see. Codes and structure decide first, and an SDK's wording last.
 */
// Next bundles this file too, and finds an import only by its real extension.
import type { Outcome } from './conventions.ts';
import { RPC } from './rpc-codes.ts';
import { findWording, saysUnavailable, tracebackShowsTimeout, type Worded } from './sdk-wordings.ts';

/** What is known of a request that did not succeed. Whatever cannot be seen is left out. */
export interface Failure {
  /** Whose account this is. A proxy gives the server's. */
  side: 'server' | 'client';
  /** It is an `isError` result, and not a JSON-RPC error or an exception. */
  isResult?: boolean;
  /** A JSON-RPC code, or the code of an exception. */
  code?: unknown;
  /** A span's `error.type`, or an exception's class. */
  type?: string;
  /** It may be the text of a result, so it is read but never kept. */
  message?: string;
  traceback?: string;
  /** The tool that was called. */
  tool?: string;
  /** The tool's own handler was entered, so the SDK had accepted the name and the arguments. */
  entered?: boolean;
  /** The server has listed all of its tools, and this one was not among them. */
  unlisted?: boolean;
  /** The tool is listed as one that must be called as a task, and the caller did not. */
  lacksTask?: boolean;
  /** The exception, or the note that `toToolError` left, shows that a service behind the server failed. */
  fromUpstream?: boolean;
  /** What became of the caller's own signal. It is `false` if it is known not to have fired. */
  aborted?: 'timeout' | 'cancel' | false;
  /** The request was the handshake, which the client's SDK wrote and not its user. */
  connecting?: boolean;
  /** The HTTP status with which a gateway in front of the server answered. */
  gatewayStatus?: number;
}

export interface Reading {
  outcome: Outcome;
  cause?: 'unknown_tool' | 'bad_arguments' | 'missing_capability' | 'broken_result' | 'exception';
  /** The HTTP status that an exception's wording gives. */
  status?: number;
  /** The server asked the caller for input, and the call goes on in another request. */
  inputRequired?: boolean;
  /** The caller left and gave no reason, so its deadline may have passed. */
  unexplained?: boolean;
}

/** The `error.type` and the error text of a broken result. A validator's own message would quote the result. */
export const BROKEN_RESULT = {
  type: 'invalid_result',
  text: "The result does not match the tool's output schema, or is malformed",
};

const BAD_REQUEST_CODES: unknown[] = [
  RPC.parseError,
  RPC.invalidRequest,
  RPC.methodNotFound,
  RPC.invalidParams,
];
/** Headers that contradict the body, a capability that the client lacks, and a protocol version that the server lacks. */
const MISMATCH_CODES: unknown[] = [RPC.headerMismatch, RPC.missingCapability, RPC.unsupportedVersion];
/** What the clients throw by themselves: TypeScript 1 and Python 2, and for a timeout Python 1. */
const CLIENTS_OWN_CODES: unknown[] = [undefined, RPC.requestTimeout, RPC.serverError, 408];

const TIMEOUT_TYPE = /^timeout$|^REQUEST_TIMEOUT$|(?:^|\.)Timeout(?:Exception|Error)$/i;
// C# and Python raise these for both a deadline and a user's cancel.
const CANCEL_TYPE = /(?:^|\.)(?:OperationCanceledException|TaskCanceledException|CancelledError)$/;
// TypeScript 1's client throws its validator's own error at a malformed result.
const BROKEN_TYPE = /^invalid_result$|^\$?ZodError$/i;

const BROKEN: Reading = { outcome: 'error', cause: 'broken_result' };

function blamesCaller(code: unknown, { connecting, message = '' }: Failure): boolean {
  if (MISMATCH_CODES.includes(code)) return true;
  if (connecting) return false;
  return BAD_REQUEST_CODES.includes(code) || (code === RPC.resourceNotFound && !saysUnavailable(message));
}

function wordsOf({ side, isResult, code, message = '', tool, entered, aborted }: Failure): Worded {
  const mayBeOwn = side === 'client' && !isResult && CLIENTS_OWN_CODES.includes(code);
  return findWording(message, ({ means, byClient, beforeHandler }) => {
    if (byClient) return mayBeOwn && !(means === 'own_abort' && aborted === false);
    // A tool that passes on another server's refusal names that server's tool.
    if (means === 'unknown_tool' && tool && !message.includes(tool)) return false;
    return !(beforeHandler && entered);
  });
}

function readType({ side, type = '', aborted }: Failure): Reading | undefined {
  const isClient = side === 'client';
  if (TIMEOUT_TYPE.test(type)) return { outcome: isClient ? 'client_timeout' : 'timeout' };
  if (type.toLowerCase() === 'cancelled') return { outcome: 'cancelled', unexplained: !isClient };
  if (CANCEL_TYPE.test(type)) return { outcome: 'cancelled', unexplained: true };
  if (type.toLowerCase() === 'connection_closed')
    return isClient ? { outcome: 'lost' } : { outcome: 'disconnected', unexplained: true };
  if (!isClient) return undefined;
  if (type === 'AbortError' && aborted !== false) return { outcome: 'cancelled' };
  return BROKEN_TYPE.test(type) ? BROKEN : undefined;
}

function readWording({ wording, status }: Worded): Reading | undefined {
  switch (wording?.means) {
    case 'unknown_tool':
    case 'bad_arguments':
    case 'missing_capability':
      return { outcome: 'caller_error', cause: wording.means };
    case 'unknown_resource_or_prompt':
      return { outcome: 'caller_error' };
    case 'broken_result':
      return BROKEN;
    case 'exception':
      return { outcome: 'error', cause: 'exception', status };
    case 'tool_timeout':
      return { outcome: 'timeout' };
    case 'own_timeout':
      return { outcome: 'client_timeout' };
    case 'own_abort':
      return { outcome: 'cancelled' };
    case 'connection_closed':
      return { outcome: 'lost' };
    case undefined:
      return undefined;
  }
}

/** A gateway refuses a caller over its credentials, its session or its rate, and gives up on a slow server. */
function readGateway({ gatewayStatus: status = 0, code }: Failure): Reading | undefined {
  if (status === 429) return { outcome: 'rejected' };
  if (status === 408 || status === 504) return { outcome: 'timeout' };
  const blames = status === 401 || status === 403 || (status >= 400 && status < 500 && code === undefined);
  return blames ? { outcome: 'caller_error' } : undefined;
}

export function readOutcome(failure: Failure): Reading {
  const { side, isResult, aborted, unlisted } = failure;
  // A client throws the same code for a timeout and for an abort, so its signal decides.
  if (aborted) return { outcome: aborted === 'timeout' ? 'client_timeout' : 'cancelled' };
  if (failure.code === RPC.urlElicitationRequired) return { outcome: 'ok', inputRequired: true };
  const byGateway = readGateway(failure);
  if (byGateway) return byGateway;

  const words = wordsOf(failure);
  const worded = readWording(words);
  // Only here does wording overrule a code: the TypeScript SDKs report a broken result under a caller's code.
  if (worded?.cause === 'broken_result') return worded;
  // A code that is quoted in a result which the handler wrote is some other call's.
  const code = failure.code ?? (failure.entered ? undefined : words.code);
  const mayBeRefusal = !failure.entered && !failure.fromUpstream && !words.wording?.byClient;
  if (blamesCaller(code, failure) || (failure.lacksTask && mayBeRefusal)) {
    if (worded?.outcome === 'caller_error') return worded;
    if (code === RPC.missingCapability) return { outcome: 'caller_error', cause: 'missing_capability' };
    return { outcome: 'caller_error', cause: unlisted ? 'unknown_tool' : undefined };
  }

  const typed = readType(failure);
  if (typed) return typed;
  if (tracebackShowsTimeout(failure.traceback ?? '')) return { outcome: 'timeout' };
  if (worded) return worded;
  if (side === 'client' && !isResult && aborted === undefined && words.code === RPC.requestTimeout)
    return { outcome: 'cancelled' };
  // A server can have tools that it does not list, so the list counts only if nothing shows that a tool ran.
  if (unlisted && !failure.fromUpstream) return { outcome: 'caller_error', cause: 'unknown_tool' };
  return { outcome: 'error' };
}

/** Reads the reason in a caller's `notifications/cancelled`. */
export function readCancel(reason: unknown): Reading {
  if (typeof reason !== 'string' || !reason.trim()) return { outcome: 'cancelled', unexplained: true };
  return { outcome: /timed?[ _-]?out|deadline/i.test(reason.slice(0, 200)) ? 'client_timeout' : 'cancelled' };
}

/** What a reading shows of whether the tool exists. */
export const toolExists = ({ cause }: Reading): boolean | undefined =>
  cause === undefined ? undefined : cause !== 'unknown_tool';
