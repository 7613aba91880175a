import { desc, gte, sql } from 'drizzle-orm';
import type { Db } from '../db/database';
import { ingestCounts } from '../db/schema';
import { DAY, floorTo, HOUR } from '../time';

export type IngestCounts = Omit<typeof ingestCounts.$inferSelect, 'hour'>;

export async function addCounts(tx: Db, counts: IngestCounts, now: number): Promise<void> {
  await tx
    .insert(ingestCounts)
    .values({ hour: floorTo(now, HOUR), ...counts })
    .onConflictDoUpdate({
      target: ingestCounts.hour,
      set: {
        accepted: sql`${ingestCounts.accepted} + excluded.accepted`,
        ignored: sql`${ingestCounts.ignored} + excluded.ignored`,
        rejected: sql`${ingestCounts.rejected} + excluded.rejected`,
        lastRejection: sql`coalesce(excluded.last_rejection, ${ingestCounts.lastRejection})`,
      },
    });
}

export async function countsOfLastDay(db: Db, now: number): Promise<IngestCounts> {
  const hours = await db
    .select()
    .from(ingestCounts)
    .where(gte(ingestCounts.hour, floorTo(now - DAY, HOUR)))
    .orderBy(desc(ingestCounts.hour));
  const total = (key: 'accepted' | 'ignored' | 'rejected'): number =>
    hours.reduce((sum, hour) => sum + hour[key], 0);
  return {
    accepted: total('accepted'),
    ignored: total('ignored'),
    rejected: total('rejected'),
    lastRejection: hours.find((hour) => hour.lastRejection)?.lastRejection ?? null,
  };
}
