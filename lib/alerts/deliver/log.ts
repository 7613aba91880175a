/** The delivery log, and "retry now". */
import { and, desc, eq, gt, inArray, type SQL } from 'drizzle-orm';
import { z } from 'zod';
import { pick } from '../../model/collections';
import { RequestError } from '../../model/errors';
import { idOf } from '../../model/ids';
import { each, flag, maybeText, maybeTime, number, object, text, time } from '../../model/shapes';
import { iso, isoOrNull } from '../../model/time';
import { deliveries } from '../../store/db/alert-schema';
import type { Db } from '../../store/db/database';
import { titleOf } from '../message/notice';
import type { AlertConfig } from '../settings/setup';
import { readChannels } from '../settings/stored';
import { channelStateOf } from '../state/draft';
import { changeAlerting, isPending, readChannelStates, type StoredDelivery } from '../state/store-state';
import { hasNoOther, inLineWith, other, partAround } from './outbox';

export const deliverySchema = object({
  ...each(text, 'id', 'channelId', 'channel', 'type', 'title'),
  /** A message is withdrawn when a silence, an acknowledgement or an edit makes it unwanted before it arrives. */
  state: z.enum(deliveries.state.enumValues),
  attempts: number,
  result: maybeText,
  canRetry: flag,
  createdAt: time,
  ...each(maybeTime, 'triedAt', 'nextAt'),
});
export type DeliveryView = z.infer<typeof deliverySchema>;

type LogRow = StoredDelivery & { canRetry: boolean };

/**
 * Of the messages that were given up, only an alert's last word can be sent again. An old page could open an
 * incident that nothing would resolve, and an alert that still fires is paged anew anyway.
 */
async function readLog(
  db: Db,
  config: AlertConfig,
  where: SQL | undefined,
  limit: number,
): Promise<LogRow[]> {
  const known = new Set((await readChannels(db, config)).map(({ id }) => id));
  const rows = (await db
    .select()
    .from(deliveries)
    .where(where)
    .orderBy(desc(isPending), desc(deliveries.sequence))
    .limit(limit)) as StoredDelivery[];
  const lostEnds = rows.flatMap(({ sequence, state, notice }) =>
    state === 'failed' && notice.type === 'alert.resolved' ? sequence : [],
  );
  const lastWords = await db
    .select({ sequence: deliveries.sequence })
    .from(deliveries)
    .where(
      and(inArray(deliveries.sequence, lostEnds), hasNoOther(db, gt(other.sequence, deliveries.sequence))),
    );
  const isLastWord = new Set(lastWords.map(({ sequence }) => sequence));
  return rows.map((row) => ({
    ...row,
    canRetry: known.has(row.channelId) && (row.state === 'pending' || isLastWord.has(row.sequence)),
  }));
}

export async function retryDelivery(db: Db, config: AlertConfig, id: string, now: number): Promise<void> {
  await changeAlerting(db, now, async (apply, tx) => {
    const [delivery] = await readLog(tx, config, eq(deliveries.id, idOf(id, 'delivery')), 1);
    if (!delivery) throw new RequestError(404, 'there is no delivery with this id');
    // The message may have arrived since the page was drawn, which is what was asked for.
    if (delivery.state === 'delivered') return;
    if (!delivery.canRetry)
      throw new RequestError(
        409,
        'this message is out of date or its channel is gone, so it cannot be sent again',
      );
    await apply({ type: 'retry asked', deliveryId: delivery.id }, partAround(delivery, inLineWith(delivery)));
  });
}

/** Waiting messages come first, and then the newest. */
export async function listDeliveries(db: Db, config: AlertConfig, limit = 100): Promise<DeliveryView[]> {
  const channels = await readChannelStates(db);
  return (await readLog(db, config, undefined, limit)).map((row) => ({
    ...pick(row, 'id', 'channelId', 'state', 'attempts', 'result', 'canRetry'),
    channel: row.channelName,
    type: row.notice.type,
    title: titleOf(row.notice),
    createdAt: iso(row.createdAt),
    triedAt: isoOrNull(row.triedAt),
    nextAt:
      row.state === 'pending'
        ? iso(Math.max(row.nextAt, channelStateOf({ channels }, row.channelId).pausedUntil))
        : null,
  }));
}
