import { and, desc, eq, exists, inArray, sql } from 'drizzle-orm';
import { getOrAdd } from '../../model/collections';
import { addCall, emptyTally, type Tally } from '../../model/tally';
import { HOUR, type Range } from '../../model/time';
import { traitsIn } from '../calls/filter';
import { within } from '../db/conditions';
import type { Db } from '../db/database';
import { jobEvents, jobs } from '../db/job-schema';
import { spanTraits } from '../db/span-schema';
import { countedAs } from './fold';

const MAX_JOBS = 10_000;

/** Tallies the ended jobs that one version started in a range, by series id. A job has the version of its process's calls. */
export async function tallyJobs(
  db: Db,
  serverId: number,
  version: string,
  range: Range,
): Promise<Map<number, Tally>> {
  const instances = db
    .select({ instance: spanTraits.instance })
    .from(spanTraits)
    .where(and(traitsIn(range), eq(spanTraits.version, version)));
  const starts = db
    .select({ jobId: jobEvents.jobId })
    .from(jobEvents)
    .where(
      and(
        eq(jobEvents.serverId, serverId),
        eq(jobEvents.jobId, jobs.id),
        eq(jobEvents.event, 'start'),
        // Only the closest observer counts, since one caller can reach both versions.
        sql`${jobEvents.observer} is not distinct from ${jobs.observer}`,
        within(jobEvents.at, range),
        // `is true` makes this a lookup in a hash, whatever the statistics say.
        sql`(${inArray(jobEvents.instance, instances)}) is true`,
      ),
    );
  const isNearRange = within(jobs.createdAt, { from: range.from - HOUR, to: range.to + HOUR });
  const rows = await db
    .select()
    .from(jobs)
    .where(and(eq(jobs.serverId, serverId), isNearRange, sql`${exists(starts)} is true`))
    .orderBy(desc(jobs.createdAt))
    .limit(MAX_JOBS);
  const tallies = new Map<number, Tally>();
  for (const job of rows.flatMap((row) => countedAs(row) ?? []))
    addCall(getOrAdd(tallies, job.seriesId, emptyTally), job, 1, !job.untimed);
  return tallies;
}
