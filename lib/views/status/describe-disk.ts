import { eq, min, sql } from 'drizzle-orm';
import type { z } from 'zod';
import { forecast, type GrowingTable } from '../../model/disk-forecast';
import { maybeNumber, number, object } from '../../model/shapes';
import { ALL_TOOLS } from '../../model/tally';
import { DAY, floorTo, HOUR, MINUTE } from '../../model/time';
import type { Db } from '../../store/db/database';
import { inMemory } from '../../store/db/memory';
import { type Layout, readPartitionSizes } from '../../store/db/partitions';
import { layoutsFor, readCallsKeptMs } from '../../store/db/retention';
import { sources } from '../../store/db/schema';
import { dayRollups } from '../../store/db/rollup-schema';

// An empty partition with its indexes takes about this much, which is no growth.
const EMPTY_BYTES = 64 * 1024;
const MIN_AGE_MS = HOUR;
// Postgres finds a size by looking at every file.
const SIZE_KEPT_MS = MINUTE / 4;

export const diskSchema = object({
  retentionDays: number.describe('How long single calls are kept.'),
  freeBytes: maybeNumber.describe('Null on a Postgres server whose disk has not been given a size.'),
  bytesPerDay: maybeNumber.describe('How much is written, at the recent rate. Null in the first hour.'),
  peakBytes: maybeNumber.describe('The size at which the database will stop growing, at that rate.'),
  daysLeft: maybeNumber.describe(
    'Until the disk is full. Null if it never will be, or if that is not known.',
  ),
});
export type Disk = z.infer<typeof diskSchema>;

/** How much more the disk can take, given the database's size. */
export type FreeBytes = (databaseBytes: number) => number | undefined;

export async function databaseBytes(db: Db, now: number): Promise<number> {
  const kept = inMemory(db, 'size', () => ({ at: -Infinity, bytes: 0 }));
  if (Math.abs(now - kept.at) < SIZE_KEPT_MS) return kept.bytes;
  const [size] = await db
    .select({ bytes: sql<number>`bytes::float8` })
    .from(sql`pg_database_size(current_database()) as bytes`);
  return Object.assign(kept, { at: now, bytes: size?.bytes ?? 0 }).bytes;
}

/** A table's rate is that of its newest partition and the one before. */
async function readGrowth(db: Db, layout: Layout, firstAt: number, now: number): Promise<GrowingTable> {
  const sizes = await readPartitionSizes(db, layout);
  const bytesFrom = (time: number): number =>
    sizes.reduce((sum, { start, bytes }) => sum + (start >= time ? Math.max(0, bytes - EMPTY_BYTES) : 0), 0);
  const recent = floorTo(now, layout.width) - layout.width;
  return {
    bytes: bytesFrom(0),
    bytesPerMs: bytesFrom(recent) / (now - Math.max(recent, firstAt)),
    holdsMs: layout.keep + layout.width + HOUR,
  };
}

/** When the data begins, to the day. A database that is only days old knows the hour too, from its senders' counts. */
async function readFirstAt(db: Db, now: number): Promise<number> {
  const [sent] = await db.select({ hour: min(sources.hour) }).from(sources);
  const [counted] = await db
    .select({ day: min(dayRollups.bucket) })
    .from(dayRollups)
    .where(eq(dayRollups.seriesId, ALL_TOOLS));
  const [hour, day] = [sent?.hour ?? now, counted?.day ?? now];
  return day < floorTo(hour, DAY) ? day : hour;
}

export async function describeDisk(db: Db, freeBytesOf: FreeBytes, now: number): Promise<Disk> {
  const [callsKeptMs, bytes] = [await readCallsKeptMs(db), await databaseBytes(db, now)];
  const known = { retentionDays: callsKeptMs / DAY, freeBytes: freeBytesOf(bytes) ?? null };
  const kept = inMemory(db, 'growth', () => ({ at: -Infinity, tables: [] as GrowingTable[] }));
  if (Math.abs(now - kept.at) >= SIZE_KEPT_MS) {
    const firstAt = await readFirstAt(db, now);
    const layouts = now - firstAt < MIN_AGE_MS ? [] : layoutsFor(callsKeptMs);
    const tables = await Promise.all(layouts.map((layout) => readGrowth(db, layout, firstAt, now)));
    Object.assign(kept, { at: now, tables });
  }
  if (kept.tables.length === 0) return { ...known, bytesPerDay: null, peakBytes: null, daysLeft: null };
  const { growthBytes, fullInMs } = forecast(kept.tables, known.freeBytes ?? Infinity);
  return {
    ...known,
    bytesPerDay: Math.round(kept.tables.reduce((sum, { bytesPerMs }) => sum + bytesPerMs * DAY, 0)),
    peakBytes: Math.round(bytes + growthBytes),
    daysLeft: fullInMs === null ? null : Math.round((10 * fullInMs) / DAY) / 10,
  };
}
