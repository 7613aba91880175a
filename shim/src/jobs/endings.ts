import { META } from '../../../protocol/conventions.js';
import { field, textField } from '../../../protocol/fields.js';
import { inWords } from '../duration.js';
import { toToolError } from '../replies.js';
import { messageOf, readUpstream, upstreamLabel, upstreamOf } from '../upstream.js';
import { deadlineOf, type Ending, type JobRecord } from './record.js';

// The SDKs read at most 10 MiB a message on stdio, and a reply holds the result twice.
export const MAX_RESULT_BYTES = 2 * 1024 * 1024;

function ownFailure(code: string, message: string): Ending {
  return { outcome: 'error', error: { code, message }, report: message };
}

/** `exportable` hides the job's arguments. */
export function failure(error: unknown, exportable: (text: string) => string): Ending {
  const converted = field(error, 'isError') === true;
  const reply = converted ? error : toToolError(error);
  const upstream = readUpstream(field(reply, '_meta', META.error)) ?? upstreamOf(error);
  const message = textField(reply, 'content', '0', 'text') ?? 'The job failed and gave no reason';
  const label = upstreamLabel(upstream);
  // The text of an `isError` result is a result, and stays in the process.
  const detail = converted ? '' : messageOf(error);
  // These two codes are promised to mean the job's own deadline and the server's own end.
  const code = ['timeout', 'interrupted'].includes(upstream.code ?? '')
    ? `upstream_${upstream.code}`
    : upstream.code;
  return {
    outcome: 'error',
    error: { code: code ?? 'error', message, status: upstream.status },
    report: exportable(detail.includes(label) ? detail : `${label} ${detail}`) || label,
  };
}

export function success(value: unknown, exportable: (text: string) => string): Ending {
  if (field(value, 'isError') === true && Array.isArray(field(value, 'content')))
    return failure(value, exportable);
  let json: string;
  try {
    json = JSON.stringify(value) ?? 'null';
  } catch {
    return ownFailure('bad_result', 'The job finished, but its result cannot be written as JSON.');
  }
  if (Buffer.byteLength(json) > MAX_RESULT_BYTES) {
    const limit = `${MAX_RESULT_BYTES / 1024 / 1024} MiB`;
    return ownFailure('result_too_large', `The job finished, but its result is over the limit of ${limit}.`);
  }
  return { outcome: 'ok', result: JSON.parse(json) };
}

export function pastDeadline(record: JobRecord, lastTrouble?: string): Ending {
  const at = deadlineOf(record);
  if (record.cancelRequestedAt !== undefined) return { outcome: 'cancelled', at };
  const advice =
    record.startedAt === undefined
      ? 'It never left the queue, so it is safe to start it again later.'
      : 'Some of its work may have taken effect, so check before starting it again.';
  const trouble = lastTrouble ? ` The last check failed with ${lastTrouble}.` : '';
  const message = `The job timed out after ${inWords(record.timeoutMs)}.${trouble} ${advice}`;
  return { outcome: 'timeout', at, error: { code: 'timeout', message }, report: trouble.trim() || undefined };
}
