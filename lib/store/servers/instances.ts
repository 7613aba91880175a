import { and, eq, gt, isNull, lt, ne, notExists, or, sql, type SQL } from 'drizzle-orm';
import { alias } from 'drizzle-orm/pg-core';
import { DAY, MINUTE, SECOND } from '../../model/time';
import { isAmong } from '../db/bulk';
import type { Db } from '../db/database';
import { type InstanceRow, instances } from '../db/schema';

const RESTART_MS = MINUTE / 2;
const DEAD_SHOWN_MS = 5 * MINUTE;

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

/** When each server last reported, if its last instance was long-lived and vanished or crashed. */
export async function readSilentServers(db: Db, now: number): Promise<Map<number, number>> {
  const { serverId, arrivedAt, phase, ephemeral, transport, caller } = instances;
  const later = alias(instances, 'later');
  const successors = db
    .select({ instance: later.instance })
    .from(later)
    .where(and(eq(later.serverId, serverId), isNull(later.caller), gt(later.arrivedAt, arrivedAt)));
  const hasCrashed = and(eq(phase, 'crashed'), eq(ephemeral, false), lt(arrivedAt, now - RESTART_MS));
  const isGone = or(eq(phase, 'silent'), hasCrashed);
  const rows = await db
    .select({ serverId, arrivedAt })
    .from(instances)
    .where(and(isGone, ne(transport, 'stdio'), isNull(caller), notExists(successors)));
  return new Map(rows.map((row) => [row.serverId, row.arrivedAt]));
}

const MISSED_BEATS = 3;

const GRACE_MS = 10 * SECOND;

/** How long an instance may go without a heartbeat. */
const silenceLimitMs = (intervalMs: number): number => MISSED_BEATS * intervalMs + GRACE_MS;

export const SILENCE_LIMIT: SQL = sql`(${sql.raw(`${MISSED_BEATS} * interval_ms + ${GRACE_MS}`)}) * interval '1 millisecond'`;

/** Keeps each server's last instance, which tells whether it stopped or went silent. */
export async function forgetOldInstances(db: Db, now: number): Promise<void> {
  const newest = sql`select server_id, max(arrived_at) from ${instances} where caller is null group by server_id`;
  await db
    .delete(instances)
    .where(and(lt(instances.arrivedAt, now - DAY), sql`(server_id, arrived_at) not in (${newest})`));
}
