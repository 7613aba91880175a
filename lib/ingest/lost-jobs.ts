import { and, eq, not, or, sql } from 'drizzle-orm';
import { TASK_UNHEARD_MS } from '../../protocol/conventions';
import { pick } from '../model/collections';
import { HOUR, iso, MINUTE } from '../model/time';
import type { Db } from '../store/db/database';
import { jobs } from '../store/db/job-schema';
import { series, servers } from '../store/db/schema';
import { instances } from '../store/db/instance-schema';
import { isActiveJob } from '../store/jobs/store-jobs';
import type { IngestItem } from './item';
import { reportOf } from './read-job';

// This leaves time for the span of a job's end to arrive, even from a shim that is backing off.
const OVERDUE_MS = MINUTE;

/** Finds jobs whose process has stopped or gone silent, and those long past their deadline with no reported end. */
export async function findLostJobs(db: Db, listeningSince: number, now: number): Promise<IngestItem[]> {
  // A serverless function may be only frozen, and go on with the job when it wakes.
  const ownerGone = sql`${instances.phase} in ('silent', 'stopped', 'crashed') and not ${instances.ephemeral}`;
  const deadline = sql`${jobs.createdAt} + ${jobs.limitMs} * interval '1 millisecond'`;
  const overdue = sql`greatest(${deadline}, ${jobs.storedAt}, ${iso(listeningSince === -Infinity ? 0 : listeningSince)}::timestamptz) < ${iso(now - OVERDUE_MS)}::timestamptz and ${jobs.limitMs} is not null`;
  // A task's deadline pauses for its caller, and one that was abandoned may have ended long before its process.
  const wasWatched = sql`${jobs.pendingAt} > ${instances.sentAt} - ${TASK_UNHEARD_MS}::int * interval '1 millisecond'`;
  // A declared job may live outside its process. After a clean stop, as in a deploy, another has time to answer for it.
  const hadTime = sql`(${instances.phase} <> 'stopped' or ${instances.arrivedAt} < ${iso(now - OVERDUE_MS)}::timestamptz)`;
  const wasSeenPending = sql`${jobs.pendingAt} > greatest(${jobs.statelessAt}, ${iso(now - HOUR)}::timestamptz)`;
  const isLost = sql`case when ${jobs.declared} then ${ownerGone} and ${wasWatched} and ${hadTime}
    when ${jobs.observer} is null then (${ownerGone}) or (${overdue}) else ${ownerGone} and ${wasWatched} end`;
  const rows = await db
    .select({
      job: jobs,
      name: series.name,
      server: pick(servers, 'name', 'environment'),
      heardAt: instances.sentAt,
    })
    .from(jobs)
    .innerJoin(series, eq(series.id, jobs.seriesId))
    .innerJoin(servers, eq(servers.id, jobs.serverId))
    .leftJoin(instances, and(eq(instances.serverId, jobs.serverId), eq(instances.instance, jobs.instance)))
    .where(and(isActiveJob, or(not(jobs.declared), wasSeenPending), isLost))
    .limit(5_000);
  return rows.map(({ job, name, server, heardAt }) => {
    // A lost job ends when it was last known to be running.
    const at = Math.max(
      job.ownedAt ?? job.createdAt,
      Math.min(heardAt ?? 0, Math.round(job.createdAt + (job.limitMs ?? Infinity) + (job.waitedMs ?? 0))),
    );

    // The time serves as the span's id, so that replicas that find the same loss count it once.
    const spanId = at.toString(16).padStart(16, '0');
    const span = { attributes: new Map(), resource: new Map() };
    const report = reportOf(span, { traceId: null, spanId, endedAt: at }, job.id, 'lost');
    report.name = name;
    Object.assign(report.line, pick(job, 'instance', 'observer'));
    const origin = { ...server, version: null, synthetic: false, byCaller: false, at };
    return { type: 'job', origin, job: report };
  });
}
