/** An event for PagerDuty's Events API v2. */
import { shorten } from '../../../protocol/scrub';
import { text } from '../../model/input';
import { MINUTE } from '../../model/time';
import { urlSetting } from '../message/address';
import { BAD_MESSAGE_STATUSES, type ChannelType } from '../message/channel-type';
import { lineOf, runbooksOf, worstOf } from '../message/notice';

const DEFAULT_URL = 'https://events.pagerduty.com/v2/enqueue';
const MAX = { summary: 1_024, alerts: 50 };

export const pagerduty: ChannelType<{ routingKey: string; url?: string }> = {
  name: 'pagerduty',
  label: 'PagerDuty',
  settings: {
    routingKey: {
      schema: text(200),
      label: 'Routing key',
      hint: 'The integration key of an Events API v2 integration.',
      required: true,
      // The key is sent as it is, so an edit of the address alone could leak it.
      resetBy: 'url',
    },
    url: {
      ...urlSetting,
      hint: 'Only for another region or a proxy. A new address needs the key again.',
      required: false,
    },
  },
  // A wrong or deleted routing key gets a 400, just as a bad event does.
  refusesWith: BAD_MESSAGE_STATUSES,
  pagesOncePerIncident: true,
  acknowledgements: 'by default',
  // A minute gives the phone time to ring.
  resolveTestAfterMs: MINUTE,
  format(notice, { url = DEFAULT_URL, routingKey }) {
    const worst = worstOf(notice);
    const key = notice.incident ? `${notice.key}-${notice.incident}` : notice.key;
    const event = { routing_key: routingKey, dedup_key: `tailwatch-${key}` };
    if (notice.type === 'alert.resolved')
      return { url, body: JSON.stringify({ ...event, event_action: 'resolve' }) };
    if (notice.type === 'alert.acknowledged')
      return { url, body: JSON.stringify({ ...event, event_action: 'acknowledge' }) };
    const payload = {
      summary: shorten(lineOf({ ...notice, repeat: false }), MAX.summary),
      source: worst.server,
      severity: worst.severity,
      timestamp: worst.since,
      component: worst.tool ?? undefined,
      group: worst.environment,
      class: worst.rule,
      custom_details: notice.alerts.length > 1 ? { alerts: notice.alerts.slice(0, MAX.alerts) } : worst,
    };
    const links = [
      { href: notice.url, text: 'Open in Tailwatch' },
      ...runbooksOf(notice).map(({ href, label }) => ({ href, text: label })),
    ];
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
  },
};
