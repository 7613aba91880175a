/** Who is to be told what, as a pure function of the alerts and of what each channel has heard. */
import { groupBy } from '../../model/group-by';
import { HOUR, iso, MINUTE } from '../../model/time';
import { type Alert, type ServerAlert, type Silence, silencedUntil } from '../alert';
import { type AlertFacts, factsOf, windowQuery } from '../facts';
import type { Channel } from '../settings/channel';
import { routes } from './route';

/** Alertmanager ends an alert that it does not hear of again. */
export const ALERTMANAGER_REFRESH_MS = MINUTE;
const GROUP_UPDATE_MS = MINUTE;

export interface Notice {
  type: 'alert.firing' | 'alert.resolved' | 'alert.test';
  timestamp: string;
  /** The id of the alert, or of the group. */
  key: string;
  /** The channel has had this news before. */
  repeat: boolean;
  alerts: AlertFacts[];
  url: string;
}

export interface Addressed {
  channel: Channel;
  notice: Notice;
}

interface Situation {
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
  { baseUrl, now }: Situation,
): Notice {
  const alerts = about.map((one) => factsOf(one, baseUrl));
  const since = Math.min(...about.map(({ alert }) => alert.since));
  const fleet = new URLSearchParams({ environment: alerts[0]!.environment, ...windowQuery(since, now) });
  return {
    type,
    timestamp: iso(now),
    key,
    repeat,
    alerts,
    url: alerts.length === 1 ? alerts[0]!.url : `${baseUrl}/?${fleet.toString()}`,
  };
}

/** Updates the members' `told`. */
function nextNotice(
  channel: Channel,
  key: string,
  members: readonly ServerAlert[],
  situation: Situation,
): Notice | undefined {
  const { silences, pending, now } = situation;
  const heard = members.filter(({ alert }) => alert.told[channel.id]);
  const firing = members.filter(({ alert }) => alert.resolvedAt === null);
  const audible = firing.filter(
    (one) => (heard.includes(one) || routes(channel, one)) && silencedUntil(one, silences, now) === null,
  );
  if (audible.length === 0) {
    if (heard.length === 0 || heard.some((one) => firing.includes(one))) return undefined;
    for (const { alert } of heard) delete alert.told[channel.id];
    return noticeOf('alert.resolved', key, heard, false, situation);
  }

  const quietMs = now - Math.max(...heard.map(({ alert }) => alert.told[channel.id]!.at));
  const isAlertmanager = channel.type === 'alertmanager';
  const hasNews = audible.some(({ alert }) => alert.told[channel.id]?.severity !== alert.severity);
  const isDue = isAlertmanager
    ? quietMs >= ALERTMANAGER_REFRESH_MS
    : quietMs >= channel.repeatMinutes * MINUTE && audible.some(({ alert }) => alert.acknowledgedAt === null);
  if (
    hasNews ? members.length > 1 && quietMs < GROUP_UPDATE_MS : !isDue || pending.has(`${channel.id} ${key}`)
  )
    return undefined;
  for (const { alert } of audible) alert.told[channel.id] = { at: now, severity: alert.severity };
  return noticeOf('alert.firing', key, audible, !hasNews, situation);
}

export function planNotices(
  given: readonly ServerAlert[],
  situation: Situation,
): { alerts: Alert[]; notices: Addressed[] } {
  const all = given.map(({ alert, server }) => ({ alert: { ...alert, told: { ...alert.told } }, server }));
  const notices = situation.channels.flatMap((channel) => {
    // Alertmanager does its own grouping.
    const groups = groupBy(all, ({ alert }) =>
      channel.type === 'alertmanager' ? alert.id : (alert.groupId ?? alert.id),
    );
    return [...groups].flatMap(([key, members]) => {
      const notice = nextNotice(channel, key, members, situation);
      return notice ? { channel, notice } : [];
    });
  });
  const isSettled = ({ resolvedAt, told }: Alert): boolean =>
    // A channel that this process does not have may be another's, for a while.
    resolvedAt !== null &&
    Object.keys(told).every(
      (id) => situation.now - resolvedAt > HOUR && !situation.channels.some((one) => one.id === id),
    );
  return { alerts: all.map(({ alert }) => ({ ...alert, settled: isSettled(alert) })), notices };
}
