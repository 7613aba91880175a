import { META } from '../../../protocol/conventions.js';
import { field, textField } from '../../../protocol/fields.js';
import { toToolError } from '../core/replies.js';
import { labelled, messageOf, readUpstream, upstreamLabel, upstreamOf } from '../core/upstream.js';
import { inWords } from '../duration.js';
import { deadlineOf, type JobEnding, type JobRecord } from './record.js';

// The SDKs read at most 10 MiB a message on stdio, and a reply holds the result twice.
const MAX_RESULT_BYTES = 2 * 1024 * 1024;

const NO_MESSAGE = 'failed with no message that can be reported';

function ownFailure(code: string, message: string): JobEnding {
  return { outcome: 'error', error: { code, message }, report: message };
}

export function failure(error: unknown, redact: (text: string) => string): JobEnding {
  const converted = field(error, 'isError') === true;
  const reply = converted ? error : toToolError(error);
  const upstream = readUpstream(field(reply, '_meta', META.error)) ?? upstreamOf(error);
  const message = textField(reply, 'content', '0', 'text') ?? 'The job failed and gave no reason';
  // The text of an `isError` result counts as a result, and so is not exported.
  const detail = converted ? '' : messageOf(error);
  // These two codes are reserved for the job's own deadline and for the server's stopping.
  const code = ['timeout', 'interrupted'].includes(upstream.code ?? '')
    ? `upstream_${upstream.code}`
    : upstream.code;
  return {
    outcome: 'error',
    error: { code: code ?? 'error', message, status: upstream.status },
    report:
      redact(labelled(upstream, detail)) || upstreamLabel(upstream) || (converted ? undefined : NO_MESSAGE),
  };
}

export function success(value: unknown, redact: (text: string) => string): JobEnding {
  if (field(value, 'isError') === true && Array.isArray(field(value, 'content')))
    return failure(value, redact);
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

export function pastDeadline(record: JobRecord, lastFailure?: string): JobEnding {
  const at = deadlineOf(record);
  if (record.cancelRequestedAt !== undefined) return { outcome: 'cancelled', at };
  const advice =
    record.startedAt === undefined
      ? 'It never left the queue, so it is safe to start it again later.'
      : 'Some of its work may have taken effect, so check before starting it again.';
  const lastCheck = lastFailure ? ` The last check failed with ${lastFailure}.` : '';
  const message = `The job timed out after ${inWords(record.timeoutMs)}.${lastCheck} ${advice}`;
  return {
    outcome: 'timeout',
    at,
    error: { code: 'timeout', message },
    report: lastCheck.trim() || undefined,
  };
}
