import { and, desc, eq, gte, isNotNull, isNull, lt, not, notInArray, or, type SQL, sql } from 'drizzle-orm';
import type { z } from 'zod';
import { TASK_UNHEARD_MS } from '../../../protocol/conventions';
import { idsOf } from '../../model/collections';
import { frame, frameOf } from '../../model/frame';
import { flag, named, number, object } from '../../model/shapes';
import type { Range } from '../../model/time';
import { hasKeyIn, isAmong } from '../db/bulk';
import { within } from '../db/conditions';
import type { Db } from '../db/database';
import { type JobRow, jobs } from '../db/job-schema';
import type { InstanceRow } from '../db/schema';
import { widen } from '../rollups/grains';
import type { ServerRow } from '../servers/find-server';
import { readWorkingInstances } from '../servers/instances';
import { viewsOf } from './read-views';
import { isActiveJob } from './store-jobs';
import { isUnderWay } from './under-way';
import { JOB_MARKS, type JOB_VIEW_STATES, jobSchema, type JobView, UNPOLLED_MS } from './view';

const DEFAULT_LIMIT = 500;
const MAX_OPEN = 5_000;

export const jobListSchema = named(
  'Jobs',
  object({
    ...frame,
    jobs: jobSchema
      .array()
      .describe('Those under way, then those that are over. Marked ones lead each part.'),
    open: number.describe('How many are under way, listed or not.'),
    more: flag.describe('Whether `limit`, which holds for each part, left any out.'),
    limit: number,
  }),
);
export type JobList = z.infer<typeof jobListSchema>;

type State = (typeof JOB_VIEW_STATES)[number];

/** Selects the rows that can be in each state. Whether an unfinished job is lost also depends on the heartbeats. */
const CAN_BE: Record<State, SQL | undefined> = {
  pending: and(isNull(jobs.outcome), isNull(jobs.cancelRequestedAt)),
  cancel_requested: and(isNull(jobs.outcome), isNotNull(jobs.cancelRequestedAt)),
  ready: eq(jobs.outcome, 'ok'),
  failed: notInArray(jobs.outcome, ['ok', 'cancelled']),
  cancelled: eq(jobs.outcome, 'cancelled'),
  lost: sql`${jobs.outcome} is null and not ${isActiveJob}`,
  expired: sql`false`,
};

/** Reads the oldest jobs that are running or queued, and counts all by server. A declared job or a task counts only while there is news of it. */
async function readOpenRows(
  db: Db,
  servers: readonly ServerRow[],
  now: number,
): Promise<{ rows: JobRow[]; counts: Map<number, number> }> {
  const isOpen = and(
    isAmong(jobs.serverId, idsOf(servers)),
    isActiveJob,
    or(not(jobs.declared), gte(jobs.polledAt, now - UNPOLLED_MS)),
    or(isNull(jobs.observer), gte(jobs.pendingAt, now - TASK_UNHEARD_MS)),
  );
  const counted = await db
    .select({ serverId: jobs.serverId, count: sql<number>`count(*)::int` })
    .from(jobs)
    .where(isOpen)
    .groupBy(jobs.serverId);
  return {
    rows:
      counted.length > 0
        ? await db.select().from(jobs).where(isOpen).orderBy(jobs.createdAt).limit(MAX_OPEN)
        : [],
    counts: new Map(counted.map(({ serverId, count }) => [serverId, count])),
  };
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

const rank = ({ marks: [mark] }: JobView): number => (mark ? JOB_MARKS.indexOf(mark) : JOB_MARKS.length);

export async function listJobs(
  db: Db,
  servers: readonly ServerRow[],
  query: { range: Range; limit?: number; state?: State },
  now: number,
): Promise<JobList> {
  const { limit = DEFAULT_LIMIT, state } = query;
  const range = widen(query.range, now);
  const serverIds = idsOf(servers);
  const instances = await readWorkingInstances(db, serverIds);
  const working = instances.flatMap(({ serverId, jobs: own }) => own.map(({ id }) => ({ serverId, id })));

  const newest = (...conditions: (SQL | undefined)[]): Promise<JobRow[]> =>
    db
      .select()
      .from(jobs)
      .where(and(isAmong(jobs.serverId, serverIds), state && CAN_BE[state], ...conditions))
      .orderBy(desc(jobs.endedAt), desc(jobs.createdAt))
      .limit(limit + 1);
  const endedInRange = within(jobs.endedAt, range);
  const lastHeardInRange = or(
    gte(jobs.lostAt, range.from),
    and(eq(jobs.declared, true), gte(jobs.polledAt, range.from)),
    and(isNotNull(jobs.observer), gte(jobs.pendingAt, range.from)),
  );

  const [underWay, ...found] = await Promise.all([
    readOpenRows(db, servers, now),
    newest(hasKeyIn(jobs, ['serverId', 'id'], working), sql`not ${isActiveJob}`),
    newest(isNull(jobs.outcome), lastHeardInRange, lt(jobs.createdAt, range.to)),
    // Lost and unfetched jobs have their own query, so that a busy server's successes cannot crowd them out.
    newest(endedInRange, or(eq(jobs.outcome, 'lost'), and(eq(jobs.outcome, 'ok'), isNull(jobs.fetchedAt)))),
    newest(endedInRange),
  ]);
  const rows = new Map(underWay.rows.concat(...found).map((row) => [`${row.serverId} ${row.id}`, row]));
  const all = await viewsOf(db, [...rows.values()], servers, instances, now);
  const views = all.filter((job) => !state || job.state === state);

  const open = views
    .filter(isUnderWay)
    .toSorted((a, b) => rank(a) - rank(b) || a.createdAt.localeCompare(b.createdAt));
  const over = views
    .filter((job) => !isUnderWay(job))
    .toSorted(
      (a, b) => rank(a) - rank(b) || (b.endedAt ?? b.createdAt).localeCompare(a.endedAt ?? a.createdAt),
    );
  const marked = over.filter((job) => job.marks.length > 0);
  const plain = over.filter((job) => job.marks.length === 0);
  const unread = Math.max(0, [...underWay.counts.values()].reduce((sum, count) => sum + count, 0) - MAX_OPEN);
  return {
    ...frameOf(range, now),
    jobs: [open, marked, plain].flatMap((part) => part.slice(0, limit)),
    open: open.length + (state ? 0 : unread),
    limit,
    more: [open, marked, plain].some((part) => part.length > limit),
  };
}
