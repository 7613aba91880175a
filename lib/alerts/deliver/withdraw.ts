/** Takes out of the outbox what should no longer be sent. */
import { DAY, isoOrNull } from '../../model/time';
import { typeOf } from '../channels';
import { isPage, type Notice } from '../message/notice';
import { type Channel, hearsOfAcknowledgements } from '../settings/channel';
import { dueAgain, stateOf } from '../state/alert';
import {
  beingSent,
  channelStateOf,
  type Delivery,
  type Draft,
  notifiedOf,
  updateDelivery,
  updateNotified,
  waitingIn,
  waitingNotices,
} from '../state/draft';
import type { AlertFacts } from '../state/facts';
import { rulesSilencedUntil } from '../state/silence';
import { queueKeyOf } from './plan';
import { routes, routesServer } from './route';

const GIVE_UP_MS = DAY;
const SUPERSEDED = 'a newer message takes its place';

/** Why a channel should no longer get this `alert.firing` about one of its alerts, if there is a reason. */
function reasonToWithdraw(
  draft: Draft,
  { notice, channelId, key }: Delivery,
  facts: AlertFacts,
  channel: Channel | undefined,
): string | undefined {
  const alert = draft.alerts.get(facts.id)?.alert;
  const state = alert ? stateOf(alert).name : 'resolved';
  const server = { ...facts, name: facts.server };
  const isSilenced =
    state === 'resolved'
      ? rulesSilencedUntil(facts.rules, server, draft.silences, draft.now) !== null
      : state === 'silenced';
  if (isSilenced && !notice.refresh) return 'the alert was silenced';
  const isRouted = (to: Channel): boolean =>
    notice.isNewSeverity ? routesServer(to, server) : routes(to, server, facts.severity);
  if (channel && !isRouted(channel)) return 'the channel no longer takes this alert';
  const { stage, delivered } = alert?.notified[channelId] ?? {};
  // Under another key, a later message could overtake this one.
  if (channel && alert && stage === 'paged' && key !== queueKeyOf(channel, alert)) return SUPERSEDED;
  if (!notice.repeat) return undefined;
  if (state === 'resolved') return 'the alert had ended';
  // A refresh would be a page to a receiver that does not have the alert, as after a change of address.
  const isStale = notice.refresh ? delivered !== facts.severity : stage === 'due';
  return isStale ? SUPERSEDED : undefined;
}

/** A page that is not going to arrive leaves its channel due another, unless one is waiting anyway. */
function notePagesLost(draft: Draft, lost: readonly Pick<Delivery, 'notice' | 'channelId'>[]): void {
  if (lost.length === 0) return;
  const isWaiting = waitingNotices(draft, isPage);
  for (const { notice, channelId } of lost) {
    if (!isPage(notice)) continue;
    for (const { id } of notice.alerts)
      if (!isWaiting(id, channelId)) updateNotified(draft, id, channelId, dueAgain);
  }
}

const about = (notice: Notice, alerts: AlertFacts[]): Notice => ({
  ...notice,
  alerts,
  url: alerts.length === 1 ? alerts[0]!.url : notice.url,
});

function withdrawFiring(draft: Draft, channels: readonly Channel[]): void {
  const byId = new Map(channels.map((channel) => [channel.id, channel]));
  const isUnacknowledged = ({ id }: AlertFacts): boolean =>
    draft.alerts.get(id)?.alert.acknowledgedAt === null;
  const lost = waitingIn(draft).flatMap((delivery) => {
    const { id, notice, channelId } = delivery;
    if (notice.type !== 'alert.firing') return [];
    const reasons = notice.alerts.map((facts) =>
      reasonToWithdraw(draft, delivery, facts, byId.get(channelId)),
    );
    const kept = notice.alerts.filter((_, at) => !reasons[at]);
    if (kept.length === 0) updateDelivery(draft, id, { state: 'withdrawn', result: reasons[0] });
    else if (notice.repeat && !notice.refresh && !kept.some(isUnacknowledged))
      updateDelivery(draft, id, { state: 'withdrawn', result: 'the alert was acknowledged' });
    else if (kept.length < notice.alerts.length) updateDelivery(draft, id, { notice: about(notice, kept) });
    const dropped = notice.alerts.filter((_, at) => reasons[at]);
    return dropped.length > 0 ? { channelId, notice: about(notice, dropped) } : [];
  });
  notePagesLost(draft, lost);
}

/** An acknowledgement that has not arrived gives way to all later news, so a receiver that refuses it misses nothing else. */
function withdrawAcknowledgements(draft: Draft, channels: readonly Channel[]): void {
  const waiting = waitingIn(draft);
  const stillHolds = ({ id, acknowledgedAt }: AlertFacts): boolean => {
    const alert = draft.alerts.get(id)?.alert;
    return alert?.resolvedAt === null && isoOrNull(alert.acknowledgedAt) === acknowledgedAt;
  };
  for (const { id, notice, channelId, key } of waiting) {
    if (notice.type !== 'alert.acknowledged') continue;
    const channel = channels.find((one) => one.id === channelId);
    const isOvertaken = waiting.some(
      (other) => other.id !== id && other.channelId === channelId && other.key === key,
    );
    if (channel && !hearsOfAcknowledgements(channel))
      updateDelivery(draft, id, {
        state: 'withdrawn',
        result: 'the channel no longer takes acknowledgements',
      });
    else if (isOvertaken || !notice.alerts.every(stillHolds))
      updateDelivery(draft, id, { state: 'withdrawn', result: SUPERSEDED });
  }
}

/** Routes are checked only for the given channels, since the others may be in another replica's configuration. */
export function withdrawUnwanted(draft: Draft, channels: readonly Channel[]): void {
  withdrawFiring(draft, channels);
  withdrawAcknowledgements(draft, channels);
  // The end of an alert pages no one and closes what is open, so it is withdrawn only if nothing is.
  const willHear = waitingNotices(draft, ({ type }) => type === 'alert.firing');
  for (const { id, notice, channelId } of waitingIn(draft)) {
    const isUnheard = (facts: AlertFacts): boolean =>
      notifiedOf(draft, facts.id, channelId)?.sent === 0 && !willHear(facts.id, channelId);
    if (notice.type === 'alert.resolved' && notice.alerts.every(isUnheard))
      updateDelivery(draft, id, { state: 'withdrawn', result: 'the channel never got the alert' });
    // To a channel of another type, a handover would read as the alert's end.
    const channel = notice.isHandover && channels.find((one) => one.id === channelId);
    if (channel && !typeOf(channel).pagesOncePerIncident)
      updateDelivery(draft, id, { state: 'withdrawn', result: 'the channel has another type' });
  }
}

/** Fails what has waited a day for a channel that is failing or unknown. After Tailwatch's own outage, it still gets a try. */
export function giveUpOnOld(draft: Draft, channels: readonly Channel[]): void {
  const { now } = draft;
  const old = waitingIn(draft).filter(({ createdAt }) => now - createdAt >= GIVE_UP_MS);
  const lost = old.flatMap((delivery) => {
    const state = channelStateOf(draft, delivery.channelId);
    const isKnown = channels.some(({ id }) => id === delivery.channelId);
    const reason = isKnown ? state.failure : 'the channel has left the configuration';
    if (reason === null || beingSent(state, now) === delivery.id) return [];
    updateDelivery(draft, delivery.id, { state: 'failed', result: reason });
    return delivery;
  });
  notePagesLost(draft, lost);
}
