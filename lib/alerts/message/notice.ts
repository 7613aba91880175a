/** A notice is what a channel is to be sent. It is stored as JSON, and worded when it is delivered. */
import { byWhom } from '../../model/actor';
import { groupBy } from '../../model/collections';
import { formatAge, formatCount, plural } from '../../model/format';
import { ruleNamed } from '../rules';
import type { AlertFacts } from '../state/facts';
import { isCutShort, RESOLUTION_WORDS } from '../state/resolution';

const MAX_NAMED = 10;

export interface Notice {
  type: 'alert.firing' | 'alert.acknowledged' | 'alert.resolved' | 'alert.test';
  timestamp: string;
  /** The id of the alert, or of the group. */
  key: string;
  /** The channel has been sent this before. */
  repeat: boolean;
  /** A repeat that only keeps the alert alive at the receiver, and wakes nobody. */
  refresh?: boolean;
  /** The channel last heard of another severity. */
  isNewSeverity?: boolean;
  followsSilence?: boolean;
  /** How many incidents the receiver has had under this key before the one that is meant. */
  incident?: number;
  /** It ends only that incident, since the next has taken its place. */
  isHandover?: boolean;
  alerts: AlertFacts[];
  url: string;
}

/** News that an alert is firing, as opposed to a reminder of it. */
export const isPage = ({ type, repeat }: Notice): boolean => type === 'alert.firing' && !repeat;

export const worstOf = ({ alerts }: Notice): AlertFacts =>
  alerts.find(({ severity }) => severity === 'critical') ?? alerts[0]!;

const clock = (time: string): string => `${time.slice(0, 10)} ${time.slice(11, 19)} UTC`;

function prefixOf({ type, alerts, repeat, isNewSeverity, followsSilence, isHandover }: Notice): string {
  if (type === 'alert.test') return 'Test: ';
  if (type === 'alert.acknowledged') {
    const authors = new Set(alerts.flatMap(({ acknowledgedBy }) => acknowledgedBy ?? []));
    return `Acknowledged${byWhom([...authors].join(', '))}: `;
  }
  if (isHandover) return 'Earlier incident closed: ';
  if (type === 'alert.resolved') {
    if (alerts.some(({ state }) => state === 'firing')) return 'No longer sent here: ';
    return alerts.some(isCutShort) ? 'Closed without a recovery: ' : 'Resolved: ';
  }
  if (repeat) return 'Still firing: ';
  if (isNewSeverity && alerts.length === 1)
    return alerts[0]!.severity === 'critical' ? 'Now critical: ' : 'Now a warning: ';
  return followsSilence ? 'Still firing after a silence: ' : '';
}

/** "billing (production): timeout spike" */
export function titleOf(notice: Notice): string {
  const { alerts } = notice;
  const [first] = alerts as [AlertFacts];
  const prefix = prefixOf(notice);
  const where = first.environment === 'default' ? '' : ` (${first.environment})`;
  if (alerts.length > 1) return `${prefix}${plural(alerts.length, 'server')}${where} failing together`;
  return `${prefix}${first.server}${where}: ${ruleNamed(first.rule).label.toLowerCase()}`;
}

function troubleOf({ alerts }: Notice): string {
  if (alerts.length === 1) return alerts[0]!.summary;
  const more = alerts.length > MAX_NAMED ? ` and ${formatCount(alerts.length - MAX_NAMED)} more` : '';
  return `${plural(alerts.length, 'server')} began to fail together: ${alerts
    .slice(0, MAX_NAMED)
    .map(({ server }) => server)
    .join(', ')}${more}`;
}

export function summaryOf(notice: Notice): string {
  const { resolution } = notice.alerts.find(isCutShort) ?? {};
  return resolution
    ? `The alert was ${RESOLUTION_WORDS[resolution]}. Last seen: ${troubleOf(notice)}`
    : troubleOf(notice);
}

/** The summary, followed by the cause once one stands out. */
export const withCause = (summary: string, cause: string | null): string =>
  cause ? `${summary}. ${cause}` : summary;

/** One server's cause does not explain a group. */
export const causeOf = ({ alerts }: Notice): string | null => (alerts.length === 1 ? alerts[0]!.cause : null);

/** The distinct runbooks of the notice's servers, each with the first server that has it. */
export const runbooksOf = ({ alerts }: Notice): { href: string; label: string }[] =>
  Array.from(
    groupBy(
      alerts.filter(({ runbook }) => runbook),
      ({ runbook }) => runbook!,
    ),
    ([href, [first]]) => ({ href, label: alerts.length > 1 ? `Runbook of ${first!.server}` : 'Runbook' }),
  ).slice(0, MAX_NAMED);

/** The title, the summary and the cause, for a receiver that shows one line. */
export const lineOf = (notice: Notice): string =>
  withCause(`${titleOf(notice)}. ${summaryOf(notice)}`, causeOf(notice));

/** "Since 2026-12-31 03:10:05 UTC · version 3.2.0" */
export function circumstancesOf(facts: AlertFacts): string {
  const { since, resolvedAt, resolution, version, acknowledgedBy, resolvedBy } = facts;
  const after =
    resolvedAt &&
    `${RESOLUTION_WORDS[resolution ?? 'recovered']}${resolvedBy ? ` (${resolvedBy})` : ''} after ${formatAge(Date.parse(resolvedAt) - Date.parse(since))}`;
  return [
    `Since ${clock(since)}`,
    after,
    version && `version ${version}`,
    acknowledgedBy && `acknowledged by ${acknowledgedBy}`,
  ]
    .filter(Boolean)
    .join(' · ');
}
