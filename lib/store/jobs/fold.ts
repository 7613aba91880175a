/** A job is the fold of its spans. Every step is a minimum, a maximum or a sum, so their order plays no part. */
import { type Outcome, TASK_OBSERVERS } from '../../../protocol/conventions';
import type { Call } from '../../model/call';
import { pick as pickKeys } from '../../model/collections';
import { MINUTE, SECOND } from '../../model/time';
import type { JobEventRow, JobRow } from '../db/job-schema';

export type JobUpdate = JobReport & { serverId: number; seriesId: number };

const OWNERS_EVENTS: readonly string[] = ['queued', 'resumed', 'started', 'progress'];
// A wait that held this long saw the end as it came. A shorter one may only have slept before its first look.
const BLOCKED_MS = 10 * SECOND;
// An end that was noticed later than this after the last look gives no usable duration.
const MAX_UNWATCHED_MS = MINUTE;
const MIN_OVERRUN_MS = SECOND;
// Where a task's observers disagree, the earlier in this list knew more. One that times a task out cancels it, and
// only the result shows that a completed task failed.
const TASK_OUTCOMES: readonly (Outcome | null)[] = [
  'timeout',
  'cancelled',
  'error',
  'caller_error',
  'ok',
  'lost',
  null,
];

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
  const isOwner = declared ? state === 'pending' : OWNERS_EVENTS.includes(event);
  const watched = event === 'start' || (event === 'wait' && (callMs ?? 0) >= BLOCKED_MS);
  return {
    serverId,
    id: line.jobId,
    seriesId,
    declared,
    observer: line.observer,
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
    statelessAt: when(declared && isPoll && callOutcome === 'ok' && state === null),
    fetchedAt: when(delivered && update.fetched !== false && (state === 'ready' || state === 'failed')),
    waitingAt: null,
    waitedMs: update.waitedMs,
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

/** Adds what a task's span means beyond any job's. */
function taskRowOf(update: JobUpdate, storedAt: number): JobRow {
  const { named, outcome, line } = update;
  const { at, observer } = line;
  const isPending = outcome === null && line.event !== 'lost';
  // The task may be in a shared store, so an instance that only answered a poll shows it alive, but does not own it.
  const isHost = named && (observer === 'server' || observer === 'wrapper');
  return {
    ...rowOf(update, storedAt),
    startSeen: named || update.ageMs !== null,
    pendingAt: isPending ? at : null,
    waitingAt: isPending && update.waiting ? at : null,
    fetchedAt: update.fetched ? at : null,
    instance: isPending && isHost ? line.instance : null,
    ownedAt: isPending ? at : null,
  };
}

export function fold(job: JobRow | undefined, update: JobUpdate, now: number): JobRow {
  const next = (update.line.observer ? taskRowOf : rowOf)(update, now);
  if (!job) return next;
  if (job.observer && next.observer) return mergeTask(job, next, update.named);
  if (!job.observer && !next.observer) return merge(job, next);
  // A job that `registerJob` serves as a task reports itself in full.
  return job.observer ? next : job;
}

/** A task can be seen by several instances of its server, and by a wrapper and a caller too. */
function mergeTask(job: JobRow, next: JobRow, isNamed: boolean): JobRow {
  const both = [job, next];
  const farther = TASK_OBSERVERS.indexOf(job.observer!) - TASK_OBSERVERS.indexOf(next.observer!);
  const closest = farther === 0 ? undefined : farther > 0 ? next : job;
  const rank = ({ outcome }: JobRow): number =>
    TASK_OUTCOMES.indexOf(TASK_OUTCOMES.includes(outcome) ? outcome : 'error');
  const best = both.filter((row) => rank(row) === Math.min(...both.map(rank)));
  // A task that one observer lost sight of has its real end from another.
  const ended = both.filter((row) => row.outcome && (row.outcome !== 'lost' || best.includes(row)));
  return {
    ...merge(job, next),
    ...(closest && pickKeys(closest, 'observer', 'polls', 'instance', 'ownedAt', 'lostAt')),
    seriesId: isNamed ? next.seriesId : job.seriesId,
    outcome: firstOf(best.map((row) => row.outcome)),
    error: firstOf(best.map((row) => row.error)),
    endedAt: ended.map((row) => row.endedAt).reduce(minOf, null),
    durationMs: ended.map((row) => row.durationMs).reduce(minOf, null),
    endUnseen: ended.length > 0 && ended.every((row) => row.endUnseen),
  };
}

const firstOf = <Text extends string>(texts: (Text | null)[]): Text | null =>
  texts.filter((text) => text !== null).toSorted((a, b) => (a < b ? -1 : 1))[0] ?? null;

function merge(job: JobRow, next: JobRow): JobRow {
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
    client: firstOf([job.client, next.client]),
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
    statelessAt: maxOf(job.statelessAt, next.statelessAt),
    fetchedAt: minOf(job.fetchedAt, next.fetchedAt),
    waitingAt: maxOf(job.waitingAt, next.waitingAt),
    waitedMs: maxOf(job.waitedMs, next.waitedMs),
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

/** Whether a declared job's newest reply had no state, so that its end would pass unseen. */
export const lacksState = ({ outcome, statelessAt, pendingAt }: JobRow): boolean =>
  outcome === null && statelessAt !== null && statelessAt >= (pendingAt ?? 0);

/** Whether a task was waiting for its caller's input when it was last seen. */
export const isWaiting = ({ outcome, waitingAt, pendingAt }: JobRow): boolean =>
  outcome === null && waitingAt !== null && waitingAt >= (pendingAt ?? 0);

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
    durationMs: Math.max(0, (job.durationMs ?? endedAt - job.createdAt) - (job.waitedMs ?? 0)),
    overrunMs: job.outcome !== 'ok' && overrunMs > MIN_OVERRUN_MS ? overrunMs : 0,
  };
}

/** What one span says of a job: a line of its timeline, and how the job stood then. */
export interface JobReport {
  name: string;
  line: Omit<JobEventRow, 'serverId'>;
  /** The job is behind hand-written tools, so only their replies tell of it. */
  declared: boolean;
  /** Whoever did not see a task's start cannot name its kind. */
  named: boolean;
  /** The observer of this task knows that `registerJob` reports it too. */
  served: boolean;
  waiting: boolean;
  waitedMs: number | null;
  /** The reply gave the caller the task's result. Only a task's spans say. */
  fetched: boolean | null;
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
  /** The bounds of a deadline that follows the advice. */
  autoMinMs: number | null;
  autoMaxMs: number | null;
}
