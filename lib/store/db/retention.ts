import { and, eq, inArray, lt, type SQL, sql } from 'drizzle-orm';
import type { PgTable } from 'drizzle-orm/pg-core';
import { DAY, floorTo, HOUR, MINUTE } from '../../model/time';
import { auditEntries, firstAuditIdAt, sessions } from './access-schema';
import { alerts, channelStates, deliveries, silences } from './alert-schema';
import { type Db, rowsOf } from './database';
import { callSummaries } from './derived-schema';
import { errorSightings } from './error-schema';
import { jobEvents, jobs } from './job-schema';
import { overrides } from './override-schema';
import { createPartitions, dropPartitions, type Layout } from './partitions';
import { probeRollups } from './probe-schema';
import { servers, sources } from './schema';
import { circuitChanges } from './instance-schema';
import { dayRollups, hourRollups, minuteRollups, tickRollups, totals } from './rollup-schema';
import { spans, spanTraits } from './span-schema';
import { readSetting, storeSetting } from './settings';
import { deleteInSteps, someOf } from './steps';
import { callers, clientNames, declaredLimits, limitChanges, versionHours } from './tuning-schema';

export const KEEP = {
  ticks: 4 * MINUTE,
  /** The default, which `storeRetention` changes. Jobs are kept for at least this long. */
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

const JOBS_AT_ONCE = 300;

export const layoutsFor = (callsKeptMs: number): [spans: Layout, ...rollups: Layout[]] => [
  { table: spans, keep: callsKeptMs, width: DAY },
  { table: minuteRollups, keep: KEEP.minutes, width: DAY },
  { table: hourRollups, keep: KEEP.hours, width: 7 * DAY },
  { table: dayRollups, keep: KEEP.days, width: 50 * DAY },
];

export const PARTITIONED: readonly Layout[] = layoutsFor(KEEP.spans);

/** How long single calls are kept. */
export const readCallsKeptMs = async (db: Db): Promise<number> =>
  ((await readSetting(db, 'retention_days')) ?? KEEP.spans / DAY) * DAY;

/** The setting is stored, so that a start without it cannot drop weeks of calls. */
export const storeRetention = (db: Db, days: number): Promise<void> =>
  storeSetting(db, 'retention_days', days);

/**
 * The partition for a span: the day on which it ended. A back-filled span that would be dropped within a day
 * goes under the day of its arrival, so that a resend of it is still recognised.
 */
export function storageDay(endedAt: number, now: number, callsKeptMs: number): number {
  return floorTo(endedAt < now - callsKeptMs + DAY ? now : endedAt, DAY);
}

// An hour's slack covers a batch in flight, and replicas whose clocks differ.
const oldestOf = ({ keep, width }: Layout, now: number): number => floorTo(now - keep - HOUR, width);

/** Adds every partition that ingest can need from `now` until `until`, and returns how long calls are kept. */
export async function addPartitions(db: Db, now: number, until: number): Promise<number> {
  const callsKeptMs = await readCallsKeptMs(db);
  for (const one of layoutsFor(callsKeptMs)) {
    const starts: number[] = [];
    for (let start = oldestOf(one, now); start <= until; start += one.width) starts.push(start);
    await createPartitions(db, one, starts);
  }
  return callsKeptMs;
}

async function dropOldJobs(db: Db, before: number): Promise<void> {
  const step = sql`with gone as (delete from ${jobs} where ${someOf(jobs, lt(jobs.storedAt, before), JOBS_AT_ONCE)} returning server_id, id),
    events as (delete from ${jobEvents} using gone where (${jobEvents.serverId}, ${jobEvents.jobId}) = (gone.server_id, gone.id))
    select count(*)::int as count from gone`;
  while ((await rowsOf<{ count: number }>(db, step))[0]!.count === JOBS_AT_ONCE);
}

export async function applyRetention(db: Db, now: number): Promise<void> {
  const callsKeptMs = await addPartitions(db, now, now + DAY);
  const layouts = layoutsFor(callsKeptMs);
  for (const one of layouts) await dropPartitions(db, one, oldestOf(one, now));
  await dropOldJobs(db, now - Math.max(callsKeptMs, KEEP.spans));
  const firstDay = oldestOf(layouts[0], now);
  const longGone = db
    .select({ id: servers.id })
    .from(servers)
    .where(lt(servers.lastSeenAt, now - KEEP.days));
  const expired: [PgTable, SQL | undefined][] = [
    [spanTraits, lt(spanTraits.day, firstDay)],
    [callSummaries, lt(callSummaries.bucket, firstDay)],
    [circuitChanges, lt(circuitChanges.at, now - KEEP.hours)],
    [limitChanges, lt(limitChanges.at, now - KEEP.hours)],
    [versionHours, lt(versionHours.hour, now - KEEP.hours)],
    [errorSightings, lt(errorSightings.lastAt, now - KEEP.hours)],
    [declaredLimits, lt(declaredLimits.lastAt, now - KEEP.hours)],
    [callers, lt(callers.lastAt, now - KEEP.hours)],
    // A name stays for as long as any of its rollups.
    [clientNames, lt(clientNames.lastAt, Math.min(...layouts.map((one) => oldestOf(one, now))))],
    ...PROBE_GRAINS.map(([width, keep]): [PgTable, SQL | undefined] => [
      probeRollups,
      and(eq(probeRollups.widthMs, width), lt(probeRollups.bucket, floorTo(now - keep, width))),
    ]),
    [alerts, lt(alerts.resolvedAt, now - KEEP.days)],
    [deliveries, lt(deliveries.createdAt, now - KEEP.hours)],
    [channelStates, lt(channelStates.pausedUntil, now - KEEP.hours)],
    [silences, lt(silences.expiresAt, now - KEEP.hours)],
    [overrides, lt(overrides.endsAt, now - KEEP.days)],
    [sessions, lt(sessions.expiresAt, now)],
    [auditEntries, lt(auditEntries.id, firstAuditIdAt(now - KEEP.days))],
    [totals, inArray(totals.serverId, longGone)],
    [sources, lt(sources.hour, now - KEEP.minutes)],
  ];
  for (const [table, where] of expired) await deleteInSteps(db, table, where);
}

export async function dropOldTicks(db: Db, now: number): Promise<void> {
  await db.delete(tickRollups).where(lt(tickRollups.bucket, now - KEEP.ticks - MINUTE));
}
