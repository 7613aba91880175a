/** What an attempt to deliver a message does to the message, its channel and its alerts. */
import { SECOND } from '../../model/time';
import { typeOf } from '../channels';
import type { AlertFacts } from '../state/facts';
import { SEND_TIMEOUT_MS } from '../message/send-timeout';
import type { Channel } from '../settings/channel';
import { receiverOf } from '../settings/receiver';
import type { Notified } from '../state/alert';
import {
  type ChannelState,
  channelStateOf,
  type Delivery,
  type Draft,
  updateChannel,
  updateDelivery,
  updateNotified,
  waitingIn,
} from '../state/draft';
import { mendChannel } from './channel-changes';
import { newDelivery } from './plan';
import type { AttemptReport } from './retry';

const LEASE_MS = SEND_TIMEOUT_MS + 5 * SECOND;

/** A delivery, its channel and the channel's state, all as they stood when the attempt began. */
export interface Attempt extends Pick<ChannelState, 'revision' | 'leasedUntil'> {
  channel: Channel;
  delivery: Delivery;
}

function updatePaged(
  draft: Draft,
  { notice, channelId }: Delivery,
  change: (notified: Notified, facts: AlertFacts) => Partial<Notified>,
): void {
  if (notice.type !== 'alert.firing') return;
  for (const facts of notice.alerts)
    updateNotified(draft, facts.id, channelId, (old) => ({ ...old, ...change(old, facts) }));
}

/**
 * A channel takes one message at a time from all processes together, so that no resolve overtakes its trigger.
 * If the process dies, the channel is free again when the lease is over, and the message may have arrived.
 */
export function beginAttempt(draft: Draft, deliveryId: string): void {
  const delivery = draft.outbox.get(deliveryId)!;
  updateChannel(draft, delivery.channelId, { sendingId: deliveryId, leasedUntil: draft.now + LEASE_MS });
  // It goes to the back of the queue, so that a message whose attempts never end cannot hold up the others.
  updateDelivery(draft, deliveryId, { nextAt: draft.now });
  updatePaged(draft, delivery, ({ sent }) => ({ sent: sent + 1 }));
}

/** Whether the answer tells how the channel stands now. */
const isTelling = (draft: Draft, { channel, revision }: Attempt, { outcome }: AttemptReport): boolean =>
  outcome !== 'interrupted' && channelStateOf(draft, channel.id).revision === revision;

function noteAnswer(draft: Draft, channel: Channel, { outcome, result, askedMs }: AttemptReport): void {
  const { now } = draft;
  const { failingSince, pausedUntil } = channelStateOf(draft, channel.id);
  const paced = now + (typeOf(channel).pauseMs ?? 0);
  if (outcome === 'delivered') {
    if (failingSince !== null) mendChannel(draft, channel.id);
    updateChannel(draft, channel.id, { pausedUntil: paced, deliveredAt: now });
    return;
  }
  updateChannel(draft, channel.id, {
    pausedUntil: Math.max(pausedUntil, paced, now + askedMs),
    failingSince: failingSince ?? now,
    failure: result,
  });
}

/** A page that is refused again while the channel takes others is itself at fault, and must not hold up later news. */
function isInTheWay(draft: Draft, { id, channelId, key, triedAt, notice }: Delivery): boolean {
  const worksSince = channelStateOf(draft, channelId).deliveredAt ?? 0;
  return (
    notice.type === 'alert.firing' &&
    worksSince > (triedAt ?? Infinity) &&
    waitingIn(draft, channelId).some(
      (other) => other.key === key && other.id !== id && !other.notice.isHandover,
    )
  );
}

export function endAttempt(draft: Draft, attempt: Attempt, report: AttemptReport): void {
  const { now } = draft;
  const { channel, delivery, leasedUntil } = attempt;
  const { outcome, result } = report;
  const state = draft.channels.get(channel.id);
  if (state?.sendingId === delivery.id && state.leasedUntil === leasedUntil)
    updateChannel(draft, channel.id, { sendingId: null, leasedUntil: null });
  // A channel that was removed meanwhile has no state left.
  const tells = state !== undefined && isTelling(draft, attempt, report);

  // The delivery may have been withdrawn while it was on its way.
  const current = draft.outbox.get(delivery.id);
  const tried = { result, attempts: delivery.attempts + 1, triedAt: now };
  if (outcome === 'delivered') {
    updatePaged(draft, delivery, (old, { severity }) => ({
      at: Math.max(old.at, now),
      delivered: severity,
      receiver: receiverOf(channel),
    }));
    // A refresh says nothing new, and would crowd the log.
    if (delivery.notice.refresh) draft.outbox.delete(delivery.id);
    else if (current) updateDelivery(draft, delivery.id, { ...tried, state: 'delivered' });
  } else {
    if (!report.mayHaveArrived) updatePaged(draft, delivery, ({ sent }) => ({ sent: Math.max(0, sent - 1) }));
    if (current?.state === 'pending')
      updateDelivery(draft, delivery.id, {
        ...tried,
        state: tells && outcome === 'refused' && isInTheWay(draft, current) ? 'failed' : 'pending',
        nextAt: tells ? now + report.waitMs : now,
      });
  }
  if (tells) noteAnswer(draft, channel, report);
}

/** A test is tried once, outside the queue and whatever pause the channel is in. */
export function endTest(draft: Draft, attempt: Attempt, report: AttemptReport): void {
  const { now } = draft;
  const { channel, delivery } = attempt;
  const isDelivered = report.outcome === 'delivered';
  const state = isDelivered ? 'delivered' : 'failed';
  draft.outbox.set(delivery.id, { ...delivery, state, result: report.result, attempts: 1, triedAt: now });
  if (isTelling(draft, attempt, report)) noteAnswer(draft, channel, report);
  const { resolveTestAfterMs } = typeOf(channel);
  if (!isDelivered || resolveTestAfterMs === undefined) return;
  const resolve = newDelivery(channel, delivery.key, { ...delivery.notice, type: 'alert.resolved' }, now);
  draft.outbox.set(resolve.id, { ...resolve, nextAt: now + resolveTestAfterMs });
}

/** Ends the channel's pause, and makes the delivery due with those that must go before it. */
export function retryNow(draft: Draft, deliveryId: string): void {
  const { now } = draft;
  const { channelId, key, state } = draft.outbox.get(deliveryId)!;
  if (state === 'failed') updateDelivery(draft, deliveryId, { state: 'pending', createdAt: now });
  updateChannel(draft, channelId, { pausedUntil: now });
  for (const one of waitingIn(draft, channelId))
    if (one.key === key) updateDelivery(draft, one.id, { nextAt: now });
}
