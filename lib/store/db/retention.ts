import { and, eq, inArray, lt, sql } from 'drizzle-orm';
import { DAY, floorTo, HOUR, MINUTE } from '../../model/time';
import { auditEntries, firstAuditIdAt, sessions } from './access-schema';
import { alerts, channelStates, deliveries, silences } from './alert-schema';
import type { Db } from './database';
import { jobEvents, jobs } from './job-schema';
import { createPartitions, dropPartitions, type Layout } from './partitions';
import { probeRollups } from './probe-schema';
import {
  circuitChanges,
  dayRollups,
  hourRollups,
  minuteRollups,
  servers,
  sources,
  spans,
  spanTraits,
  tickRollups,
  totals,
} from './schema';
import { callers, limitChanges, versionHours } from './tuning-schema';

export const KEEP = {
  ticks: 4 * MINUTE,
  spans: 7 * DAY,
  minutes: 48 * HOUR,
  hours: 35 * DAY,
  days: 400 * DAY,
} as const;

const PROBE_GRAINS = [
  [MINUTE, KEEP.minutes],
  [HOUR, KEEP.hours],
  [DAY, KEEP.days],
] as const;

const SPANS = { table: spans, keep: KEEP.spans, width: DAY };

export const PARTITIONED: readonly Layout[] = [
  SPANS,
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

// An hour's slack covers a batch in flight, and replicas whose clocks differ.
const oldestOf = ({ keep, width }: Layout, now: number): number => floorTo(now - keep - HOUR, width);

/** Every partition that ingest can need from `now` until `until`. */
export async function addPartitions(db: Db, now: number, until: number): Promise<void> {
  for (const one of PARTITIONED) {
    const starts: number[] = [];
    for (let start = oldestOf(one, now); start <= until; start += one.width) starts.push(start);
    await createPartitions(db, one, starts);
  }
}

export async function applyRetention(db: Db, now: number): Promise<void> {
  await addPartitions(db, now, now + DAY);
  for (const one of PARTITIONED) await dropPartitions(db, one, oldestOf(one, now));
  await db.delete(spanTraits).where(lt(spanTraits.day, oldestOf(SPANS, now)));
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
  for (const [width, keep] of PROBE_GRAINS)
    await db
      .delete(probeRollups)
      .where(and(eq(probeRollups.widthMs, width), lt(probeRollups.bucket, floorTo(now - keep, width))));
  await db.delete(alerts).where(lt(alerts.resolvedAt, now - KEEP.days));
  await db.delete(deliveries).where(lt(deliveries.createdAt, now - KEEP.hours));
  await db.delete(channelStates).where(lt(channelStates.pausedUntil, now - KEEP.hours));
  await db.delete(silences).where(lt(silences.expiresAt, now - KEEP.hours));
  await db.delete(sessions).where(lt(sessions.expiresAt, now));
  await db.delete(auditEntries).where(lt(auditEntries.id, firstAuditIdAt(now - KEEP.days)));
  const longGone = db
    .select({ id: servers.id })
    .from(servers)
    .where(lt(servers.lastSeenAt, now - KEEP.days));
  await db.delete(totals).where(inArray(totals.serverId, longGone));
  await db.delete(sources).where(lt(sources.hour, now - KEEP.minutes));
}

export async function dropOldTicks(db: Db, now: number): Promise<void> {
  await db.delete(tickRollups).where(lt(tickRollups.bucket, now - KEEP.ticks - MINUTE));
}
