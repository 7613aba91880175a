import { and, desc, eq, lt, lte, sql } from 'drizzle-orm';
import { z } from 'zod';
import { pick } from '../../model/collections';
import { newId } from '../../model/ids';
import { each, maybeText, maybeTime, number, object, text, time } from '../../model/shapes';
import { iso, isoOrNull } from '../../model/time';
import { deliveries } from '../../store/db/alert-schema';
import type { Db } from '../../store/db/database';
import { type Notice, titleOf } from '../message/notice';
import type { ChannelNotice } from './plan';
import { type AttemptReport, GIVE_UP_MS } from './retry';

const ROWS_PER_STATEMENT = 500;

export type Delivery = Omit<typeof deliveries.$inferSelect, 'notice'> & { notice: Notice };

export const deliverySchema = object({
  ...each(text, 'id', 'channelId', 'channel', 'type', 'title'),
  state: z.enum(['pending', 'delivered', 'failed']),
  attempts: number,
  result: maybeText,
  createdAt: time,
  ...each(maybeTime, 'triedAt', 'nextAt'),
});
export type DeliveryView = z.infer<typeof deliverySchema>;

const isPending = eq(deliveries.state, 'pending');

export async function enqueue(
  tx: Db,
  notices: readonly ChannelNotice[],
  now: number,
  notBefore = now,
): Promise<Delivery[]> {
  const rows = notices.map(({ channel, notice }) => ({
    id: newId(),
    channelId: channel.id,
    channelName: channel.name,
    key: notice.key,
    notice,
    state: 'pending' as const,
    createdAt: now,
    attempts: 0,
    nextAt: notBefore,
  }));
  const stored: unknown[] = [];
  for (let at = 0; at < rows.length; at += ROWS_PER_STATEMENT) {
    const chunk = rows.slice(at, at + ROWS_PER_STATEMENT);
    stored.push(...(await tx.insert(deliveries).values(chunk).returning()));
  }
  return stored as Delivery[];
}

export async function readPendingKeys(db: Db): Promise<Set<string>> {
  const rows = await db
    .selectDistinct({ channelId: deliveries.channelId, key: deliveries.key })
    .from(deliveries)
    .where(isPending);
  return new Set(rows.map(({ channelId, key }) => `${channelId} ${key}`));
}

const isDue = (now: number) =>
  and(
    isPending,
    lte(deliveries.nextAt, now),
    // Messages about one alert go in order, since a trigger that came after its resolve would open a new incident.
    sql`not exists (select from deliveries as earlier where earlier.state = 'pending'
      and earlier.channel_id = deliveries.channel_id and earlier.key = deliveries.key and earlier.sequence < deliveries.sequence)`,
  );

export async function readDueChannels(db: Db, now: number): Promise<string[]> {
  return (await db.selectDistinct({ id: deliveries.channelId }).from(deliveries).where(isDue(now))).map(
    ({ id }) => id,
  );
}

/** Takes a channel's next message, until `leaseUntil`: if this process dies, it is then due again. */
export async function claim(
  db: Db,
  channelId: string,
  now: number,
  leaseUntil: number,
): Promise<Delivery | undefined> {
  const next = db
    .select({ sequence: deliveries.sequence })
    .from(deliveries)
    .where(and(eq(deliveries.channelId, channelId), isDue(now)))
    .orderBy(deliveries.nextAt, deliveries.sequence)
    .limit(1);
  const [row] = await db
    .update(deliveries)
    .set({ nextAt: leaseUntil })
    .where(and(eq(deliveries.sequence, next), isPending, lte(deliveries.nextAt, now)))
    .returning();
  return row as Delivery | undefined;
}

export async function recordAttempt(
  db: Db,
  delivery: Delivery,
  { state, result, waitMs }: AttemptReport,
  now: number,
): Promise<void> {
  await db
    .update(deliveries)
    .set({ state, result, attempts: delivery.attempts + 1, triedAt: now, nextAt: now + waitMs })
    .where(and(eq(deliveries.sequence, delivery.sequence), state === 'delivered' ? undefined : isPending));
}

export async function removeDelivery(db: Db, { sequence }: Delivery): Promise<void> {
  await db.delete(deliveries).where(eq(deliveries.sequence, sequence));
}

/** Fails the messages that no process is trying, because their channel has left the configuration. */
export async function giveUpOnOld(db: Db, now: number): Promise<void> {
  await db
    .update(deliveries)
    .set({ state: 'failed' })
    .where(
      and(isPending, lt(deliveries.createdAt, now - GIVE_UP_MS), lt(deliveries.nextAt, now - GIVE_UP_MS)),
    );
}

/** Waiting messages come first, and then the newest. */
export async function listDeliveries(db: Db, limit = 100): Promise<DeliveryView[]> {
  const rows = await db
    .select()
    .from(deliveries)
    .orderBy(desc(isPending), desc(deliveries.sequence))
    .limit(limit);
  return (rows as Delivery[]).map((row) => ({
    ...pick(row, 'id', 'channelId', 'state', 'attempts', 'result'),
    channel: row.channelName,
    type: row.notice.type,
    title: titleOf(row.notice),
    createdAt: iso(row.createdAt),
    triedAt: isoOrNull(row.triedAt),
    nextAt: row.state === 'pending' ? iso(row.nextAt) : null,
  }));
}
