/** Alerts for Alertmanager's API v2. */
import { iso, MINUTE } from '../../model/time';
import { urlSetting } from '../message/address';
import { BAD_MESSAGE_STATUSES, type ChannelType } from '../message/channel-type';
import { circumstancesOf } from '../message/notice';

const REFRESH_MS = MINUTE;
// As with Prometheus, an alert outlives three refreshes that go missing.
const EXPIRES_AFTER_MS = 4 * REFRESH_MS;

export const alertmanager: ChannelType<{ url: string }> = {
  name: 'alertmanager',
  label: 'Alertmanager',
  settings: { url: { ...urlSetting, hint: 'Such as http://127.0.0.1:9093.' } },
  givesUpOn: BAD_MESSAGE_STATUSES,
  refreshMs: REFRESH_MS,
  groupsAlerts: true,
  format(notice, { url }, { now }) {
    const target = new URL(url);
    target.pathname = target.pathname.replace(/(?:\/api\/v2\/alerts)?\/*$/i, '') + '/api/v2/alerts';
    const entries = notice.alerts.flatMap((facts) => {
      const { server, environment, rule, severity, firedAt, resolvedAt } = facts;
      const entry = (label: string, endsAt: string): object => ({
        labels: { alertname: `tailwatch_${rule}`, server, environment, severity: label },
        annotations: {
          summary: facts.summary,
          description: circumstancesOf(facts),
          ...(facts.tool && { tool: facts.tool }),
        },
        startsAt: firedAt,
        endsAt,
        generatorURL: facts.url,
      });
      const current = entry(severity, resolvedAt ?? iso(now + EXPIRES_AFTER_MS));
      // Severity is a label, and so part of an alert's identity. An alert that became critical must end its warning.
      return facts.escalated ? [entry('warning', notice.timestamp), current] : [current];
    });
    return { url: target.href, body: JSON.stringify(entries) };
  },
};
