/** How a job reads as a task, in each form of the protocol. */
import type { TaskForm, TaskStatus, TaskToWrite } from '../../core/task-protocol.js';
import type { Job } from '../definition.js';
import type { JobRecord } from '../record.js';
import { describeProgress, type JobReply, jobReply } from '../replies.js';
import { pauseBetweenChecks } from '../timing.js';

export function statusOf(form: TaskForm, { ending, cancelRequestedAt }: JobRecord): TaskStatus {
  // A legacy task is cancelled as soon as that is asked, and must stay so even if its work runs on.
  if (ending?.outcome === 'cancelled' || (form === 'legacy' && cancelRequestedAt !== undefined))
    return 'cancelled';
  if (!ending) return 'working';
  // The modern form keeps `failed` for JSON-RPC errors, and a failed job has an `isError` result.
  return ending.outcome === 'ok' || form === 'modern' ? 'completed' : 'failed';
}

/** The message never holds the id, since a wrapper or a client's guard may export it. */
function statusMessageOf(record: JobRecord): string | undefined {
  const { ending, cancelRequestedAt } = record;
  if (ending) return 'error' in ending ? ending.error.message : undefined;
  return cancelRequestedAt === undefined ? describeProgress(record) : 'asked to stop, but still running';
}

export function taskOf(form: TaskForm, job: Job, record: JobRecord, now: number): TaskToWrite {
  const { id, createdAt, startedAt = 0, progress, cancelRequestedAt = 0, ending } = record;
  return {
    taskId: id,
    status: statusOf(form, record),
    statusMessage: statusMessageOf(record),
    createdAt,
    updatedAt: Math.max(createdAt, startedAt, progress?.at ?? 0, cancelRequestedAt, ending?.at ?? 0),
    ttlMs: record.expiresAt - createdAt,
    pollIntervalMs: pauseBetweenChecks(job.pollIntervalMs, now - createdAt),
  };
}

/** The get tool's reply. A cancelled job's is marked as an error, so that nobody takes it for the tool's result. */
export function taskResult(job: Job, record: JobRecord, now: number): JobReply {
  const reply = jobReply(job, record, now);
  return record.ending?.outcome === 'ok' ? reply : { ...reply, isError: true };
}
