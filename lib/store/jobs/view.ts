import { z } from 'zod';
import { JOB_STATES, TASK_UNHEARD_MS } from '../../../protocol/conventions';
import { formatAge, formatCount, formatDuration } from '../../model/format';
import {
  each,
  flag,
  maybeNumber,
  maybeText,
  maybeTime,
  number,
  object,
  outcome,
  progress,
  text,
  time,
  where,
} from '../../model/shapes';
import { iso, isoOrNull, MINUTE, SECOND } from '../../model/time';
import type { JobRow } from '../db/job-schema';
import type { ReportedJob } from '../db/instance-schema';
import { type Usual, usualSchema } from '../rollups/usual';
import type { ServerRow } from '../servers/find-server';
import { isLost, isTimed, isWaiting, lacksState } from './fold';
import { whyEnded, whyLost } from './reasons';

const STALLED_MS = MINUTE;
const MIN_OVERDUE_MS = 10 * SECOND;
const MIN_P99_SAMPLES = 10;
export const UNFETCHED_MS = MINUTE;
export const UNPOLLED_MS = 5 * MINUTE;
const STOPPING_MS = 5 * SECOND;

/** The worst mark comes first. */
export const JOB_MARKS = ['stalled', 'lost', 'runs_on', 'abandoned'] as const;
export type JobMark = (typeof JOB_MARKS)[number];

export const jobSchema = object({
  id: text.describe('A one-way hash of the handle.'),
  ...where,
  name: text,
  state: z.enum([...JOB_STATES, 'lost']).exclude(['expired']),
  outcome: outcome.nullable(),
  marks: z.enum(JOB_MARKS).array(),
  note: maybeText.describe('Why the job has its first mark, or else what keeps its state from being known.'),
  reason: maybeText.describe('Why it failed, timed out, was cancelled or is lost. Every such job has one.'),
  failedChecks: number.describe('How many checks at its provider have failed since the last that worked.'),
  stateMissing: flag.describe("Whether a declared job's replies have no state where its declaration looks."),
  declared: flag,
  task: flag.describe('Whether it is a native task that was observed.'),
  waiting: flag.describe("Whether it is a task that waits for its caller's input."),
  waitedMs: number.describe('How much of its age it has waited for such input.'),
  synthetic: flag.describe('Whether the job is part of a made-up history.'),
  createdAt: time,
  endedAt: maybeTime.describe('For a lost job, when it was last known to be running.'),
  fetchedAt: maybeTime,
  ageMs: maybeNumber.describe('From its start to its end, or to now. Null if either was not seen.'),
  queuedMs: maybeNumber.describe('Null for a declared job and for a task.'),
  runningMs: maybeNumber.describe('Null for a declared job, and until a job leaves the queue.'),
  limitMs: maybeNumber,
  ...progress,
  quietMs: maybeNumber.describe('Since the last progress of a running job, or since its work began.'),
  polls: number,
  usual: usualSchema.nullable(),
  ...each(maybeText, 'error', 'client', 'instance'),
});
export type JobView = z.infer<typeof jobSchema>;

/** What is known of a job beside its own row. */
interface JobContext {
  server: ServerRow;
  name: string;
  usual: Usual | undefined;
  /** The median, over the kind's recent successes, of each one's longest gap between reports. */
  usualGapMs: number | undefined;
  /** What a live instance's last heartbeat says of it. */
  listed: (ReportedJob & { arrivedAt: number }) | undefined;
}

function stateOf(job: JobRow, lost: boolean): JobView['state'] {
  if (job.outcome)
    return job.outcome === 'ok' ? 'ready' : job.outcome === 'cancelled' ? 'cancelled' : 'failed';
  if (lost) return 'lost';
  return job.cancelRequestedAt === null ? 'pending' : 'cancel_requested';
}

/** Of a declared job or a task, nothing is known after it was last seen. */
function lastKnown(job: JobRow, view: JobView, now: number): JobView {
  if (view.ageMs === null || !(job.declared || view.task)) return view;
  const seenAt = job.pendingAt ?? 0;
  const quietMs = view.quietMs && Math.max(0, view.quietMs - (now - seenAt));
  return { ...view, quietMs, ageMs: seenAt - job.createdAt - view.waitedMs };
}

function whyStalled(view: JobView, gapMs: number | undefined): string | undefined {
  const { quietMs, ageMs, usual } = view;
  if (gapMs !== undefined) {
    if (quietMs === null || quietMs <= Math.max(STALLED_MS, 3 * gapMs)) return undefined;
    return `no progress for ${formatAge(quietMs)}`;
  }
  if (!usual || usual.samples < MIN_P99_SAMPLES || ageMs === null) return undefined;
  if (ageMs <= Math.max(MIN_OVERDUE_MS, 2 * usual.p99Ms)) return undefined;
  return `${formatAge(ageMs)} old, and p99 is ${formatDuration(usual.p99Ms)}`;
}

/** Says what hides the job's state. That explains a stall or an unknown end better than the silence does. */
function whyUnknown({ stateMissing }: JobView, { listed }: JobContext): string | undefined {
  if (stateMissing) return 'its replies have no state where its declaration looks: set statePath';
  if (!listed?.failedChecks) return undefined;
  const { count, error } = listed.failedChecks;
  const checks = count === 1 ? 'check' : `${formatCount(count)} checks`;
  return `the last ${checks} at its provider failed${error ? ` with ${error}` : ''}`;
}

function whyRunsOn(job: JobRow, { listed }: JobContext, lost: boolean, now: number): string | undefined {
  const cutAt = job.cancelRequestedAt ?? (job.outcome === 'timeout' ? job.endedAt : null);
  if (cutAt === null || job.stoppedAt !== null) return undefined;
  const seenRunningAt = job.outcome
    ? listed?.arrivedAt
    : job.declared || job.observer
      ? job.pendingAt
      : !lost && now;
  if (!seenRunningAt || seenRunningAt - cutAt <= STOPPING_MS) return undefined;
  return `still running ${formatAge(seenRunningAt - cutAt)} after ${job.cancelRequestedAt === null ? 'its deadline' : 'a cancel'}`;
}

function whyAbandoned(job: JobRow, now: number): string | undefined {
  if (isLost(job)) return undefined;
  const unpolledMs = now - (job.polledAt ?? job.createdAt);
  if (job.declared && !job.outcome && job.cancelRequestedAt === null && unpolledMs > UNPOLLED_MS)
    return `nobody has asked about it for ${formatAge(unpolledMs)}, so its end is unknown`;
  const unheardMs = now - (job.pendingAt ?? job.createdAt);
  if (job.observer && !job.outcome && unheardMs > TASK_UNHEARD_MS)
    return `nobody has asked about it for ${formatAge(unheardMs)}, so its end is unknown`;
  const isUnfetched = job.outcome === 'ok' && job.fetchedAt === null && job.cancelRequestedAt === null;
  return isUnfetched && now - (job.endedAt ?? now) > UNFETCHED_MS ? 'nobody fetched the result' : undefined;
}

export function viewOf(job: JobRow, context: JobContext, now: number): JobView {
  const { listed } = context;
  // A job that a heartbeat lists again is not lost, even if its instance was silent for a while.
  const lost = isLost(job) && !listed;
  const endedAt = lost ? job.lostAt : job.endedAt;
  const fullAgeMs = job.durationMs ?? Math.max(0, (endedAt ?? now) - job.createdAt);
  const ageMs = job.startSeen && (!job.outcome || isTimed(job)) ? Math.round(fullAgeMs) : null;
  const task = job.observer !== null;
  const waiting = isWaiting(job) && !lost;
  const waitedMs = Math.round((job.waitedMs ?? 0) + (waiting ? Math.max(0, now - job.waitingAt!) : 0));
  const queuedMs = job.declared || task ? null : Math.round(job.queuedMs ?? fullAgeMs);
  const idleMs = task ? waitedMs : job.queuedMs;
  const runningMs = idleMs === null || ageMs === null ? null : Math.max(0, ageMs - Math.round(idleMs));
  const fresh = !job.outcome && listed?.progressAgeMs !== null ? listed : undefined;
  const progressAt = fresh ? fresh.arrivedAt - (fresh.progressAgeMs ?? 0) : job.progressAt;
  const { progress, total, message } = fresh ?? job;
  const isRunning = endedAt === null && runningMs !== null && !waiting;

  const view: JobView = {
    id: job.id,
    server: context.server.name,
    environment: context.server.environment,
    name: context.name,
    state: stateOf(job, lost),
    outcome: job.outcome,
    error: job.error,
    marks: [],
    note: null,
    reason: lost ? whyLost(job) : whyEnded(job),
    failedChecks: job.outcome ? 0 : (listed?.failedChecks?.count ?? 0),
    stateMissing: lacksState(job) && !lost,
    declared: job.declared,
    task,
    waiting,
    waitedMs,
    synthetic: job.instance === null && (job.endedAt ?? Infinity) <= (context.server.syntheticUntil ?? 0),
    createdAt: iso(job.createdAt),
    endedAt: isoOrNull(endedAt),
    ageMs,
    queuedMs,
    runningMs,
    limitMs: job.limitMs,
    progress,
    total,
    message,
    quietMs: isRunning ? Math.round(progressAt === null ? runningMs : Math.max(0, now - progressAt)) : null,
    polls: job.polls,
    fetchedAt: isoOrNull(job.fetchedAt),
    usual: context.usual ?? null,
    client: job.client,
    instance: job.instance,
  };

  const abandoned = whyAbandoned(job, now);
  const ownGapMs = (fresh ?? job).longestGapMs;
  // A task's single status message does not show that it reports as it goes.
  const reports = task ? !!progress || ownGapMs !== null : progress !== null;
  const gapMs = context.usualGapMs ?? (reports ? (ownGapMs ?? 0) : undefined);
  const canStall =
    view.state === 'pending' && !abandoned && !view.stateMissing && (job.declared || isRunning);
  const stalled = canStall ? whyStalled(lastKnown(job, view, now), gapMs) : undefined;
  const unknown = job.outcome || lost ? undefined : whyUnknown(view, context);
  const notes: Record<JobMark, string | undefined> = {
    stalled: stalled && (unknown ?? stalled),
    lost: lost || job.outcome === 'lost' ? whyLost(job) : undefined,
    runs_on: whyRunsOn(job, context, lost, now),
    abandoned: abandoned && (unknown ?? abandoned),
  };
  const marks = JOB_MARKS.filter((mark) => notes[mark]);
  return { ...view, marks, note: (marks[0] && notes[marks[0]]) ?? unknown ?? null };
}
