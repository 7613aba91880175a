/** Says in words why a job ended badly, also where its server reported no text. */
import { formatDuration } from '../../model/format';
import { SECOND } from '../../model/time';
import type { JobRow } from '../db/job-schema';

// A cancel is reported when its call returns, which is a moment after the end that it caused.
const CANCEL_CALL_MS = 5 * SECOND;

function whyCancelled({
  cancelRequestedAt,
  endedAt,
  waitingAt,
  pendingAt,
  declared,
  observer,
}: JobRow): string {
  if (cancelRequestedAt !== null && cancelRequestedAt <= (endedAt ?? 0) + CANCEL_CALL_MS)
    return 'its caller cancelled it';
  if (waitingAt !== null && waitingAt >= (pendingAt ?? 0))
    return 'its caller never gave the input that it asked for';
  return declared || observer
    ? 'its server cancelled it, and no caller was seen to ask'
    : 'its provider cancelled it';
}

function whyTimedOut({ error, declared, observer, limitMs, queuedMs }: JobRow): string {
  if (declared) return 'its server replied that it timed out';
  const deadline = limitMs === null ? 'its deadline' : `its deadline of ${formatDuration(limitMs)}`;
  if (observer) return error ?? `it passed ${deadline}`;
  const passed = queuedMs === null ? `it was still in the queue at ${deadline}` : `it passed ${deadline}`;
  return error ? `${passed}. ${error}` : passed;
}

export function whyLost({ outcome, declared, observer }: JobRow): string {
  if (outcome) return observer ? 'its server no longer knows it' : 'its process ended under it';
  return declared
    ? 'the process that answered for it is gone, and no other has answered since'
    : 'its process is gone, and none has taken it over';
}

/** Gives null for a success, and for a job that has no outcome yet. */
export function whyEnded(job: JobRow): string | null {
  const { outcome, error, declared, observer } = job;
  if (outcome === null || outcome === 'ok') return null;
  if (outcome === 'cancelled') return whyCancelled(job);
  if (outcome === 'timeout') return whyTimedOut(job);
  if (outcome === 'lost') return whyLost(job);
  if (error) return error;
  if (outcome === 'caller_error') return 'its server refused the request as invalid';
  if (declared) return 'its server replied that it failed, and the text of that reply is private';
  return `${observer ? 'failed with no message, or ' : ''}returned an error result, whose text is private`;
}
