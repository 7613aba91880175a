import { and, gte, isNull, not, or, type SQL, sql } from 'drizzle-orm';
import { TASK_UNHEARD_MS } from '../../../protocol/conventions';
import { groupBy, idsOf, mapValues } from '../../model/collections';
import { isAmong } from '../db/bulk';
import type { Db } from '../db/database';
import { type JobRow, jobs } from '../db/job-schema';
import type { InstanceRow } from '../db/instance-schema';
import type { ServerRow } from '../servers/find-server';
import { viewsOf } from './read-views';
import { isActiveJob } from './store-jobs';
import { type JobView, UNPOLLED_MS } from './view';

const MAX_OPEN = 5_000;

/** A declared job or a task counts as open only while there is news of it. */
export const hasNews = (now: number): SQL =>
  sql`(${and(
    or(not(jobs.declared), gte(jobs.polledAt, now - UNPOLLED_MS)),
    or(isNull(jobs.observer), gte(jobs.pendingAt, now - TASK_UNHEARD_MS)),
  )}) is true`;

/** Reads the oldest jobs that are running or queued, and counts all by server. */
export async function readOpenRows(
  db: Db,
  servers: readonly ServerRow[],
  now: number,
  matches?: SQL,
): Promise<{ rows: JobRow[]; counts: Map<number, number> }> {
  const isOpen = and(isAmong(jobs.serverId, idsOf(servers)), isActiveJob, hasNews(now), matches);
  const counted = await db
    .select({ serverId: jobs.serverId, count: sql<number>`count(*)::int` })
    .from(jobs)
    .where(isOpen)
    .groupBy(jobs.serverId);
  const rows =
    counted.length > 0
      ? await db.select().from(jobs).where(isOpen).orderBy(jobs.createdAt, jobs.id).limit(MAX_OPEN)
      : [];
  // A job can end between the two statements, so a list that is whole is its own count.
  const counts =
    rows.length < MAX_OPEN
      ? mapValues(
          groupBy(rows, ({ serverId }) => serverId),
          ({ length }) => length,
        )
      : new Map(counted.map(({ serverId, count }) => [serverId, count]));
  return { rows, counts };
}

/** Returns the open jobs, oldest first, and how many each server has. */
export async function readOpenJobs(
  db: Db,
  servers: readonly ServerRow[],
  instances: readonly InstanceRow[],
  now: number,
): Promise<{ jobs: JobView[]; counts: Map<number, number> }> {
  const { rows, counts } = await readOpenRows(db, servers, now);
  return { jobs: await viewsOf(db, rows, servers, instances, now), counts };
}
