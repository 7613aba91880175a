import { and, eq, sql } from 'drizzle-orm';
import { idsOf } from '../../model/collections';
import { isAmong } from '../db/bulk';
import type { Db } from '../db/database';
import { jobs } from '../db/job-schema';
import { series } from '../db/schema';

/** Finds the ids of the servers' kinds of job whose newest job is an observed task. */
export async function readTaskKinds(db: Db, serverIds: readonly number[]): Promise<number[]> {
  const isTask = sql`(select observer from ${jobs} where series_id = series.id order by ended_at desc limit 1) is not null`;
  return idsOf(
    await db
      .select({ id: series.id })
      .from(series)
      .where(and(isAmong(series.serverId, serverIds), eq(series.kind, 'job'), isTask)),
  );
}
