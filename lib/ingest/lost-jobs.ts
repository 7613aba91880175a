import { and, eq, isNull, not, sql } from 'drizzle-orm';
import { iso, MINUTE } from '../model/time';
import type { Db } from '../store/db/database';
import { type JobRow, jobs } from '../store/db/job-schema';
import { instances, series, servers } from '../store/db/schema';
import { isActiveJob } from '../store/jobs/store-jobs';
import type { IngestItem } from './item';

// This leaves time for the span of a job's end to arrive, even from a shim that is backing off.
const OVERDUE_MS = MINUTE;

function loss(job: JobRow, name: string, at: number): Extract<IngestItem, { type: 'job' }>['job'] {
  const nothing = { traceId: null, state: null, tool: null, client: null, callOutcome: null, callMs: null };
  const { id: jobId, instance } = job;
  return {
    name,
    // The time serves as the span's id, so that replicas that find the same loss count it once.
    line: {
      ...nothing,
      jobId,
      spanId: at.toString(16).padStart(16, '0'),
      at,
      event: 'lost',
      instance,
      progress: null,
      total: null,
      message: null,
    },
    declared: false,
    ageMs: null,
    queuedMs: null,
    durationMs: null,
    outcome: null,
    endUnseen: false,
    error: null,
    progressAgeMs: null,
    longestGapMs: null,
    limitMs: null,
    holdMs: null,
    pollIntervalMs: null,
    auto: false,
  };
}

/** Finds jobs whose process has stopped or gone silent, and those long past their deadline with no reported end. */
export async function findLostJobs(db: Db, listeningSince: number, now: number): Promise<IngestItem[]> {
  // A serverless function may be only frozen, and go on with the job when it wakes.
  const ownerGone = sql`${instances.phase} in ('silent', 'stopped', 'crashed') and not ${instances.ephemeral}`;
  const deadline = sql`${jobs.createdAt} + ${jobs.limitMs} * interval '1 millisecond'`;
  const overdue = sql`greatest(${deadline}, ${jobs.storedAt}, ${iso(listeningSince === -Infinity ? 0 : listeningSince)}::timestamptz) < ${iso(now - OVERDUE_MS)}::timestamptz and ${jobs.limitMs} is not null`;
  const rows = await db
    .select({ job: jobs, name: series.name, server: servers, heardAt: instances.sentAt })
    .from(jobs)
    .innerJoin(series, eq(series.id, jobs.seriesId))
    .innerJoin(servers, eq(servers.id, jobs.serverId))
    .leftJoin(instances, and(eq(instances.serverId, jobs.serverId), eq(instances.instance, jobs.instance)))
    .where(and(isNull(jobs.outcome), isActiveJob, not(jobs.declared), sql`((${ownerGone}) or (${overdue}))`))
    .limit(5_000);
  return rows.map(({ job, name, server, heardAt }) => {
    // A lost job ends when it was last known to be running.
    const at = Math.max(
      job.ownedAt ?? job.createdAt,
      Math.min(heardAt ?? 0, Math.round(job.createdAt + (job.limitMs ?? Infinity))),
    );
    const origin = {
      name: server.name,
      environment: server.environment,
      version: null,
      synthetic: false,
      byCaller: false,
      at,
    };
    return { type: 'job', origin, job: loss(job, name, at) };
  });
}
