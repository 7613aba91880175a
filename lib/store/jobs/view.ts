import { z } from 'zod';
import { JOB_STATES } from '../../../protocol/conventions';
import { formatAge, formatDuration } from '../../model/format';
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
import type { ReportedJob } from '../db/schema';
import { type Usual, usualSchema } from '../rollups/usual';
import type { ServerRow } from '../servers/find-server';
import { isLost, isTimed } from './fold';

const STALLED_MS = MINUTE;
const MIN_OVERDUE_MS = 10 * SECOND;
const MIN_P99_SAMPLES = 10;
const UNFETCHED_MS = MINUTE;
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
  note: maybeText.describe('Why the job has its first mark, in words.'),
  declared: flag,
  synthetic: flag.describe('Whether the job is part of a made-up history.'),
  createdAt: time,
  ...each(maybeTime, 'endedAt', 'fetchedAt'),
  ageMs: maybeNumber.describe('From its start to its end, or to now. Null if either was not seen.'),
  queuedMs: maybeNumber.describe('Null for a declared job.'),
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

function whyRunsOn(job: JobRow, { listed }: JobContext, lost: boolean, now: number): string | undefined {
  const cutAt = job.cancelRequestedAt ?? (job.outcome === 'timeout' ? job.endedAt : null);
  if (cutAt === null || job.stoppedAt !== null) return undefined;
  const seenRunningAt = job.outcome ? listed?.arrivedAt : job.declared ? job.pendingAt : !lost && now;
  if (!seenRunningAt || seenRunningAt - cutAt <= STOPPING_MS) return undefined;
  return `still running ${formatAge(seenRunningAt - cutAt)} after ${job.cancelRequestedAt === null ? 'its deadline' : 'a cancel'}`;
}

function whyAbandoned(job: JobRow, now: number): string | undefined {
  const unpolledMs = now - (job.polledAt ?? job.createdAt);
  if (job.declared && !job.outcome && job.cancelRequestedAt === null && unpolledMs > UNPOLLED_MS)
    return `nobody has asked about it for ${formatAge(unpolledMs)}, so its end is unknown`;
  const isWaiting = job.outcome === 'ok' && job.fetchedAt === null && job.cancelRequestedAt === null;
  return isWaiting && now - (job.endedAt ?? now) > UNFETCHED_MS ? 'nobody fetched the result' : undefined;
}

export function viewOf(job: JobRow, context: JobContext, now: number): JobView {
  const { listed } = context;
  // A job that a heartbeat lists again is not lost, even if its instance was silent for a while.
  const lost = isLost(job) && !listed;
  const endedAt = lost ? job.lostAt : job.endedAt;
  const fullAgeMs = job.durationMs ?? Math.max(0, (endedAt ?? now) - job.createdAt);
  const ageMs = job.startSeen && (!job.outcome || isTimed(job)) ? Math.round(fullAgeMs) : null;
  const queuedMs = job.declared ? null : Math.round(job.queuedMs ?? fullAgeMs);
  const runningMs =
    job.queuedMs === null || ageMs === null ? null : Math.max(0, ageMs - Math.round(job.queuedMs));
  const fresh = !job.outcome && listed?.progressAgeMs !== null ? listed : undefined;
  const progressAt = fresh ? fresh.arrivedAt - (fresh.progressAgeMs ?? 0) : job.progressAt;
  const { progress, total, message } = fresh ?? job;
  const isRunning = endedAt === null && runningMs !== null;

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
    declared: job.declared,
    synthetic: job.instance === null && (job.endedAt ?? Infinity) <= (context.server.syntheticUntil ?? 0),
    createdAt: iso(job.createdAt),
    endedAt: isoOrNull(job.endedAt),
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
  const gapMs = context.usualGapMs ?? (progress === null ? undefined : ((fresh ?? job).longestGapMs ?? 0));
  const canStall = view.state === 'pending' && !abandoned && (job.declared || isRunning);
  // Of a declared job, nothing is known after the last reply.
  const known =
    job.declared && ageMs !== null ? { ...view, ageMs: (job.pendingAt ?? 0) - job.createdAt } : view;
  const notes: Record<JobMark, string | undefined> = {
    stalled: canStall ? whyStalled(known, gapMs) : undefined,
    lost: lost
      ? 'its process is gone, and none has taken it over'
      : job.outcome === 'lost'
        ? 'its process ended under it'
        : undefined,
    runs_on: whyRunsOn(job, context, lost, now),
    abandoned,
  };
  const marks = JOB_MARKS.filter((mark) => notes[mark]);
  return { ...view, marks, note: (marks[0] && notes[marks[0]]) ?? null };
}
