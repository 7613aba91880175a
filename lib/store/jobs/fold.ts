/** A job is the fold of its spans. Every step is a minimum, a maximum or a sum, so their order plays no part. */
import type { Outcome } from '../../../protocol/conventions';
import type { Call } from '../../model/call';
import { MINUTE, SECOND } from '../../model/time';
import type { JobEventRow, JobRow } from '../db/job-schema';

export type JobUpdate = JobReport & { serverId: number; seriesId: number };

const OWNERS_EVENTS: readonly string[] = ['queued', 'resumed', 'started', 'progress'];
// A wait that held this long saw the end as it came. A shorter one may only have slept before its first look.
const BLOCKED_MS = 10 * SECOND;
// An end that was noticed later than this after the last look gives no usable duration.
const MAX_UNWATCHED_MS = MINUTE;
const MIN_OVERRUN_MS = SECOND;

type Maybe = number | null;
const minOf = (a: Maybe, b: Maybe): Maybe => (a === null || b === null ? (a ?? b) : Math.min(a, b));
const maxOf = (a: Maybe, b: Maybe): Maybe => (a === null || b === null ? (a ?? b) : Math.max(a, b));

/** Builds the job's row from one span alone. */
function rowOf(update: JobUpdate, storedAt: number): JobRow {
  const { serverId, seriesId, line, declared, ageMs, durationMs, outcome, progressAgeMs } = update;
  const { at, event, state, callOutcome, callMs } = line;
  const when = (holds: boolean): Maybe => (holds ? at : null);
  const createdAt = Math.round(at - (ageMs ?? callMs ?? 0));
  const isPoll = event === 'get' || event === 'wait';
  const delivered =
    event === 'read' || (event !== 'cancel' && (callOutcome === 'ok' || callOutcome === 'error'));
  const isOwner = OWNERS_EVENTS.includes(event);
  const watched = event === 'start' || (event === 'wait' && (callMs ?? 0) >= BLOCKED_MS);
  return {
    serverId,
    id: line.jobId,
    seriesId,
    declared,
    createdAt,
    startSeen: ageMs !== null || event === 'start',
    client: event === 'start' ? line.client : null,
    limitMs: update.limitMs,
    queuedMs: update.queuedMs,
    cancelRequestedAt: when(
      event === 'cancel_requested' || (event === 'cancel' && (!outcome || outcome === 'cancelled')),
    ),
    endedAt: outcome && (durationMs === null ? at : Math.min(at, Math.round(createdAt + durationMs))),
    outcome,
    error: update.error,
    durationMs: outcome && durationMs,
    endUnseen: update.endUnseen,
    stoppedAt: when(event === 'stopped' && outcome !== null),
    polls: Number(isPoll),
    polledAt: when(isPoll || event === 'start'),
    pendingAt: when(declared && (state === 'pending' || (watched && state !== null))),
    fetchedAt: when(delivered && (state === 'ready' || state === 'failed')),
    instance: isOwner ? line.instance : null,
    ownedAt: when(isOwner),
    lostAt: when(event === 'lost'),
    progress: line.progress,
    total: line.total,
    message: line.message,
    progressAt: line.progress === null ? null : Math.round(at - (progressAgeMs ?? 0)),
    longestGapMs: update.longestGapMs,
    storedAt,
  };
}

/** Picks the row with the later time, or the earlier for `endedAt`. A row without one loses, and `text` breaks ties. */
function pick(
  a: JobRow,
  b: JobRow,
  key: 'ownedAt' | 'progressAt' | 'endedAt',
  text: (row: JobRow) => unknown,
): JobRow {
  const [first, second] = [a[key], b[key]];
  if (first === null || second === null) return first === null ? b : a;
  if (first === second) return JSON.stringify(text(a)) >= JSON.stringify(text(b)) ? a : b;
  return first < second === (key === 'endedAt') ? a : b;
}

export function fold(job: JobRow | undefined, update: JobUpdate, now: number): JobRow {
  const next = rowOf(update, now);
  if (!job) return next;
  const { endedAt, outcome, durationMs } = pick(job, next, 'endedAt', (row) => row.outcome);
  const { instance, ownedAt } = pick(job, next, 'ownedAt', (row) => row.instance);
  const { progress, total, message, progressAt } = pick(job, next, 'progressAt', (row) => [
    row.progress,
    row.message,
  ]);
  return {
    ...next,
    seriesId: job.seriesId,
    declared: job.declared || next.declared,
    createdAt: Math.min(job.createdAt, next.createdAt),
    startSeen: job.startSeen || next.startSeen,
    client: [job.client, next.client].filter((name) => name !== null).toSorted()[0] ?? null,
    limitMs: maxOf(job.limitMs, next.limitMs),
    queuedMs: maxOf(job.queuedMs, next.queuedMs),
    cancelRequestedAt: minOf(job.cancelRequestedAt, next.cancelRequestedAt),
    endedAt,
    outcome,
    durationMs,
    error: job.error ?? next.error,
    endUnseen: job.endUnseen || next.endUnseen,
    stoppedAt: maxOf(job.stoppedAt, next.stoppedAt),
    polls: job.polls + next.polls,
    polledAt: maxOf(job.polledAt, next.polledAt),
    pendingAt: maxOf(job.pendingAt, next.pendingAt),
    fetchedAt: minOf(job.fetchedAt, next.fetchedAt),
    instance,
    ownedAt,
    lostAt: maxOf(job.lostAt, next.lostAt),
    progress,
    total,
    message,
    progressAt,
    longestGapMs: maxOf(job.longestGapMs, next.longestGapMs),
  };
}

/** Whether the job's process is gone, and no other has taken it over. */
export const isLost = ({ outcome, lostAt, ownedAt }: JobRow): boolean =>
  outcome === null && lostAt !== null && lostAt >= (ownedAt ?? 0);

/** Whether it is known how long the job took. */
export function isTimed(job: JobRow): boolean {
  if (!job.declared) return !job.endUnseen;
  return job.startSeen && (job.endedAt ?? 0) - (job.pendingAt ?? job.createdAt) <= MAX_UNWATCHED_MS;
}

/** What the job adds to its kind's figures, once it is over. */
export function countedAs(job: JobRow): Call | undefined {
  const endedAt = isLost(job) ? job.lostAt : job.endedAt;
  if (endedAt === null) return undefined;
  const overrunMs = (job.stoppedAt ?? 0) - endedAt;
  return {
    serverId: job.serverId,
    seriesId: job.seriesId,
    toolCall: false,
    wait: false,
    untimed: !isTimed(job),
    outcome: job.outcome ?? 'lost',
    inferred: false,
    endedAt,
    durationMs: job.durationMs ?? Math.max(0, endedAt - job.createdAt),
    overrunMs: job.outcome !== 'ok' && overrunMs > MIN_OVERRUN_MS ? overrunMs : 0,
  };
}

/** What one span says of a job: a line of its timeline, and how the job stood then. */
export interface JobReport {
  name: string;
  line: Omit<JobEventRow, 'serverId'>;
  /** The job is behind hand-written tools, so only their replies tell of it. */
  declared: boolean;
  ageMs: number | null;
  queuedMs: number | null;
  durationMs: number | null;
  outcome: Outcome | null;
  endUnseen: boolean;
  error: string | null;
  progressAgeMs: number | null;
  longestGapMs: number | null;
  limitMs: number | null;
  holdMs: number | null;
  pollIntervalMs: number | null;
  auto: boolean;
}
