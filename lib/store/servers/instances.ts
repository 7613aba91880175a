import { and, eq, gt, inArray, isNull, lt, ne, not, or, sql, type SQL } from 'drizzle-orm';
import { DAY, iso, MINUTE, type Range, SECOND } from '../../model/time';
import { isAmong, isInSet, unnest } from '../db/bulk';
import { epochMs } from '../db/conditions';
import { type Db, rowsOf } from '../db/database';
import { HAS_WORK, type InstanceRow, instances, IS_UP } from '../db/instance-schema';
import { deleteInSteps } from '../db/steps';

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

const MISSED_BEATS = 3;

const GRACE_MS = 10 * SECOND;

/** How long an instance may go without a heartbeat. */
const silenceLimitMs = (intervalMs: number): number => MISSED_BEATS * intervalMs + GRACE_MS;

export const SILENCE_LIMIT: SQL = sql`(${sql.raw(`${MISSED_BEATS} * interval_ms + ${GRACE_MS}`)}) * interval '1 millisecond'`;

// This many calls may still be on their way, and so do not count as missing.
const IN_FLIGHT = { calls: 5, share: 0.01 };
const UNACCOUNTED = 'calls_reported - calls_received - spans_dropped';

/** The calls that an instance says it has reported, and that were lost on the way. */
export const MISSING_CALLS = sql<number>`${sql.raw(`case when ${UNACCOUNTED} > ${IN_FLIGHT.calls}
  and ${UNACCOUNTED} > ${IN_FLIGHT.share}::float8 * calls_reported then ${UNACCOUNTED} else 0 end`)}::float8`;

/** Selects the servers' live instances, and those that went silent in the last five minutes. */
export const isShown = (serverIds: readonly number[], now: number): SQL =>
  // Only with `=` does the index give one server's instances in their order.
  sql`${serverIds.length === 1 ? eq(instances.serverId, serverIds[0]!) : isAmong(instances.serverId, serverIds)} and ${IS_UP}
    and (phase <> 'silent' or arrived_at + ${SILENCE_LIMIT} > ${iso(now - DEAD_SHOWN_MS)}::timestamptz)`;

/** Reads the live instances that have a call or a job running. Most have none, and there can be thousands. */
export function readWorkingInstances(db: Db, serverIds: readonly number[]): Promise<InstanceRow[]> {
  // `is true` keeps Postgres from the index of all live instances.
  const isAtWork = sql`${HAS_WORK} and (${IS_UP}) is true`;
  return db
    .select()
    .from(instances)
    .where(and(isInSet(instances.serverId, serverIds), isAtWork));
}

/** When each server last reported, if its last instance was long-lived and vanished, crashed or has just stopped. */
export async function readGoneServers(
  db: Db,
  serverIds: readonly number[],
  now: number,
): Promise<Map<number, { at: number; hasStopped: boolean }>> {
  if (serverIds.length === 0) return new Map();
  const { serverId, sentAt, arrivedAt, phase, ephemeral, transport, caller } = instances;
  const hasCrashed = and(eq(phase, 'crashed'), eq(ephemeral, false), lt(arrivedAt, now - RESTART_MS));
  const hasStopped = and(eq(phase, 'stopped'), gt(sentAt, now - STOP_SHOWN_MS), isLongLived);
  const isGone = sql`coalesce(${and(or(eq(phase, 'silent'), hasCrashed, hasStopped), ne(transport, 'stdio'))}, false)`;
  const rows = await rowsOf<{ id: number; at: number; hasStopped: boolean }>(
    db,
    sql`select id, round(${epochMs(sql`case when phase = 'stopped' then sent_at else arrived_at end`)}) as at,
        phase = 'stopped' as "hasStopped"
      from ${unnest(
        { id: serverId },
        serverIds.map((id) => ({ id })),
      )} as given(id),
      lateral (select phase, sent_at, arrived_at, ${isGone} as is_gone from ${instances}
        where ${serverId} = id and ${isNull(caller)} order by arrived_at desc, is_gone desc limit 1) as last
      where is_gone`,
  );
  return new Map(rows.map(({ id, ...last }) => [id, last]));
}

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
  await deleteInSteps(db, instances, and(isOld, sql`(server_id, arrived_at) not in (${newest})`));
}
