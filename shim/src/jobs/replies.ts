import { META } from '../../../protocol/conventions.js';
import { errorResult, type ToolErrorResult } from '../core/replies.js';
import type { Job } from './definition.js';
import { type JobRecord, stateOf } from './record.js';
import { pauseBetweenChecks } from './timing.js';

export interface JobReply {
  content: { type: 'text'; text: string }[];
  structuredContent: Record<string, unknown>;
  isError?: true;
  _meta?: Record<string, unknown>;
}

export const uriPrefix = (job: Job): string => `job://${job.name.toLowerCase()}/`;

export function describeProgress({ progress, startedAt }: JobRecord): string {
  if (!progress) return startedAt === undefined ? 'queued' : 'running';
  const count =
    progress.total === undefined ? `${progress.progress}` : `${progress.progress}/${progress.total}`;
  return progress.message ? `${count}, ${progress.message}` : count;
}

function describe({ tools, work }: Job, record: JobRecord, now: number): string {
  const { id, ending } = record;
  const again = `To run it again, call ${tools.start} without this job's idempotency_key.`;
  if (!ending) {
    const next = `Call ${tools.wait} with this id.`;
    if (record.cancelRequestedAt === undefined)
      return `Job ${id} is pending, not done (${describeProgress(record)}). ${next}`;
    const unstoppable = 'provider' in work && !work.provider.cancel;
    const news = unstoppable ? 'its provider cannot stop it, so it runs on' : 'it has not stopped yet';
    return `Job ${id} is cancel_requested: ${news}. ${next}`;
  }
  if (stateOf(record, now) === 'expired')
    return `Job ${id} is expired: its result was cleaned away. ${again}`;
  if (ending.outcome === 'ok') return `Job ${id} is ready. Result: ${JSON.stringify(ending.result)}`;
  if (ending.outcome === 'cancelled') return `Job ${id} is cancelled.`;
  return `Job ${id} failed: ${ending.error.message}`;
}

export function jobReply(job: Job, record: JobRecord, now: number): JobReply {
  const { id, progress, ending } = record;
  const state = stateOf(record, now);
  const pause = pauseBetweenChecks(job.pollIntervalMs, now - record.createdAt);
  return {
    content: [{ type: 'text', text: describe(job, record, now) }],
    structuredContent: {
      id,
      state,
      ...(!ending && progress && { progress: { ...progress, at: undefined } }),
      ...(!ending && { retry_after_seconds: Math.ceil(pause / 1_000) }),
      expires_at: new Date(record.expiresAt).toISOString(),
      resource_uri: uriPrefix(job) + id,
      ...(state === 'ready' && ending?.outcome === 'ok' && { result: ending.result }),
      ...(state === 'failed' && ending && 'error' in ending && { error: ending.error }),
    },
    ...((state === 'failed' || state === 'expired') && { isError: true }),
  };
}

/** Marks a failed start for the breaker. Later questions about a failed job are no new failures. */
export function withUpstream(reply: JobReply, { ending }: JobRecord): JobReply {
  if (ending?.outcome !== 'error') return reply;
  return { ...reply, _meta: { [META.error]: { status: ending.error.status } } };
}

export function unknownJob({ tools }: Job): ToolErrorResult {
  return errorResult(`Unknown job id. Pass the id exactly as ${tools.start} returned it.`, {});
}

export function refusedStart({ tools }: Job, why: 'conflict' | 'full'): ToolErrorResult {
  const text =
    why === 'conflict'
      ? 'Conflict: this idempotency_key was already used with other arguments, so nothing was started. Send the same arguments to get that job, or a new key to start another.'
      : `Too many jobs are waiting, so nothing was started. Call ${tools.start} again later.`;
  return errorResult(text, {});
}
