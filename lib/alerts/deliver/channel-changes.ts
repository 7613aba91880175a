/** What becomes of a channel's messages when it is mended, edited or removed. */
import type { Channel } from '../settings/channel';
import { receiverOf } from '../settings/receiver';
import { dueAgain } from '../state/alert';
import {
  beingSent,
  channelStateOf,
  type Draft,
  setNotified,
  updateChannel,
  updateDelivery,
  updateNotified,
  waitingIn,
} from '../state/draft';
import { isPage } from '../message/notice';

/** Ends the channel's pause and its failure, and makes what it did not take due at once. */
export function mendChannel(draft: Draft, channelId: string): void {
  const { now } = draft;
  updateChannel(draft, channelId, { pausedUntil: now, failingSince: null, failure: null });
  for (const { id, attempts, nextAt } of waitingIn(draft, channelId))
    if (attempts > 0 && nextAt > now) updateDelivery(draft, id, { nextAt: now });
}

/** The channel's settings may have changed, so nothing that the old ones met counts against it. */
function resumeChannel(draft: Draft, channelId: string): void {
  mendChannel(draft, channelId);
  updateChannel(draft, channelId, {
    revision: channelStateOf(draft, channelId).revision + 1,
    deliveredAt: null,
  });
}

/** `hasMoved` means that the channel leads to another receiver, which has heard of nothing yet. */
export function editChannel(draft: Draft, channelId: string, hasMoved: boolean): void {
  resumeChannel(draft, channelId);
  if (!hasMoved) return;
  const leaving = beingSent(channelStateOf(draft, channelId), draft.now);
  const willHear = new Set(
    waitingIn(draft, channelId).flatMap(({ id, notice }) =>
      id !== leaving && isPage(notice) ? notice.alerts.map((facts) => facts.id) : [],
    ),
  );
  for (const id of draft.alerts.keys())
    updateNotified(draft, id, channelId, (old) => ({
      ...(willHear.has(id) ? old : dueAgain(old)),
      delivered: null,
      receiver: undefined,
    }));
}

/** A channel from the configuration may be edited while Tailwatch is stopped, so only its alerts remember where it led. */
export function rereadChannel(draft: Draft, channel: Channel): void {
  if (!draft.channels.has(channel.id)) return;
  const receiver = receiverOf(channel);
  const hasMoved = [...draft.alerts.values()].some(
    ({ alert }) => (alert.notified[channel.id]?.receiver ?? receiver) !== receiver,
  );
  editChannel(draft, channel.id, hasMoved);
}

export function forgetChannel(draft: Draft, channelId: string): void {
  for (const { id } of waitingIn(draft, channelId))
    updateDelivery(draft, id, { state: 'failed', result: 'the channel was removed' });
  for (const id of draft.alerts.keys()) setNotified(draft, id, channelId, undefined);
  draft.channels.delete(channelId);
}
