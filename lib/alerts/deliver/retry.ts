import { HOUR, MINUTE, SECOND } from '../../model/time';
import type { ChannelType } from '../message/channel-type';
import { reasonIn } from '../message/reason';
import type { SendResult } from '../message/send';

const MAX_BACKOFF_MS = MINUTE;
const MAX_RETRY_AFTER_MS = HOUR;
// A refusal is mostly mended by an edit, which ends the wait. It can also be mended at the receiver's end.
const AFTER_REFUSAL_MS = 15 * MINUTE;
// With these statuses, a receiver or its proxy may have acted on the message all the same.
const UNCERTAIN_STATUSES = [500, 502, 504];

/** How one attempt to deliver a message went, and how long to wait before the next. */
export interface AttemptReport {
  /** `refused` will happen again until somebody mends something. `interrupted` means that Tailwatch was stopping. */
  outcome: 'delivered' | 'failed' | 'refused' | 'interrupted';
  result: string;
  mayHaveArrived: boolean;
  waitMs: number;
  /** The pause that the receiver asked for, which the channel's other messages keep too. */
  askedMs: number;
}

function retryAfterMs(header: string | undefined, now: number): number {
  const ms = /^\s*\d+(\.\d+)?\s*$/.test(header ?? '')
    ? Number(header) * SECOND
    : Date.parse(header ?? '') - now;
  return Math.ceil(Math.min(MAX_RETRY_AFTER_MS, Math.max(0, ms || 0)));
}

/** Everything is tried again, since a wrong key or a receiver's bug may be mended and a page must not be lost. */
export function reportOn(
  answer: SendResult,
  type: ChannelType,
  attempt: { number: number; jitter: number; secrets: readonly string[] },
  now: number,
): AttemptReport {
  const doubled = Math.min(MAX_BACKOFF_MS, SECOND * 2 ** (attempt.number - 1));
  const backoffMs = Math.ceil(doubled * (1 + attempt.jitter / 4));
  if ('failure' in answer) {
    const { failure: result, wasSent: mayHaveArrived } = answer;
    return { outcome: 'failed', result, mayHaveArrived, waitMs: backoffMs, askedMs: 0 };
  }
  const { status, retryAfter, body = '' } = answer;
  if (status >= 200 && status < 300)
    return { outcome: 'delivered', result: `HTTP ${status}`, mayHaveArrived: true, waitMs: 0, askedMs: 0 };
  const isRedirect = status >= 300 && status < 400;
  const reason = isRedirect ? 'redirects are not followed' : reasonIn(body, attempt.secrets);
  const isRefusal = type.refusesWith.includes(status);
  const askedMs = retryAfterMs(retryAfter, now);
  return {
    outcome: isRefusal ? 'refused' : 'failed',
    result: `HTTP ${status}${answer.proxy ? ` through the proxy in ${answer.proxy}` : ''}${reason && `: ${reason}`}`,
    mayHaveArrived: UNCERTAIN_STATUSES.includes(status),
    waitMs: Math.max(askedMs, isRefusal ? AFTER_REFUSAL_MS : backoffMs),
    askedMs,
  };
}
