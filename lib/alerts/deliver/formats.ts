/** A notice as each kind of receiver wants it. */
import { Webhook } from 'standardwebhooks';
import { shorten } from '../../../protocol/scrub';
import { iso } from '../../model/time';
import type { AlertFacts } from '../facts';
import type { ChannelType } from '../rules';
import type { ChannelSetting } from '../settings/channel';
import { ALERTMANAGER_REFRESH_MS, type Notice } from './plan';
import type { Outgoing } from './send';
import { circumstancesOf, summaryOf, titleOf } from './words';

const SLACK = { header: 150, section: 3_000, alerts: 15 };
const PAGERDUTY = { url: 'https://events.pagerduty.com/v2/enqueue', summary: 1_024, alerts: 50 };

type Format = (notice: Notice, channel: ChannelSetting, sending: { id: string; now: number }) => Outgoing;

const worstOf = ({ alerts }: Notice): AlertFacts =>
  alerts.find(({ severity }) => severity === 'critical') ?? alerts[0]!;

const webhook: Format = (notice, { url = '', secret }, { id, now }) => {
  const { type, timestamp, key, repeat, alerts } = notice;
  const group = alerts.length > 1 && { servers: alerts.map(({ server }) => server), alerts };
  const body = JSON.stringify({
    type,
    timestamp,
    data: { ...worstOf(notice), id: key, summary: summaryOf(notice), url: notice.url, repeat, ...group },
  });
  const headers = {
    'webhook-id': `msg_${id}`,
    'webhook-timestamp': String(Math.floor(now / 1_000)),
    ...(secret && { 'webhook-signature': new Webhook(secret).sign(`msg_${id}`, new Date(now), body) }),
  };
  return { url, headers, body };
};

/** Cut before it is escaped, so that no entity is cut in half, and again until it fits. */
function slackText(text: string, longest: number): string {
  for (let room = longest; ; room = Math.floor(room / 2)) {
    const escaped = shorten(text, room)
      .replaceAll('&', '&amp;')
      .replaceAll('<', '&lt;')
      .replaceAll('>', '&gt;');
    if (escaped.length <= longest) return escaped;
  }
}

const slack: Format = (notice, { url = '' }) => {
  const { alerts } = notice;
  // Plain text, so that a name is never read as formatting or as a mention.
  const plain = (text: string, longest: number): object => ({
    type: 'plain_text',
    text: slackText(text, longest),
    emoji: false,
  });
  const section = (text: string): object => ({ type: 'section', text: plain(text, SLACK.section) });
  const lines =
    alerts.length > 1
      ? alerts.slice(0, SLACK.alerts).map(({ server, summary }) => `${server}: ${summary}`)
      : [];
  const blocks = [
    { type: 'header', text: plain(titleOf(notice), SLACK.header) },
    ...[summaryOf(notice), ...lines].map(section),
    { type: 'context', elements: [plain(circumstancesOf(worstOf(notice)), SLACK.section)] },
    {
      type: 'section',
      text: {
        type: 'mrkdwn',
        text: `<${slackText(notice.url, Infinity)}|Open in Tailwatch>`,
        verbatim: true,
      },
    },
  ];
  return {
    url,
    body: JSON.stringify({
      text: slackText(`${titleOf(notice)}. ${summaryOf(notice)}`, SLACK.section),
      mrkdwn: false,
      blocks,
    }),
  };
};

const pagerduty: Format = (notice, { url = PAGERDUTY.url, routingKey }) => {
  const worst = worstOf(notice);
  const event = { routing_key: routingKey, dedup_key: `tailwatch-${notice.key}` };
  if (notice.type === 'alert.resolved')
    return { url, body: JSON.stringify({ ...event, event_action: 'resolve' }) };
  const payload = {
    summary: shorten(`${titleOf({ ...notice, repeat: false })}. ${summaryOf(notice)}`, PAGERDUTY.summary),
    source: worst.server,
    severity: worst.severity,
    timestamp: worst.since,
    component: worst.tool ?? undefined,
    group: worst.environment,
    class: worst.rule,
    custom_details: notice.alerts.length > 1 ? { alerts: notice.alerts.slice(0, PAGERDUTY.alerts) } : worst,
  };
  const links = [{ href: notice.url, text: 'Open in Tailwatch' }];
  return {
    url,
    body: JSON.stringify({
      ...event,
      event_action: 'trigger',
      payload,
      client: 'Tailwatch',
      client_url: notice.url,
      links,
    }),
  };
};

const alertmanager: Format = (notice, { url = '' }, { now }) => {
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
    // Like Prometheus, it lets three refreshes go missing. Labels are an alert's identity, so the warning that it may have been ends.
    const current = entry(severity, resolvedAt ?? iso(now + 4 * ALERTMANAGER_REFRESH_MS));
    return facts.escalated ? [entry('warning', notice.timestamp), current] : [current];
  });
  return { url: target.href, body: JSON.stringify(entries) };
};

export const FORMATS: Record<ChannelType, Format> = { webhook, slack, pagerduty, alertmanager };
