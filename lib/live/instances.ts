import { and, eq, gt, isNull, lt, ne, notExists, or, sql } from 'drizzle-orm';
import { alias } from 'drizzle-orm/pg-core';
import { isAmong } from '../db/bulk';
import type { Db } from '../db/database';
import { type InstanceRow, instances } from '../db/schema';
import { MINUTE } from '../time';
import { patienceFor } from './silence';

const RESTART_MS = MINUTE / 2;
const DEAD_SHOWN_MS = 5 * MINUTE;

/** Live instances, and those that went silent in the last five minutes. */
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
    (row) => row.phase !== 'silent' || now < row.arrivedAt + patienceFor(row.intervalMs) + DEAD_SHOWN_MS,
  );
}

/** When each server last reported, if its last instance was long-lived and vanished or crashed. */
export async function readSilentServers(db: Db, now: number): Promise<Map<number, number>> {
  const later = alias(instances, 'later');
  const successors = db
    .select({ instance: later.instance })
    .from(later)
    .where(
      and(
        eq(later.serverId, instances.serverId),
        isNull(later.caller),
        gt(later.arrivedAt, instances.arrivedAt),
      ),
    );
  const rows = await db
    .select({ serverId: instances.serverId, arrivedAt: instances.arrivedAt })
    .from(instances)
    .where(
      and(
        or(
          eq(instances.phase, 'silent'),
          and(
            eq(instances.phase, 'crashed'),
            eq(instances.ephemeral, false),
            lt(instances.arrivedAt, now - RESTART_MS),
          ),
        ),
        ne(instances.transport, 'stdio'),
        isNull(instances.caller),
        notExists(successors),
      ),
    );
  return new Map(rows.map((row) => [row.serverId, row.arrivedAt]));
}
