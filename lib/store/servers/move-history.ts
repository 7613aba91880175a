/** Moves a merged server's history in short transactions, so that ingest goes on between them. Any process can take over. */
import { and, eq, inArray, isNull, type SQL, sql } from 'drizzle-orm';
import type { PgColumn, PgTable } from 'drizzle-orm/pg-core';
import { idsOf } from '../../model/collections';
import { ALL_TOOLS } from '../../model/tally';
import { JOIN_CLIENT_NAMES } from '../callers/client-names';
import { byIndex } from '../db/by-index';
import { type Db, rowsOf } from '../db/database';
import { callSummaries } from '../db/derived-schema';
import { errorSightings } from '../db/error-schema';
import { jobEvents, jobs } from '../db/job-schema';
import { lockAll } from '../db/locks';
import { pendingMerges, series } from '../db/schema';
import { circuitChanges, instances } from '../db/instance-schema';
import { dayRollups, totals } from '../db/rollup-schema';
import { spans } from '../db/span-schema';
import { someOf } from '../db/steps';
import { callers, clientNames, declaredLimits, limitChanges, versionHours } from '../db/tuning-schema';
import { JOIN_SIGHTINGS } from '../errors/store-sightings';
import { uncountShared } from '../jobs/store-jobs';
import { applyChanges, moveSomeRollups } from '../rollups/apply';
import { noteEverythingChanged } from '../rollups/changes';
import { clientsOf } from '../rollups/clients';

const ROWS_AT_ONCE = 120;
const JOBS_AT_ONCE = 50;

/** Moves some rows to the server with this id, and returns whether there were any. */
type Move = (tx: Db, to: number) => Promise<boolean>;
type ServerTable = PgTable & { serverId: PgColumn };

/** The series of `to` that has the name of another. */
const twinOf = (seriesId: SQL | number, to: number): SQL =>
  sql`(select new.id from ${series} old join ${series} new using (kind, name) where old.id = ${seriesId} and new.server_id = ${to})`;

const JOINS = new Map<PgTable, SQL>([
  [errorSightings, JOIN_SIGHTINGS],
  [clientNames, JOIN_CLIENT_NAMES],
]);

/** Of two rows with the same key, the kept server's own stays, unless `JOINS` makes one of them. */
async function moveRows(tx: Db, table: ServerTable, chosen: SQL, to: number): Promise<boolean> {
  // A client has the same id on every server.
  const own =
    'seriesId' in table && table !== clientNames
      ? sql`, 'series_id', ${twinOf(sql`gone.series_id`, to)}`
      : sql``;
  const [moved] = await rowsOf<{ count: number }>(
    tx,
    sql`with gone as (delete from ${table} where ${chosen} returning *),
      added as (insert into ${table} as old select moved.* from gone,
        jsonb_populate_record(null::${table}, to_jsonb(gone) || jsonb_build_object('server_id', ${to}::int ${own})) as moved
        ${JOINS.get(table) ?? sql`on conflict do nothing`})
      select count(*)::int as count from gone`,
  );
  return moved!.count > 0;
}

const movingTable =
  (table: ServerTable, from: number): Move =>
  (tx, to) =>
    moveRows(tx, table, someOf(table, eq(table.serverId, from), ROWS_AT_ONCE), to);

/** A job and its events move together, since the events are what makes a resent span count once. */
const movingJobs =
  (from: number, where: SQL | undefined, now: number): Move =>
  async (tx, to) => {
    const some = await tx
      .select({ id: jobs.id })
      .from(jobs)
      .where(and(eq(jobs.serverId, from), where))
      .limit(JOBS_AT_ONCE);
    const ids = some.map(({ id }) => id);
    if (ids.length === 0) return false;
    await applyChanges(tx, await uncountShared(tx, from, to, ids), now);
    await moveRows(tx, jobEvents, and(eq(jobEvents.serverId, from), inArray(jobEvents.jobId, ids))!, to);
    return moveRows(tx, jobs, and(eq(jobs.serverId, from), inArray(jobs.id, ids))!, to);
  };

async function readTwin(tx: Db, seriesId: number, to: number): Promise<number | null> {
  if (seriesId === ALL_TOOLS) return ALL_TOOLS;
  return (await rowsOf<{ id: number | null }>(tx, sql`select ${twinOf(seriesId, to)} as id`))[0]!.id;
}

const movingFigures =
  (from: number, seriesId: number): Move =>
  async (tx, to) => {
    const twin = await readTwin(tx, seriesId, to);
    if (twin === null) return false;
    await tx.execute(sql`
      with gone as (delete from ${totals} where server_id = ${from} and series_id = ${seriesId} returning *)
      insert into ${totals} select ${to}::int, ${twin}::int, key, value, peak from gone
      on conflict (server_id, series_id, key) do update set value = totals.value + excluded.value, peak = totals.peak + excluded.peak`);
    return moveSomeRollups(tx, { serverId: from, seriesId }, { serverId: to, seriesId: twin });
  };

const movingClients =
  (from: number): Move =>
  async (tx, to) => {
    // Days are moved last, and kept for longest.
    const [one] = await tx
      .select({ seriesId: dayRollups.seriesId })
      .from(dayRollups)
      .where(eq(dayRollups.serverId, clientsOf(from)))
      .limit(1);
    return one
      ? moveSomeRollups(tx, { ...one, serverId: clientsOf(from) }, { ...one, serverId: clientsOf(to) })
      : false;
  };

const movingSpans =
  (seriesId: number): Move =>
  async (tx, to) => {
    const twin = await readTwin(tx, seriesId, to);
    const moved = await rowsOf(
      tx,
      sql`update ${spans} set server_id = ${to}, series_id = ${twin}::int
        from (select trace_id, span_id, role, day from ${spans} where series_id = ${seriesId} limit ${sql.raw(String(ROWS_AT_ONCE))}) as chosen
        where (spans.trace_id, spans.span_id, spans.role, spans.day) = (chosen.trace_id, chosen.span_id, chosen.role, chosen.day)
        returning 1`,
    );
    if (moved.length === 0) return false;
    await tx.delete(callSummaries).where(eq(callSummaries.serverId, to));
    await noteEverythingChanged(tx, to);
    return true;
  };

async function finishMerge(db: Db, from: number, now: number): Promise<void> {
  const isPending = eq(pendingMerges.fromId, from);
  const step = (move: Move): Promise<boolean> =>
    byIndex(db, async (tx) => {
      await lockAll(tx, 'trace', 'server');
      // The kept server may itself have been merged since the last step.
      const [pending] = await tx.select().from(pendingMerges).where(isPending);
      return pending ? move(tx, pending.toId) : false;
    });
  const seriesIds = idsOf(await db.select({ id: series.id }).from(series).where(eq(series.serverId, from)));
  // What is live comes first, and single calls last.
  const moves = [
    movingJobs(from, isNull(jobs.outcome), now),
    movingTable(instances, from),
    ...[ALL_TOOLS, ...seriesIds].map((id) => movingFigures(from, id)),
    // Names go before their figures, which would otherwise be read as those of `(other)`.
    movingTable(clientNames, from),
    movingClients(from),
    ...[versionHours, callers, declaredLimits, errorSightings, circuitChanges, limitChanges].map((table) =>
      movingTable(table, from),
    ),
    movingJobs(from, undefined, now),
    ...seriesIds.map(movingSpans),
  ];
  // A late span of a call that has not moved yet changes the old server's figures again, so the moves repeat until none finds anything.
  for (let hasMoved = true; hasMoved;) {
    hasMoved = false;
    for (const move of moves) while (await step(move)) hasMoved = true;
  }
  await step(async (tx) => {
    await tx.delete(series).where(eq(series.serverId, from));
    await tx.delete(pendingMerges).where(isPending);
    return true;
  });
}

export async function finishMerges(db: Db, now: number): Promise<void> {
  for (const { fromId } of await db.select().from(pendingMerges)) await finishMerge(db, fromId, now);
}
