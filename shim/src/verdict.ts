import { CALLER_ERROR_CODES, META, type Outcome } from '../../protocol/conventions.js';
import { field, textField } from '../../protocol/fields.js';
import type { Evidence } from './breaker.js';
import type { BreakerOptions } from './options.js';
import { blamesRequest, readUpstream, type Upstream, upstreamLabel, upstreamOf } from './upstream.js';
import { warnOnce } from './warn.js';

/** How a request ended. */
export interface Verdict {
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

/** What the shim saw of the author's handler. */
export interface HandlerTrace {
  /** The shim has wrapped it, and so expects it to be entered. */
  watched?: boolean;
  entered: boolean;
  thrown?: { error: unknown };
}

const URL_ELICITATION_REQUIRED = -32042;
// Both SDK lines report these as ordinary `isError` results, or a bad result under the caller's error code.
const SDK_REFUSAL = /^(?:MCP error -32602: |Input validation error: )/;
const BAD_RESULT = /Invalid (?:tools\/call|task creation) result/;

function failure(thrown: HandlerTrace['thrown']): Verdict {
  return thrown
    ? { outcome: 'error', error: thrown.error, upstream: upstreamOf(thrown.error) }
    : { outcome: 'error' };
}

export function verdictOfReply(reply: { result?: unknown; error?: unknown }, handler: HandlerTrace): Verdict {
  const { result, error } = reply;
  if (error !== undefined) {
    const rpcCode = Number(field(error, 'code'));
    if (rpcCode === URL_ELICITATION_REQUIRED) return { outcome: 'ok', inputRequired: true };
    if (CALLER_ERROR_CODES.has(rpcCode) && !BAD_RESULT.test(textField(error, 'message') ?? '')) {
      return { outcome: 'caller_error', rpcCode };
    }
    return { ...failure(handler.thrown), rpcCode };
  }
  if (field(result, 'resultType') === 'input_required') return { outcome: 'ok', inputRequired: true };
  if (field(result, 'isError') !== true) return { outcome: 'ok', result };

  if (handler.thrown) {
    const blamesArguments = field(handler.thrown.error, 'code') === -32602;
    return blamesArguments
      ? { outcome: 'caller_error', error: handler.thrown.error }
      : failure(handler.thrown);
  }
  if (!handler.entered && SDK_REFUSAL.test(textField(result, 'content', '0', 'text') ?? '')) {
    return { outcome: 'caller_error' };
  }
  return { outcome: 'error', result, upstream: readUpstream(field(result, '_meta', META.error)) };
}

export function verdictOfCancel(reason: unknown): Verdict {
  if (typeof reason !== 'string' || !reason.trim()) return { outcome: 'cancelled', unexplained: true };
  return { outcome: /timed?[ _-]?out|deadline/i.test(reason.slice(0, 200)) ? 'client_timeout' : 'cancelled' };
}

/** The breaker's default reading of a verdict, unless the author's `isFailure` gave an `override`. */
export function evidenceOf(verdict: Verdict, override: boolean | undefined): Evidence {
  const { outcome, upstream } = verdict;
  const failed = override ?? (outcome === 'timeout' || (!!upstream && !blamesRequest(upstream.status)));
  if (failed) {
    const reason =
      outcome === 'timeout' ? 'timed out' : upstream && (upstreamLabel(upstream) || 'an exception');
    return { kind: 'failure', reason: reason ?? outcome.replace('_', ' ') };
  }
  const answered = (outcome === 'ok' || outcome === 'error') && !verdict.inputRequired;
  return { kind: answered ? 'success' : 'none' };
}

/** The verdict on a reply from another process, whose own shim may have marked it. */
export function verdictOfRelayed(reply: { result?: unknown; error?: unknown }): Verdict {
  const { result, error } = reply;
  const marked = field(result, 'isError') === true && field(result, '_meta', META.outcome);
  if (marked === 'timeout' || marked === 'rejected') return { outcome: marked, result };
  return verdictOfReply(reply, { entered: false, thrown: error === undefined ? undefined : { error } });
}

/** The author's `isFailure`, if it has an opinion. */
export function askAuthor(
  isFailure: BreakerOptions['isFailure'],
  tool: string,
  verdict: Verdict,
  durationMs: number,
): boolean | undefined {
  try {
    const { outcome, error, result, upstream } = verdict;
    const opinion: unknown = isFailure?.({
      tool,
      outcome,
      durationMs,
      error,
      result,
      status: upstream?.status,
    });
    return typeof opinion === 'boolean' ? opinion : undefined;
  } catch {
    warnOnce('isFailure', 'breaker.isFailure threw, so the default rule decides');
    return undefined;
  }
}
