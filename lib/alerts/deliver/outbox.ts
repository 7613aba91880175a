/** The outbox in the database: which message goes next, and how its attempt is recorded. */
import { and, eq, gt, lte, notExists, or, type SQL } from 'drizzle-orm';
import { alias } from 'drizzle-orm/pg-core';
import { pick } from '../../model/collections';
import { channelStates, deliveries } from '../../store/db/alert-schema';
import type { Db } from '../../store/db/database';
import type { AlertConfig } from '../settings/setup';
import { readChannels } from '../settings/stored';
import { channelStateOf } from '../state/draft';
import {
  changeAlerting,
  isPending,
  type Part,
  readChannelStates,
  type StoredDelivery,
} from '../state/store-state';
import type { Attempt } from './attempts';
import type { AttemptReport } from './retry';

export const other = alias(deliveries, 'other');

/** Selects the deliveries that have no other one with their channel and key that meets the conditions. */
export const hasNoOther = (db: Db, ...conditions: SQL[]): SQL =>
  notExists(
    db
      .select({ key: other.key })
      .from(other)
      .where(and(eq(other.channelId, deliveries.channelId), eq(other.key, deliveries.key), ...conditions)),
  );

const isDue = (db: Db, now: number): SQL | undefined =>
  and(
    isPending,
    lte(deliveries.nextAt, now),
    // Messages about one alert go in order, since a trigger that came after its resolve would open a new incident.
    hasNoOther(db, eq(other.state, 'pending'), gt(deliveries.sequence, other.sequence)),
    notExists(
      db
        .select({ id: channelStates.channelId })
        .from(channelStates)
        .where(
          and(
            eq(channelStates.channelId, deliveries.channelId),
            or(gt(channelStates.pausedUntil, now), gt(channelStates.leasedUntil, now)),
          ),
        ),
    ),
  );

export async function readDueChannels(db: Db, now: number): Promise<string[]> {
  const rows = await db.selectDistinct({ id: deliveries.channelId }).from(deliveries).where(isDue(db, now));
  return rows.map(({ id }) => id);
}

/** How many alerts have news that has not reached a channel, counted once for each channel. */
export const countWaiting = async (db: Db): Promise<number> =>
  (
    await db
      .selectDistinct(pick(deliveries, 'channelId', 'key'))
      .from(deliveries)
      .where(isPending)
  ).length;

/** One delivery and its alerts, with the deliveries of its channel that `more` selects. */
export const partAround = ({ sequence, channelId, notice }: StoredDelivery, more?: SQL): Part => ({
  alertIds: notice.alerts.map(({ id }) => id),
  channelId,
  deliveries: or(eq(deliveries.sequence, sequence), more),
});

export const inLineWith = ({ key }: StoredDelivery): SQL | undefined =>
  and(isPending, eq(deliveries.key, key));

export type StoredAttempt = Attempt & { delivery: StoredDelivery };

/** Takes a channel's next message, with the channel's settings as they are at that moment. */
export function claim(
  db: Db,
  config: AlertConfig,
  channelId: string,
  now: number,
): Promise<StoredAttempt | undefined> {
  return changeAlerting(db, now, async (apply, tx) => {
    const [delivery] = (await tx
      .select()
      .from(deliveries)
      .where(and(eq(deliveries.channelId, channelId), isDue(tx, now)))
      .orderBy(deliveries.nextAt, deliveries.sequence)
      .limit(1)) as StoredDelivery[];
    const channel = delivery && (await readChannels(tx, config)).find(({ id }) => id === channelId);
    if (!channel) return undefined;
    const state = await apply({ type: 'attempt began', deliveryId: delivery.id }, partAround(delivery));
    return { channel, delivery, ...pick(channelStateOf(state, channelId), 'revision', 'leasedUntil') };
  });
}

export async function recordAttempt(
  db: Db,
  attempt: StoredAttempt,
  report: AttemptReport,
  now: number,
): Promise<void> {
  const { channel, delivery } = attempt;
  await changeAlerting(db, now, async (apply, tx) => {
    const wasFailing = !!(await readChannelStates(tx, channel.id)).get(channel.id)?.failure;
    // A channel that works again is sent all that it has missed.
    const more = wasFailing && report.outcome === 'delivered' ? isPending : inLineWith(delivery);
    await apply({ type: 'attempt ended', attempt, report }, partAround(delivery, more));
  });
}
