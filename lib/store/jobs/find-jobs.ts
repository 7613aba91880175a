/** Finds and counts the jobs that are over. Their rows alone say what became of them, so the database can sort them. */
import { and, desc, eq, gte, isNotNull, isNull, lt, lte, not, or, type SQL, sql } from 'drizzle-orm';
import type { PgColumn } from 'drizzle-orm/pg-core';
import { idsOf } from '../../model/collections';
import { iso, type Range } from '../../model/time';
import { isAmong, isInSet } from '../db/bulk';
import { within } from '../db/conditions';
import type { Db } from '../db/database';
import { type JobRow, jobs } from '../db/job-schema';
import { series } from '../db/schema';
import type { ServerRow } from '../servers/find-server';
import { hasNews } from './open-jobs';
import type { JobFilter } from './sorts';
import { isActiveJob } from './store-jobs';
import { UNFETCHED_MS } from './view';

const MAX_WORDS = 5;
export const JOBS_PER_STEP = 5_000;

/** Gives the part of a group that each statement looks at, the newest first, and then `undefined`. */
type Steps = (nth: number) => Promise<SQL | undefined>;

/** Jobs that ended in one way. No job is in two groups. */
export interface JobGroup {
  /** The filters that find these jobs, as `isFoundBy` would say of each. */
  filters: JobFilter[];
  where: SQL | undefined;
  /** The time that they are listed by. */
  at: PgColumn;
  steps: Steps;
}

/** A job's place in a list of the newest first. */
export interface JobPlace {
  at: number;
  id: string;
  serverId: number;
}

/** Selects the unfinished jobs that were last heard of in the range, and not lately. */
export const isUnheard = (range: Range, now: number): SQL =>
  and(
    isActiveJob,
    not(hasNews(now)),
    or(
      and(eq(jobs.declared, true), gte(jobs.polledAt, range.from)),
      and(isNotNull(jobs.observer), gte(jobs.pendingAt, range.from)),
    ),
    lt(jobs.createdAt, range.to),
  )!;

/** Jobs with no end are few, and have no index by time. */
const inOneStep: Steps = (nth) => Promise.resolve(nth === 0 ? sql`true` : undefined);

/** Cuts a range by the entries of one index, so that a statement is short even if none of its jobs matches. */
function stepsThrough(db: Db, index: SQL | undefined, range: Range): Steps {
  const parts: Promise<Range | undefined>[] = [];
  const cut = async (nth: number): Promise<Range | undefined> => {
    const to = nth === 0 ? range.to : (await parts[nth - 1])?.from;
    if (to === undefined || to <= range.from) return undefined;
    const [edge] = await db
      .select({ at: jobs.endedAt })
      .from(jobs)
      .where(and(index, within(jobs.endedAt, { from: range.from, to })))
      .orderBy(desc(jobs.endedAt))
      .offset(JOBS_PER_STEP)
      .limit(1);
    return { from: edge?.at ?? range.from, to };
  };
  return async (nth) => {
    const part = await (parts[nth] ??= cut(nth));
    return part && within(jobs.endedAt, part);
  };
}

export function groupsOf(db: Db, range: Range, now: number): JobGroup[] {
  // Conditions are written out as in the partial indexes, since Postgres cannot match a parameter to those.
  const notReady = stepsThrough(db, sql`outcome <> 'ok'`, range);
  const unfetched = stepsThrough(db, sql`outcome = 'ok' and fetched_at is null`, range);
  const ended = (steps: Steps, where: SQL, ...filters: JobFilter[]): JobGroup => ({
    filters,
    where,
    at: jobs.endedAt,
    steps,
  });
  const isUnfetched = sql`(outcome = 'ok' and fetched_at is null and cancel_requested_at is null and ${lt(jobs.endedAt, now - UNFETCHED_MS)})`;
  return [
    {
      filters: ['lost'],
      where: and(
        isNull(jobs.outcome),
        not(isActiveJob),
        gte(jobs.lostAt, range.from),
        lt(jobs.createdAt, range.to),
      ),
      at: jobs.lostAt,
      steps: inOneStep,
    },
    {
      filters: ['pending', 'abandoned'],
      where: and(isUnheard(range, now), isNull(jobs.cancelRequestedAt)),
      at: jobs.createdAt,
      steps: inOneStep,
    },
    ended(notReady, sql`outcome <> 'ok' and outcome = 'lost'`, 'failed', 'lost'),
    ended(notReady, sql`outcome <> 'ok' and outcome = 'timeout'`, 'failed', 'timed_out'),
    ended(notReady, sql`outcome <> 'ok' and outcome not in ('lost', 'timeout', 'cancelled')`, 'failed'),
    ended(notReady, sql`outcome <> 'ok' and outcome = 'cancelled'`, 'cancelled'),
    ended(unfetched, isUnfetched, 'ready', 'abandoned'),
    ended(stepsThrough(db, undefined, range), sql`outcome = 'ok' and not ${isUnfetched}`, 'ready'),
  ];
}

/** Selects the jobs that have each word in their name, server, client or error, or at the start of their id. */
export async function matching(db: Db, servers: readonly ServerRow[], q = ''): Promise<SQL | undefined> {
  const words = q.normalize().toLowerCase().split(/\s+/).filter(Boolean).slice(0, MAX_WORDS);
  if (words.length === 0) return undefined;
  const kinds = await db
    .select({ id: series.id, serverId: series.serverId, name: series.name })
    .from(series)
    .where(and(isAmong(series.serverId, idsOf(servers)), eq(series.kind, 'job')));
  const nameOf = new Map(servers.map(({ id, name }) => [id, name]));
  const has = (word: string): SQL | undefined => {
    const named = kinds.filter(({ name, serverId }) =>
      `${name} ${nameOf.get(serverId)}`.toLowerCase().includes(word),
    );
    return or(
      isInSet(jobs.seriesId, idsOf(named)),
      /^[\da-f]{6,32}$/.test(word)
        ? and(gte(jobs.id, word.padEnd(32, '0')), lte(jobs.id, word.padEnd(32, 'f')))
        : undefined,
      ...[jobs.client, jobs.error].map((text) => sql`strpos(lower(${text}), lower(${word}::text)) > 0`),
    );
  };
  return and(...words.map(has));
}

export async function readGroup(
  db: Db,
  { where, at, steps }: JobGroup,
  among: SQL | undefined,
  { limit, after }: { limit: number; after?: JobPlace },
): Promise<JobRow[]> {
  const isOlder =
    after &&
    sql`${lte(at, after.at)} and (${at}, ${jobs.id}, ${jobs.serverId})
      < (${iso(after.at)}::timestamptz, ${after.id}::uuid, ${after.serverId}::int)`;
  const rows: JobRow[] = [];
  for (let nth = 0, step; rows.length < limit && (step = await steps(nth)); nth++)
    rows.push(
      ...(await db
        .select()
        .from(jobs)
        .where(and(step, where, among, isOlder))
        .orderBy(desc(at), desc(jobs.id), desc(jobs.serverId))
        .limit(limit - rows.length)),
    );
  return rows;
}

export async function countGroup(
  db: Db,
  { where, steps }: JobGroup,
  among: SQL | undefined,
  upTo: number,
): Promise<number> {
  let count = 0;
  for (let nth = 0, step; count < upTo && (step = await steps(nth)); nth++) {
    const some = db
      .select({ one: sql`1`.as('one') })
      .from(jobs)
      .where(and(step, where, among))
      .limit(upTo - count)
      .as('found');
    count += (await db.select({ count: sql<number>`count(*)::int` }).from(some))[0]!.count;
  }
  return count;
}
