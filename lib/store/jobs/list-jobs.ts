import { and, desc, isNotNull, not, type SQL } from 'drizzle-orm';
import { z } from 'zod';
import { groupBy, idsOf } from '../../model/collections';
import { RequestError } from '../../model/errors';
import { frame, frameOf } from '../../model/frame';
import { each, flag, maybeText, named, number, object } from '../../model/shapes';
import type { Range } from '../../model/time';
import type { Cursor } from '../calls/find-calls';
import { hasKeyIn, isAmong } from '../db/bulk';
import type { Db } from '../db/database';
import { type JobRow, jobs } from '../db/job-schema';
import type { InstanceRow } from '../db/instance-schema';
import { widen } from '../rollups/grains';
import type { ServerRow } from '../servers/find-server';
import { readWorkingInstances } from '../servers/instances';
import { countGroup, groupsOf, isUnheard, type JobPlace, matching, readGroup } from './find-jobs';
import { readOpenRows } from './open-jobs';
import { viewsOf } from './read-views';
import { isFoundBy, isUnderWay, JOB_FILTERS, JOB_PARTS, type JobFilter, partOf } from './sorts';
import { isActiveJob } from './store-jobs';
import { JOB_MARKS, jobSchema, type JobView } from './view';

const DEFAULT_LIMIT = 500;
const MAX_COUNTED = 10_000;
const MAX_UNSTOPPED = 1_000;

export const jobListSchema = named(
  'Jobs',
  object({
    ...frame,
    jobs: jobSchema
      .array()
      .describe(
        'Those under way with the marked first, then the lost, then the abandoned, then the rest by their end. With `state`, the newest first.',
      ),
    open: number.describe('How many are under way, listed or not.'),
    counts: object(each(number, ...JOB_FILTERS)).describe(
      'How many jobs each value of `state` finds, whichever was asked for. A job can count under several.',
    ),
    countsCut: z
      .enum(JOB_FILTERS)
      .array()
      .describe('The counts that stopped early, and so are lower bounds.'),
    more: flag.describe('Whether `limit`, which holds for each part, left any out.'),
    next: maybeText.describe('With `state`, the `cursor` of the next page.'),
    limit: number,
  }),
);
export type JobList = z.infer<typeof jobListSchema>;

interface JobQuery {
  range: Range;
  state?: JobFilter;
  q?: string;
  limit?: number;
  cursor?: Cursor;
}

type Placed = JobPlace & { job: JobView };

const newestFirst = (a: JobPlace, b: JobPlace): number =>
  b.at - a.at || Number(b.id > a.id) - Number(b.id < a.id) || b.serverId - a.serverId;

const rank = ({ marks: [mark], note }: JobView): number =>
  mark ? JOB_MARKS.indexOf(mark) : JOB_MARKS.length + Number(!note);

const worstFirst = (a: Placed, b: Placed): number =>
  rank(a.job) - rank(b.job) || a.job.createdAt.localeCompare(b.job.createdAt) || newestFirst(a, b);

// A cursor has the form of a call's: a time, then 32 and 16 hex digits.
const cursorAt = ({ at, id, serverId }: JobPlace): string =>
  `${at}-${id}-${String(serverId).padStart(16, '0')}`;

function placeOf({ at, traceId: id, spanId }: Cursor, state: JobFilter | undefined): JobPlace {
  if (state && /^0{7}\d{9}$/.test(spanId)) return { at, id, serverId: Number(spanId) };
  const problem = state ? 'must be the `next` of an earlier answer' : 'needs state';
  throw new RequestError(400, `cursor ${problem}`, { parameter: 'cursor' });
}

/** Reads the jobs that seem over but may still run: a heartbeat lists them, or their cancel was never seen to work. */
async function readUnstopped(
  db: Db,
  instances: readonly InstanceRow[],
  among: SQL | undefined,
  range: Range,
  now: number,
): Promise<{ listed: JobRow[]; cancelling: JobRow[] }> {
  const read = (...conditions: SQL[]): Promise<JobRow[]> =>
    db
      .select()
      .from(jobs)
      .where(and(among, ...conditions))
      .orderBy(desc(jobs.createdAt), jobs.id)
      .limit(MAX_UNSTOPPED);
  const working = instances.flatMap(({ serverId, jobs: own }) => own.map(({ id }) => ({ serverId, id })));
  return {
    listed:
      working.length > 0 ? await read(hasKeyIn(jobs, ['serverId', 'id'], working), not(isActiveJob)) : [],
    cancelling: await read(isUnheard(range, now), isNotNull(jobs.cancelRequestedAt)),
  };
}

export async function listJobs(
  db: Db,
  servers: readonly ServerRow[],
  query: JobQuery,
  now: number,
): Promise<JobList> {
  const { limit = DEFAULT_LIMIT, state } = query;
  const after = query.cursor && placeOf(query.cursor, state);
  const range = widen(query.range, now);
  const instances = await readWorkingInstances(db, idsOf(servers));
  const matches = await matching(db, servers, query.q);
  const wanted = and(isAmong(jobs.serverId, idsOf(servers)), matches);

  // The state of these jobs depends on the heartbeats and on what is usual, so they are judged and counted here.
  const active = await readOpenRows(db, servers, now, matches);
  const { listed, cancelling } = await readUnstopped(db, instances, wanted, range, now);
  const unread = Math.max(
    0,
    [...active.counts.values()].reduce((sum, one) => sum + one, 0) - active.rows.length,
  );

  const among = and(wanted, listed.length > 0 ? not(hasKeyIn(jobs, ['serverId', 'id'], listed)) : undefined);
  const groups = await Promise.all(
    groupsOf(db, range, now).map(async (group) => {
      const isListed = !state || group.filters.includes(state);
      const rows = isListed ? await readGroup(db, group, among, { limit: limit + 1, after }) : [];
      const isWhole = isListed && !after && rows.length <= limit;
      const count = isWhole ? rows.length : await countGroup(db, group, among, MAX_COUNTED);
      return { filters: group.filters, rows, count };
    }),
  );

  const liveRows = [...active.rows, ...listed, ...cancelling];
  const rows = liveRows.concat(...groups.map((group) => group.rows));
  const placed = (await viewsOf(db, rows, servers, instances, now)).map((job, at): Placed => ({
    job,
    at: Date.parse(job.endedAt ?? job.createdAt),
    id: job.id,
    serverId: rows[at]!.serverId,
  }));
  const live = placed.slice(0, liveRows.length).map(({ job }) => job);
  const isLiveCut = unread > 0 || [listed, cancelling].some(({ length }) => length === MAX_UNSTOPPED);
  const countOf = (filter: JobFilter): number =>
    live.filter((job) => isFoundBy(job, filter)).length +
    groups.reduce((sum, { filters, count }) => sum + (filters.includes(filter) ? count : 0), 0);
  const isCut = (filter: JobFilter): boolean =>
    (isLiveCut && ['pending', 'cancel_requested', 'stalled', 'runs_on'].includes(filter)) ||
    groups.some(({ filters, count }) => count === MAX_COUNTED && filters.includes(filter));

  // A job that ends between two statements is in both. The later one knows more.
  const found = [...new Map(placed.map((one) => [`${one.serverId} ${one.id}`, one])).values()]
    .filter((one) => (!state || isFoundBy(one.job, state)) && (!after || newestFirst(after, one) < 0))
    .toSorted(newestFirst);
  const byPart = groupBy(found, ({ job }) => partOf(job));
  byPart.get('open')?.sort(worstFirst);
  const parts = state ? [found] : JOB_PARTS.map((part) => byPart.get(part) ?? []);
  const more = parts.some((part) => part.length > limit);
  const kept = parts.map((part) => part.slice(0, limit));
  // Failed, cancelled and ready jobs have a limit each, but stand together in order of time.
  const rest = kept.splice(JOB_PARTS.indexOf('failed')).flat().toSorted(newestFirst);
  return {
    ...frameOf(range, now),
    jobs: [...kept.flat(), ...rest].map(({ job }) => job),
    open:
      live.filter((job) => isUnderWay(job) && (!state || isFoundBy(job, state))).length +
      (state ? 0 : unread),
    counts: Object.fromEntries(JOB_FILTERS.map((filter) => [filter, countOf(filter)])) as JobList['counts'],
    countsCut: JOB_FILTERS.filter(isCut),
    more,
    next: state && more ? cursorAt(found[limit - 1]!) : null,
    limit,
  };
}
