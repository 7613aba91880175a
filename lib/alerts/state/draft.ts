/** All that the state machine remembers, and the few ways in which its parts change it. */
import { keysWith } from '../../model/collections';
import type { channelStates, deliveries } from '../../store/db/alert-schema';
import type { Notice } from '../message/notice';
import { type AlertEvent, type Notified, type ServerAlert, transition } from './alert';
import type { Silence } from './silence';

/** A notice on its way to one channel. */
export type Delivery = Omit<typeof deliveries.$inferSelect, 'sequence' | 'notice'> & { notice: Notice };
export type ChannelState = typeof channelStates.$inferSelect;

/** Each map is by id. A value is replaced and never changed, so a copy of the maps is a copy of the state. */
export interface AlertingState {
  alerts: Map<string, ServerAlert>;
  /** The oldest comes first. */
  outbox: Map<string, Delivery>;
  channels: Map<string, ChannelState>;
}

export interface Moment {
  now: number;
  silences: readonly Silence[];
}

/** The state while one step is changing it. */
export interface Draft extends AlertingState, Moment {}

export function tellAlert({ alerts, now }: Draft, id: string, event: AlertEvent): void {
  const one = alerts.get(id);
  if (one) alerts.set(id, { ...one, alert: transition(one.alert, event, now) });
}

export const notifiedOf = ({ alerts }: Draft, alertId: string, channelId: string): Notified | undefined =>
  alerts.get(alertId)?.alert.notified[channelId];

/** `undefined` forgets that the channel was ever told. */
export function setNotified({ alerts }: Draft, alertId: string, channelId: string, next?: Notified): void {
  const one = alerts.get(alertId)!;
  const { [channelId]: _, ...others } = one.alert.notified;
  const notified = next ? { ...one.alert.notified, [channelId]: next } : others;
  alerts.set(alertId, { ...one, alert: { ...one.alert, notified } });
}

/** Does nothing if the channel was never told of the alert. */
export function updateNotified(
  draft: Draft,
  alertId: string,
  channelId: string,
  change: (notified: Notified) => Notified,
): void {
  const notified = notifiedOf(draft, alertId, channelId);
  if (notified) setNotified(draft, alertId, channelId, change(notified));
}

export const waitingIn = ({ outbox }: AlertingState, channelId?: string): Delivery[] =>
  [...outbox.values()].filter(
    (one) => one.state === 'pending' && one.channelId === (channelId ?? one.channelId),
  );

/** Returns a test of whether a notice about an alert is waiting for a channel. Later changes do not show in it. */
export function waitingNotices(
  state: AlertingState,
  counts: (notice: Notice) => boolean,
): (alertId: string, channelId: string) => boolean {
  const pairs = new Set(
    waitingIn(state).flatMap(({ notice, channelId }) =>
      counts(notice) ? notice.alerts.map(({ id }) => `${id} ${channelId}`) : [],
    ),
  );
  return (alertId, channelId) => pairs.has(`${alertId} ${channelId}`);
}

export function updateDelivery({ outbox }: Draft, id: string, change: Partial<Delivery>): void {
  outbox.set(id, { ...outbox.get(id)!, ...change });
}

export const channelStateOf = (
  { channels }: Pick<AlertingState, 'channels'>,
  channelId: string,
): ChannelState =>
  channels.get(channelId) ?? {
    ...keysWith(null, 'sendingId', 'leasedUntil', 'deliveredAt', 'failingSince', 'failure'),
    channelId,
    revision: 0,
    pausedUntil: 0,
  };

export function updateChannel(draft: Draft, channelId: string, change: Partial<ChannelState>): void {
  draft.channels.set(channelId, { ...channelStateOf(draft, channelId), ...change });
}

/** The id of the delivery that some process is sending to the channel now. */
export const beingSent = ({ sendingId, leasedUntil }: ChannelState, now: number): string | null =>
  (leasedUntil ?? 0) > now ? sendingId : null;
