import { getTableName, lt, sql } from 'drizzle-orm';
import type { PgTable } from 'drizzle-orm/pg-core';
import { DAY, floorTo, HOUR, iso, MINUTE } from '../time';
import { alerts, deliveries, silences } from './alert-schema';
import type { Db } from './database';
import { jobEvents, jobs } from './job-schema';
import { lock } from './locks';
import {
  circuitChanges,
  dayRollups,
  hourRollups,
  minuteRollups,
  sources,
  spans,
  tickRollups,
} from './schema';
import { callers, limitChanges, versionHours } from './tuning-schema';

export const KEEP = {
  ticks: 4 * MINUTE,
  spans: 7 * DAY,
  minutes: 48 * HOUR,
  hours: 35 * DAY,
  days: 400 * DAY,
} as const;

const PARTITIONED: readonly { table: PgTable; keep: number; width: number }[] = [
  { table: spans, keep: KEEP.spans, width: DAY },
  { table: minuteRollups, keep: KEEP.minutes, width: DAY },
  { table: hourRollups, keep: KEEP.hours, width: 7 * DAY },
  { table: dayRollups, keep: KEEP.days, width: 50 * DAY },
];

/**
 * The partition for a span: the day on which it ended. A back-filled span that would be dropped within a day
 * goes under the day of its arrival, so that a resend of it is still recognised.
 */
export function storageDay(endedAt: number, now: number): number {
  return floorTo(endedAt < now - KEEP.spans + DAY ? now : endedAt, DAY);
}

/** Creates every partition that ingest can need until tomorrow ends, and drops those past their retention. */
export async function rotatePartitions(db: Db, now: number): Promise<void> {
  for (const { table, keep, width } of PARTITIONED) {
    const parent = getTableName(table);
    const nameFor = (start: number): string => `${parent}_${iso(start).slice(0, 10).replaceAll('-', '')}`;
    // An hour's slack covers a batch in flight, and replicas whose clocks differ.
    const oldest = floorTo(now - keep - HOUR, width);
    await db.transaction(async (tx) => {
      await lock(tx, 'partitions');
      const rows = await tx
        .select({ name: sql<string>`relname::text` })
        .from(sql`pg_inherits join pg_class on pg_class.oid = inhrelid`)
        .where(sql`inhparent = ${parent}::text::regclass`);
      const existing = new Set(rows.map((row) => row.name));
      for (let start = oldest; start <= now + DAY; start += width) {
        if (existing.has(nameFor(start))) continue;
        const bounds = sql.raw(`from ('${iso(start)}') to ('${iso(start + width)}')`);
        await tx.execute(
          sql`create table ${sql.identifier(nameFor(start))} partition of ${table} for values ${bounds}`,
        );
      }
      for (const name of existing) {
        if (name < nameFor(oldest)) await tx.execute(sql`drop table ${sql.identifier(name)}`);
      }
    });
  }
}

export async function applyRetention(db: Db, now: number): Promise<void> {
  await rotatePartitions(db, now);
  const gone = db.$with('gone').as(
    db
      .delete(jobs)
      .where(lt(jobs.storedAt, now - KEEP.spans))
      .returning({ serverId: jobs.serverId, id: jobs.id }),
  );
  await db
    .with(gone)
    .delete(jobEvents)
    .where(sql`(${jobEvents.serverId}, ${jobEvents.jobId}) in (select * from ${gone})`);
  await db.delete(circuitChanges).where(lt(circuitChanges.at, now - KEEP.hours));
  await db.delete(limitChanges).where(lt(limitChanges.at, now - KEEP.hours));
  await db.delete(versionHours).where(lt(versionHours.hour, now - KEEP.hours));
  await db.delete(callers).where(lt(callers.lastAt, now - KEEP.hours));
  await db.delete(alerts).where(lt(alerts.resolvedAt, now - KEEP.days));
  await db.delete(deliveries).where(lt(deliveries.createdAt, now - KEEP.hours));
  await db.delete(silences).where(lt(silences.expiresAt, now - KEEP.hours));
  await db.delete(sources).where(lt(sources.hour, now - KEEP.minutes));
}

export async function dropOldTicks(db: Db, now: number): Promise<void> {
  await db.delete(tickRollups).where(lt(tickRollups.bucket, now - KEEP.ticks - MINUTE));
}
