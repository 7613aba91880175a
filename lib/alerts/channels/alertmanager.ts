/** Alerts for Alertmanager's API v2. */
import { NO_OWNER } from '../../model/owners';
import { iso, MINUTE } from '../../model/time';
import { urlSetting } from '../message/address';
import { BAD_MESSAGE_STATUSES, type ChannelType } from '../message/channel-type';
import { circumstancesOf, withCause } from '../message/notice';

const REFRESH_MS = MINUTE;
// As with Prometheus, an alert outlives three refreshes that go missing.
const EXPIRES_AFTER_MS = 4 * REFRESH_MS;

export const alertmanager: ChannelType<{ url: string }> = {
  name: 'alertmanager',
  label: 'Alertmanager',
  settings: { url: { ...urlSetting, hint: 'Such as http://127.0.0.1:9093.' } },
  // An alert that is not valid gets a 400, and one that breaks the API's schema a 422.
  refusesWith: BAD_MESSAGE_STATUSES,
  refreshMs: REFRESH_MS,
  groupsAlerts: true,
  format(notice, { url }, { now }) {
    const target = new URL(url);
    target.pathname = target.pathname.replace(/(?:\/api\/v2\/alerts)?\/*$/i, '') + '/api/v2/alerts';
    const entries = notice.alerts.flatMap((facts) => {
      const { server, environment, rule, severity, firedAt, resolvedAt } = facts;
      // Alertmanager routes by labels, so an alert that stands for several servers is one there for each owner.
      const owners = facts.owners ?? [facts.owner ?? NO_OWNER];
      const entry = (owner: string, label: string, endsAt: string): object => ({
        labels: {
          alertname: `tailwatch_${rule}`,
          server,
          environment,
          severity: label,
          ...(owner !== NO_OWNER && { owner }),
        },
        annotations: {
          summary: facts.summary,
          description: withCause(circumstancesOf(facts), facts.cause),
          ...(facts.cause && { cause: facts.cause }),
          ...(facts.version && { version: facts.version }),
          ...(facts.acknowledgedAt && { acknowledged_at: facts.acknowledgedAt }),
          ...(facts.acknowledgedBy && { acknowledged_by: facts.acknowledgedBy }),
          ...(facts.runbook && owner === (facts.owner ?? NO_OWNER) && { runbook_url: facts.runbook }),
          ...(facts.tool && { tool: facts.tool }),
        },
        startsAt: firedAt,
        // Replicas' clocks can differ, and an end before the start would be refused.
        endsAt: endsAt < firedAt ? firedAt : endsAt,
        generatorURL: facts.url,
      });
      const endsAt =
        notice.type === 'alert.resolved' ? (resolvedAt ?? notice.timestamp) : iso(now + EXPIRES_AFTER_MS);
      // Severity is a label, and so part of an alert's identity. A new severity must end the alert with the old one.
      const former = severity === 'critical' ? 'warning' : 'critical';
      return owners.flatMap((owner) => {
        const current = entry(owner, severity, endsAt);
        return (notice.isNewSeverity ?? facts.escalated)
          ? [entry(owner, former, notice.timestamp), current]
          : [current];
      });
    });
    return { url: target.href, body: JSON.stringify(entries) };
  },
};
