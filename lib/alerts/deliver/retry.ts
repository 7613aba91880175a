import { DAY, HOUR, MINUTE, SECOND } from '../../model/time';
import type { ChannelType } from '../message/channel-type';
import type { SendResult } from '../message/send';

export const GIVE_UP_MS = DAY;
const MAX_BACKOFF_MS = MINUTE;
const MAX_RETRY_AFTER_MS = HOUR;

/** How one attempt to deliver a message went, and how long to wait before the next. */
export interface AttemptReport {
  state: 'pending' | 'delivered' | 'failed';
  result: string;
  waitMs: number;
  /** The receiver asked for this pause, so the channel's other messages wait too. */
  asked: boolean;
}

function retryAfterMs(header: string | undefined, now: number): number {
  const ms = /^\s*\d+(\.\d+)?\s*$/.test(header ?? '')
    ? Number(header) * SECOND
    : Date.parse(header ?? '') - now;
  return Math.min(MAX_RETRY_AFTER_MS, Math.max(0, ms || 0));
}

/**
 * Nearly everything is tried again, since a wrong key or a receiver's bug may be mended and a page must not be
 * lost. The channel's type names the exceptions.
 */
export function reportOn(
  answer: SendResult,
  type: ChannelType,
  attempt: { number: number; ageMs: number; jitter: number },
  now: number,
): AttemptReport {
  const status = 'status' in answer ? answer.status : 0;
  const result =
    'failure' in answer
      ? answer.failure
      : `HTTP ${status}${status >= 300 && status < 400 ? ', and redirects are not followed' : ''}`;
  if (status >= 200 && status < 300) return { state: 'delivered', result, waitMs: 0, asked: false };
  const hopeless = type.givesUpOn.includes(status);
  const askedMs = 'status' in answer ? retryAfterMs(answer.retryAfter, now) : 0;
  const backoffMs = Math.min(MAX_BACKOFF_MS, SECOND * 2 ** (attempt.number - 1)) * (1 + attempt.jitter / 4);
  return {
    state: hopeless || attempt.ageMs >= GIVE_UP_MS ? 'failed' : 'pending',
    result,
    waitMs: Math.ceil(Math.max(askedMs, backoffMs)),
    asked: askedMs > 0,
  };
}
