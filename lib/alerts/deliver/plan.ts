/** Queues the notices that each channel is due, given the alerts and what the channel knows of them. */
import { groupBy } from '../../model/collections';
import { newId } from '../../model/ids';
import { ceilTo, floorTo, HOUR, iso, MINUTE } from '../../model/time';
import { typeOf } from '../channels';
import type { Severity } from '../detect/severity';
import type { Notice } from '../message/notice';
import { type Channel, hearsOfAcknowledgements } from '../settings/channel';
import { type Alert, dueAgain, type Notified, type ServerAlert, stateOf } from '../state/alert';
import { type Delivery, type Draft, setNotified, updateNotified, waitingNotices } from '../state/draft';
import { factsOf, routedAs } from '../state/facts';
import { routes } from './route';

const GROUP_UPDATE_MS = MINUTE;
// An older acknowledgement is no news, as to a channel that has only now asked to hear of them.
const ACKNOWLEDGEMENT_IS_NEWS_MS = HOUR;
const LINK_MARGIN_MS = 15 * MINUTE;

/** The id under which a receiver knows the alert. */
const noticeKeyOf = (channel: Channel, { id, groupId }: Alert): string =>
  typeOf(channel).groupsAlerts ? id : (groupId ?? id);

/**
 * Deliveries with one key reach a channel in order. A receiver that groups alerts itself knows them by their
 * server, so there the end of one alert must not come after the start of the next.
 */
export const queueKeyOf = (channel: Channel, alert: Alert): string =>
  typeOf(channel).groupsAlerts ? alert.serverId.toString(16).padStart(32, '0') : noticeKeyOf(channel, alert);

export const newDelivery = (channel: Channel, key: string, notice: Notice, now: number): Delivery => ({
  id: newId(),
  channelId: channel.id,
  channelName: channel.name,
  key,
  notice,
  state: 'pending',
  createdAt: now,
  attempts: 0,
  nextAt: now,
  triedAt: null,
  result: null,
});

/** An alert, and what the channel in hand knows of it. An alert that was closed there counts as unknown. */
interface Member extends ServerAlert {
  told: Notified | undefined;
}

/** A notice that is due, before it is worded. */
interface Plan {
  kind: 'page' | 'repeat' | 'refresh' | 'acknowledgement' | 'end';
  about: readonly Member[];
  /** The severity to state, if that is not the alert's own. */
  severity?: Severity;
}

const isFiring = ({ alert }: Member): boolean => alert.resolvedAt === null;
const isSilenced = ({ alert }: Member): boolean => stateOf(alert).name === 'silenced';
const isRouted = (channel: Channel, one: Member): boolean =>
  routes(channel, routedAs(one), one.alert.severity);
const hasNews = ({ alert, told }: Member): boolean =>
  told?.stage !== 'paged' || told.severity !== alert.severity;

/** For a receiver that hears of an alert when something happens, and is reminded until somebody acknowledges it. */
function planEvents(
  channel: Channel,
  members: readonly Member[],
  isBusy: boolean,
  now: number,
): Plan | undefined {
  const known = members.filter(({ told }) => told);
  // A channel that loses an alert because its severity changed is told of that change, and then of its end.
  const isLeaving = ({ alert, server, told }: Member): boolean =>
    told !== undefined &&
    told.severity !== alert.severity &&
    routes(channel, routedAs({ alert, server }), told.severity);
  const about = members.filter(
    (one) => isFiring(one) && !isSilenced(one) && (isRouted(channel, one) || isLeaving(one)),
  );
  if (about.length === 0)
    return known.length === 0 || known.some(isFiring) ? undefined : { kind: 'end', about: known };

  const quietMs = now - Math.max(...known.map(({ told }) => told!.at));
  if (about.some(hasNews))
    return members.length > 1 && quietMs < GROUP_UPDATE_MS ? undefined : { kind: 'page', about };
  const isUnheeded = about.some(({ alert }) => stateOf(alert).name === 'firing');
  return isUnheeded && !isBusy && quietMs >= channel.repeatMinutes * MINUTE
    ? { kind: 'repeat', about }
    : undefined;
}

/**
 * A receiver has one incident for a group, so it hears once all of the group's alerts are acknowledged. The news waits until
 * the page has arrived, and so never stands in a page's way.
 */
function planAcknowledgement(channel: Channel, members: readonly Member[], now: number): Plan | undefined {
  if (!hearsOfAcknowledgements(channel)) return undefined;
  const about = members.filter(
    (one) => isFiring(one) && isRouted(channel, one) && (one.told || !isSilenced(one)),
  );
  const isDue =
    about.every((one) => one.alert.acknowledgedAt !== null && !hasNews(one)) &&
    about.some(
      ({ alert: { acknowledgedAt }, told }) =>
        acknowledgedAt !== told!.acknowledgedAt && acknowledgedAt! > now - ACKNOWLEDGEMENT_IS_NEWS_MS,
    );
  return isDue ? { kind: 'acknowledgement', about } : undefined;
}

/** For a receiver that takes an alert for resolved once it stops hearing of it. */
function planRefreshes(channel: Channel, one: Member, isBusy: boolean, now: number): Plan | undefined {
  const { told } = one;
  const about = [one];
  if (!isFiring(one)) return told && { kind: 'end', about };
  // In a silence the receiver keeps what it has. It would announce either an end or another severity.
  const severity = isSilenced(one) ? told?.delivered : one.alert.severity;
  if (!severity) return undefined;
  if (!routes(channel, routedAs(one), severity)) return told && { kind: 'end', about };
  if (!isSilenced(one) && hasNews(one)) return { kind: 'page', about };
  return !isBusy && now - told!.at >= typeOf(channel).refreshMs!
    ? { kind: 'refresh', about, severity }
    : undefined;
}

function noticeOf({ kind, about, severity }: Plan, key: string, baseUrl: string, now: number): Notice {
  const alerts = about.map((one) => ({ ...factsOf(one, baseUrl), ...(severity && { severity }) }));
  const since = Math.min(...about.map(({ alert }) => alert.since));
  // The range has fixed ends, so that the link still shows the incident next week.
  const fleet = new URLSearchParams({
    environment: alerts[0]!.environment,
    from: iso(floorTo(since - LINK_MARGIN_MS, MINUTE)),
    to: iso(ceilTo(now + LINK_MARGIN_MS, MINUTE)),
  });
  const isNewSeverity = about.some(
    ({ told }, at) =>
      told && [told.severity, told.delivered ?? told.severity].some((old) => old !== alerts[at]!.severity),
  );
  return {
    type:
      kind === 'end' ? 'alert.resolved' : kind === 'acknowledgement' ? 'alert.acknowledged' : 'alert.firing',
    timestamp: iso(now),
    key,
    repeat: kind === 'repeat' || kind === 'refresh',
    refresh: kind === 'refresh',
    isNewSeverity,
    followsSilence:
      kind === 'page' && about.some(({ alert, told }) => told && told.at <= (alert.silenceEndedAt ?? -1)),
    alerts,
    url: alerts.length === 1 ? alerts[0]!.url : `${baseUrl}/?${fleet.toString()}`,
  };
}

/** Whether a page must wake somebody who may have acknowledged an earlier one. */
function mustWakeAgain({ kind, about }: Plan, known: readonly Member[]): boolean {
  if (kind !== 'page' || known.length === 0) return false;
  const turnsCritical =
    about.some(({ alert }) => alert.severity === 'critical') &&
    known.every(({ told }) => told!.severity !== 'critical');
  return turnsCritical || about.some(({ told }) => told?.stage === 'due');
}

/** `members` are all the alerts that the receiver knows under the plan's key, or would. */
function queue(
  draft: Draft,
  channel: Channel,
  plan: Plan,
  members: readonly Member[],
  baseUrl: string,
): void {
  const { now } = draft;
  const { alert: first } = plan.about[0]!;
  const add = (what: Plan, more: Partial<Notice>): void => {
    const notice = { ...noticeOf(what, noticeKeyOf(channel, first), baseUrl, now), ...more };
    const delivery = newDelivery(channel, queueKeyOf(channel, first), notice, now);
    draft.outbox.set(delivery.id, delivery);
  };
  const known = members.filter(({ told }) => told);
  const last = Math.max(0, ...known.map(({ told }) => told!.incident ?? 0));
  const isHandover = !!typeOf(channel).pagesOncePerIncident && mustWakeAgain(plan, known);
  const incident = last + Number(isHandover);
  add(plan, { incident });
  if (isHandover) {
    // The old incident ends after the new one has opened, so that the receiver is never without one.
    add({ kind: 'end', about: known }, { incident: last, isHandover });
    for (const { alert } of known)
      updateNotified(draft, alert.id, channel.id, (old) => ({ ...dueAgain(old), incident }));
  }
  for (const { alert, told } of plan.about) {
    if (plan.kind === 'page') {
      const [delivered, sent] = [told?.delivered ?? null, alert.notified[channel.id]?.sent ?? 0];
      setNotified(draft, alert.id, channel.id, {
        stage: 'paged',
        at: now,
        severity: alert.severity,
        delivered,
        sent,
        incident,
        receiver: told?.receiver,
        acknowledgedAt: told?.stage === 'paged' ? told.acknowledgedAt : undefined,
      });
    } else if (plan.kind === 'acknowledgement')
      updateNotified(draft, alert.id, channel.id, (old) => ({
        ...old,
        acknowledgedAt: alert.acknowledgedAt!,
      }));
    else
      updateNotified(draft, alert.id, channel.id, (old) =>
        plan.kind === 'end' ? { ...old, stage: 'closing' } : { ...old, at: now },
      );
  }
}

type IsWaiting = ReturnType<typeof waitingNotices>;

/** Forgets the channels that have had an alert's end, and those that nothing about it has reached. */
function forgetFinished(draft: Draft, isWaiting: IsWaiting): void {
  for (const [id, { alert }] of draft.alerts)
    for (const [channelId, { stage, sent }] of Object.entries(alert.notified))
      if ((stage === 'closing' || sent === 0) && !isWaiting(id, channelId))
        setNotified(draft, id, channelId, undefined);
}

/** A settled alert is owed no more messages, and so is not read again. */
function settle({ alerts, now }: Draft, channels: readonly Channel[]): void {
  for (const [id, one] of alerts) {
    const { resolvedAt, notified, settled } = one.alert;
    if (settled || resolvedAt === null) continue;
    // A channel that this process does not know may be in another replica's configuration, so it gets an hour.
    const isGone = (channelId: string): boolean =>
      now - resolvedAt > HOUR && !channels.some((channel) => channel.id === channelId);
    if (Object.keys(notified).every(isGone))
      alerts.set(id, { ...one, alert: { ...one.alert, settled: true } });
  }
}

export function planNotices(draft: Draft, channels: readonly Channel[], baseUrl: string): void {
  const isWaiting = waitingNotices(draft, () => true);
  forgetFinished(draft, isWaiting);
  for (const channel of channels) {
    const all = Array.from(draft.alerts.values(), (one): Member => {
      const told = one.alert.notified[channel.id];
      return { ...one, told: told?.stage === 'closing' ? undefined : told };
    });
    const groups = [...groupBy(all, ({ alert }) => noticeKeyOf(channel, alert)).values()];
    const plans = groups.flatMap((members) => {
      const isBusy = members.some(({ alert }) => isWaiting(alert.id, channel.id));
      const plan =
        typeOf(channel).refreshMs === undefined
          ? (planEvents(channel, members, isBusy, draft.now) ??
            (isBusy ? undefined : planAcknowledgement(channel, members, draft.now)))
          : planRefreshes(channel, members[0]!, isBusy, draft.now);
      return plan ? { plan, members } : [];
    });
    // The end of an alert goes before the start of the one that replaces it.
    const endsFirst = plans.toSorted((a, b) => Number(b.plan.kind === 'end') - Number(a.plan.kind === 'end'));
    for (const { plan, members } of endsFirst) queue(draft, channel, plan, members, baseUrl);
  }
  settle(draft, channels);
}
