/** A notice is what a channel is to be sent. It is stored as JSON, and worded when it is delivered. */
import { formatAge, formatCount, plural } from '../../model/format';
import { ruleNamed } from '../rules';
import type { AlertFacts } from '../state/facts';

const MAX_NAMED = 10;

export interface Notice {
  type: 'alert.firing' | 'alert.resolved' | 'alert.test';
  timestamp: string;
  /** The id of the alert, or of the group. */
  key: string;
  /** The channel has been sent this before. */
  repeat: boolean;
  alerts: AlertFacts[];
  url: string;
}

export const worstOf = ({ alerts }: Notice): AlertFacts =>
  alerts.find(({ severity }) => severity === 'critical') ?? alerts[0]!;

const clock = (time: string): string => `${time.slice(0, 10)} ${time.slice(11, 19)} UTC`;

/** "billing (production): timeout spike" */
export function titleOf({ type, alerts, repeat }: Notice): string {
  const [first] = alerts as [AlertFacts];
  const prefix = {
    'alert.firing': repeat ? 'Still firing: ' : '',
    'alert.resolved': 'Resolved: ',
    'alert.test': 'Test: ',
  }[type];
  const where = first.environment === 'default' ? '' : ` (${first.environment})`;
  if (alerts.length > 1) return `${prefix}${plural(alerts.length, 'server')}${where} failing together`;
  return `${prefix}${first.server}${where}: ${ruleNamed(first.rule).label.toLowerCase()}`;
}

export function summaryOf({ alerts }: Notice): string {
  if (alerts.length === 1) return alerts[0]!.summary;
  const more = alerts.length > MAX_NAMED ? ` and ${formatCount(alerts.length - MAX_NAMED)} more` : '';
  return `${plural(alerts.length, 'server')} began to fail together: ${alerts
    .slice(0, MAX_NAMED)
    .map(({ server }) => server)
    .join(', ')}${more}`;
}

/** "Since 2026-12-31 03:10:05 UTC · version 3.2.0" */
export function circumstancesOf({ since, resolvedAt, version }: AlertFacts): string {
  const after = resolvedAt && `resolved after ${formatAge(Date.parse(resolvedAt) - Date.parse(since))}`;
  return [`Since ${clock(since)}`, after, version && `version ${version}`].filter(Boolean).join(' · ');
}
