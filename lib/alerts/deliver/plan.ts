/** Which notices each channel is due, as a pure function of the alerts and of what it was last sent. */
import { groupBy } from '../../model/collections';
import { ceilTo, floorTo, HOUR, iso, MINUTE } from '../../model/time';
import { typeOf } from '../channels';
import type { Notice } from '../message/notice';
import type { Channel } from '../settings/channel';
import { type Alert, type ServerAlert, type Silence, silencedUntil } from '../state/alert';
import { factsOf } from '../state/facts';
import { routes } from './route';

const GROUP_UPDATE_MS = MINUTE;
const LINK_MARGIN_MS = 15 * MINUTE;

export interface ChannelNotice {
  channel: Channel;
  notice: Notice;
}

interface PlanContext {
  channels: readonly Channel[];
  silences: readonly Silence[];
  /** `${channel id} ${key}` of what is still in the outbox. */
  pending: ReadonlySet<string>;
  baseUrl: string;
  now: number;
}

function noticeOf(
  type: Notice['type'],
  key: string,
  about: readonly ServerAlert[],
  repeat: boolean,
  { baseUrl, now }: PlanContext,
): Notice {
  const alerts = about.map((one) => factsOf(one, baseUrl));
  const since = Math.min(...about.map(({ alert }) => alert.since));
  // The range has fixed ends, so that the link still shows the incident next week.
  const fleet = new URLSearchParams({
    environment: alerts[0]!.environment,
    from: iso(floorTo(since - LINK_MARGIN_MS, MINUTE)),
    to: iso(ceilTo(now + LINK_MARGIN_MS, MINUTE)),
  });
  return {
    type,
    timestamp: iso(now),
    key,
    repeat,
    alerts,
    url: alerts.length === 1 ? alerts[0]!.url : `${baseUrl}/?${fleet.toString()}`,
  };
}

/** The notice that a channel is due about one alert or group, if any. It is recorded in each member's `notified`. */
function nextNotice(
  channel: Channel,
  key: string,
  members: readonly ServerAlert[],
  context: PlanContext,
): Notice | undefined {
  const { silences, pending, now } = context;
  const announced = members.filter(({ alert }) => alert.notified[channel.id]);
  const firing = members.filter(({ alert }) => alert.resolvedAt === null);
  const toAnnounce = firing.filter(
    (one) => (announced.includes(one) || routes(channel, one)) && silencedUntil(one, silences, now) === null,
  );
  if (toAnnounce.length === 0) {
    if (announced.length === 0 || announced.some((one) => firing.includes(one))) return undefined;
    for (const { alert } of announced) delete alert.notified[channel.id];
    return noticeOf('alert.resolved', key, announced, false, context);
  }

  const quietMs = now - Math.max(...announced.map(({ alert }) => alert.notified[channel.id]!.at));
  const { refreshMs } = typeOf(channel);
  const hasChanged = toAnnounce.some(({ alert }) => alert.notified[channel.id]?.severity !== alert.severity);
  const isDue =
    refreshMs !== undefined
      ? quietMs >= refreshMs
      : quietMs >= channel.repeatMinutes * MINUTE &&
        toAnnounce.some(({ alert }) => alert.acknowledgedAt === null);
  if (
    hasChanged
      ? members.length > 1 && quietMs < GROUP_UPDATE_MS
      : !isDue || pending.has(`${channel.id} ${key}`)
  )
    return undefined;
  for (const { alert } of toAnnounce) alert.notified[channel.id] = { at: now, severity: alert.severity };
  return noticeOf('alert.firing', key, toAnnounce, !hasChanged, context);
}

export function planNotices(
  given: readonly ServerAlert[],
  context: PlanContext,
): { alerts: Alert[]; notices: ChannelNotice[] } {
  const all = given.map(({ alert, server }) => ({
    alert: { ...alert, notified: { ...alert.notified } },
    server,
  }));
  const notices = context.channels.flatMap((channel) => {
    const { groupsAlerts } = typeOf(channel);
    const groups = groupBy(all, ({ alert }) => (groupsAlerts ? alert.id : (alert.groupId ?? alert.id)));
    return [...groups].flatMap(([key, members]) => {
      const notice = nextNotice(channel, key, members, context);
      return notice ? { channel, notice } : [];
    });
  });
  const isSettled = ({ resolvedAt, notified }: Alert): boolean =>
    // A channel that this process does not know may be in another replica's configuration, so it gets an hour.
    resolvedAt !== null &&
    Object.keys(notified).every(
      (id) => context.now - resolvedAt > HOUR && !context.channels.some((one) => one.id === id),
    );
  return { alerts: all.map(({ alert }) => ({ ...alert, settled: isSettled(alert) })), notices };
}
