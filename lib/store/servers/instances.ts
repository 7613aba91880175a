import { and, eq, gt, inArray, isNull, lt, ne, not, notExists, or, sql, type SQL } from 'drizzle-orm';
import { alias } from 'drizzle-orm/pg-core';
import { DAY, iso, MINUTE, type Range, SECOND } from '../../model/time';
import { isAmong } from '../db/bulk';
import type { Db } from '../db/database';
import { type InstanceRow, instances } from '../db/schema';

const RESTART_MS = MINUTE / 2;
const DEAD_SHOWN_MS = 5 * MINUTE;
const STOP_SHOWN_MS = 30 * MINUTE;
// A week and a day hold each of a server's weekly habits.
const LONG_LIVED_KEPT_MS = 8 * DAY;

/** An instance of a server that serves HTTP, and is meant to stay up. */
export const isLongLived: SQL = sql`coalesce(${and(
  inArray(instances.transport, ['http', 'sse']),
  not(instances.ephemeral),
  isNull(instances.caller),
)}, false)`;

/** Reads the live instances, and those that went silent in the last five minutes. */
export async function readInstances(
  db: Db,
  serverIds: readonly number[],
  now: number,
): Promise<InstanceRow[]> {
  const rows = await db
    .select()
    .from(instances)
    .where(and(isAmong(instances.serverId, serverIds), sql`${instances.phase} not in ('stopped', 'crashed')`))
    .orderBy(instances.instance);
  return rows.filter(
    (row) => row.phase !== 'silent' || now < row.arrivedAt + silenceLimitMs(row.intervalMs) + DEAD_SHOWN_MS,
  );
}

/** When each server last reported, if its last instance was long-lived and vanished, crashed or has just stopped. */
export async function readGoneServers(
  db: Db,
  now: number,
): Promise<Map<number, { at: number; hasStopped: boolean }>> {
  const { serverId, sentAt, arrivedAt, phase, ephemeral, transport, caller } = instances;
  const later = alias(instances, 'later');
  const successors = db
    .select({ instance: later.instance })
    .from(later)
    .where(and(eq(later.serverId, serverId), isNull(later.caller), gt(later.arrivedAt, arrivedAt)));
  const hasCrashed = and(eq(phase, 'crashed'), eq(ephemeral, false), lt(arrivedAt, now - RESTART_MS));
  const hasStopped = and(eq(phase, 'stopped'), gt(sentAt, now - STOP_SHOWN_MS), isLongLived);
  const isGone = or(eq(phase, 'silent'), hasCrashed, hasStopped);
  const rows = await db
    .select({ serverId, sentAt, arrivedAt, phase })
    .from(instances)
    .where(and(isGone, ne(transport, 'stdio'), isNull(caller), notExists(successors)));
  return new Map(
    rows.map((row) => [
      row.serverId,
      row.phase === 'stopped'
        ? { at: row.sentAt, hasStopped: true }
        : { at: row.arrivedAt, hasStopped: false },
    ]),
  );
}

const MISSED_BEATS = 3;

const GRACE_MS = 10 * SECOND;

/** How long an instance may go without a heartbeat. */
const silenceLimitMs = (intervalMs: number): number => MISSED_BEATS * intervalMs + GRACE_MS;

export const SILENCE_LIMIT: SQL = sql`(${sql.raw(`${MISSED_BEATS} * interval_ms + ${GRACE_MS}`)}) * interval '1 millisecond'`;

/** The stretches of time since `since` in which one of a server's own instances was reporting. */
export async function readCoverage(db: Db, serverId: number, since: number): Promise<Range[]> {
  const { firstAt, sentAt, intervalMs, phase } = instances;
  const isRecent = sql`${sentAt} + ${SILENCE_LIMIT} >= ${iso(since)}::timestamptz`;
  const rows = await db
    .select({ firstAt, sentAt, intervalMs, phase })
    .from(instances)
    .where(and(eq(instances.serverId, serverId), isNull(instances.caller), isRecent));
  return rows.map((row) => ({
    from: row.firstAt - GRACE_MS,
    to:
      row.sentAt + (row.phase === 'stopped' || row.phase === 'crashed' ? 0 : silenceLimitMs(row.intervalMs)),
  }));
}

/**
 * Keeps each server's last instance, which tells whether it stopped or went silent. Long-lived ones are kept for longer,
 * since they tell whether it usually scales to zero.
 */
export async function forgetOldInstances(db: Db, now: number): Promise<void> {
  const newest = sql`select server_id, max(arrived_at) from ${instances} where caller is null group by server_id`;
  const isOld = and(
    lt(instances.arrivedAt, now - DAY),
    or(not(isLongLived), lt(instances.arrivedAt, now - LONG_LIVED_KEPT_MS)),
  );
  await db.delete(instances).where(and(isOld, sql`(server_id, arrived_at) not in (${newest})`));
}
