import { inArray, sql } from 'drizzle-orm';
import type { Db } from '../db/database';
import { type JobRow, jobs } from '../db/job-schema';
import { series } from '../db/schema';
import type { InstanceRow } from '../db/instance-schema';
import { readUsual } from '../rollups/usual';
import type { ServerRow } from '../servers/find-server';
import { type JobView, viewOf } from './view';

const RECENT_JOBS = 50;

/** Adds to each job what is usual for its kind, and what the heartbeats say of it. */
export async function viewsOf(
  db: Db,
  rows: readonly JobRow[],
  servers: readonly ServerRow[],
  instances: readonly InstanceRow[],
  now: number,
): Promise<JobView[]> {
  if (rows.length === 0) return [];
  const usualGapMs = sql<number | null>`(
    select percentile_disc(0.5) within group (order by longest_gap_ms) from (
      select longest_gap_ms from ${jobs} where series_id = series.id and outcome = 'ok'
      order by ended_at desc limit ${sql.raw(String(RECENT_JOBS))}) as recent)`;
  const kinds = await db
    .select({ id: series.id, serverId: series.serverId, name: series.name, usualGapMs })
    .from(series)
    .where(inArray(series.id, [...new Set(rows.map((row) => row.seriesId))]));
  const usual = await readUsual(db, kinds, now);

  const kindById = new Map(kinds.map((kind) => [kind.id, kind]));
  const serverById = new Map(servers.map((server) => [server.id, server]));
  const listed = new Map(
    instances.flatMap(({ serverId, arrivedAt, jobs: own }) =>
      own.map((job) => [`${serverId} ${job.id}`, { ...job, arrivedAt }] as const),
    ),
  );
  return rows.map((row) => {
    const kind = kindById.get(row.seriesId)!;
    const context = {
      server: serverById.get(row.serverId)!,
      name: kind.name,
      usual: usual.get(kind.id),
      usualGapMs: kind.usualGapMs ?? undefined,
      listed: listed.get(`${row.serverId} ${row.id}`),
    };
    return viewOf(row, context, now);
  });
}
