import { and, eq, sql } from 'drizzle-orm';
import type { TaskObserver } from '../../../protocol/conventions';
import { isAmong } from '../db/bulk';
import type { Db } from '../db/database';
import { jobs } from '../db/job-schema';
import { series } from '../db/schema';

/** How a job is made: by `registerJob`, behind hand-written tools, or as a native task, of which this is the observer. */
export type JobForm = 'registered' | 'hand_written' | TaskObserver;

/** Finds the form of the newest job of each of the servers' kinds, by series id. */
export async function readJobForms(
  db: Db,
  serverIds: readonly number[],
): Promise<Map<number, JobForm | null>> {
  const form = sql<JobForm | null>`(select coalesce(observer, case when declared then 'hand_written' else 'registered' end)
    from ${jobs} where series_id = series.id order by ended_at desc limit 1)`;
  const rows = await db
    .select({ id: series.id, form })
    .from(series)
    .where(and(isAmong(series.serverId, serverIds), eq(series.kind, 'job')));
  return new Map(rows.map((row) => [row.id, row.form]));
}

export const isTask = (form: JobForm | null | undefined): form is TaskObserver =>
  !!form && form !== 'registered' && form !== 'hand_written';
