/** What a call's ending means to a breaker. An `override` is the answer of the user's `isFailure`. */
import { META, type Outcome, REFUSED_BY_SERVER } from '../../../protocol/conventions.js';
import { field } from '../../../protocol/fields.js';
import { warnOnce } from '../warn.js';
import type { Health } from './breaker.js';
import type { CallEnding } from './ending.js';
import type { BreakerOptions } from './options.js';
import { blamesRequest, upstreamLabel } from './upstream.js';

/** Tells the breaker that admitted a call how it ended, and after how long. */
export type BreakerTicket = (ending: CallEnding, durationMs: number) => void;

export function healthOf({ outcome, upstream, inputRequired }: CallEnding, override?: boolean): Health {
  if (override ?? (outcome === 'timeout' || (upstream && !blamesRequest(upstream.status)))) {
    const reason =
      outcome === 'timeout' ? 'timed out' : upstream && (upstreamLabel(upstream) || 'an exception');
    return { kind: 'failure', reason: reason ?? outcome.replace('_', ' ') };
  }
  return { kind: (outcome === 'ok' || outcome === 'error') && !inputRequired ? 'success' : 'none' };
}

const CLIENT_FAILURES: Partial<Record<Outcome, string>> = {
  client_timeout: 'timed out',
  rejected: REFUSED_BY_SERVER,
  lost: 'the connection closed',
};

/** A client also counts its own timeouts. To it an `isError` result or a JSON-RPC error shows a server that works. */
export function healthForClient(ending: CallEnding, override?: boolean): Health {
  // One tool that was turned off by hand must not cost the caller all the others.
  if (field(ending.result, '_meta', META.override) === true) return { kind: 'none' };
  const reason = CLIENT_FAILURES[ending.outcome];
  if (reason && override !== false) return { kind: 'failure', reason };
  const isAnswer = ending.result !== undefined || Number(field(ending.error, 'code')) < 0;
  return healthOf(isAnswer ? { ...ending, upstream: undefined } : ending, override);
}

export function askIsFailure(
  isFailure: BreakerOptions['isFailure'],
  tool: string,
  { outcome, error, result, upstream }: CallEnding,
  durationMs: number,
): boolean | undefined {
  try {
    const status = upstream?.status;
    const answer: unknown = isFailure?.({ tool, outcome, durationMs, error, result, status });
    return typeof answer === 'boolean' ? answer : undefined;
  } catch {
    warnOnce('isFailure', 'breaker.isFailure threw, so the default rule decides');
    return undefined;
  }
}
