import { formatAge, formatCount, plural } from '../../model/format';
import type { AlertFacts } from '../facts';
import { RULE_LABELS } from '../rules';
import type { Notice } from './plan';

const MOST_NAMED = 10;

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
  return `${prefix}${first.server}${where}: ${RULE_LABELS[first.rule].toLowerCase()}`;
}

export function summaryOf({ alerts }: Notice): string {
  if (alerts.length === 1) return alerts[0]!.summary;
  const more = alerts.length > MOST_NAMED ? ` and ${formatCount(alerts.length - MOST_NAMED)} more` : '';
  return `${plural(alerts.length, 'server')} began to fail together: ${alerts
    .slice(0, MOST_NAMED)
    .map(({ server }) => server)
    .join(', ')}${more}`;
}

/** "Since 2026-12-31 03:10:05 UTC · version 3.2.0" */
export function circumstancesOf({ since, resolvedAt, version }: AlertFacts): string {
  const after = resolvedAt && `resolved after ${formatAge(Date.parse(resolvedAt) - Date.parse(since))}`;
  return [`Since ${clock(since)}`, after, version && `version ${version}`].filter(Boolean).join(' · ');
}
