/** A Block Kit message to an incoming webhook. */
import { shorten } from '../../../protocol/scrub';
import { NO_OWNER } from '../../model/owners';
import { SECOND } from '../../model/time';
import { urlSetting } from '../message/address';
import { BAD_MESSAGE_STATUSES, type ChannelType } from '../message/channel-type';
import {
  causeOf,
  circumstancesOf,
  lineOf,
  runbooksOf,
  summaryOf,
  titleOf,
  withCause,
  worstOf,
} from '../message/notice';
import type { AlertFacts } from '../state/facts';

const MAX = { header: 150, section: 3_000, alerts: 15 };

/** The text is shortened before it is escaped, so that no entity is split, and again until the result fits. */
function slackText(text: string, longest: number): string {
  for (let room = longest; ; room = Math.floor(room / 2)) {
    const escaped = shorten(text, room)
      .replaceAll('&', '&amp;')
      .replaceAll('<', '&lt;')
      .replaceAll('>', '&gt;');
    if (escaped.length <= longest) return escaped;
  }
}

export const slack: ChannelType<{ url: string }> = {
  name: 'slack',
  label: 'Slack',
  settings: { url: { ...urlSetting, hint: 'The address of an incoming webhook.' } },
  // A 403 or 404, as for a revoked hook, is retried at the usual pace, since an admin can undo it at any moment.
  refusesWith: BAD_MESSAGE_STATUSES,
  // Slack allows an incoming webhook one message a second.
  pauseMs: SECOND,
  acknowledgements: 'by default',
  format(notice, { url }) {
    const { alerts } = notice;
    // In plain text, a name is never read as formatting or as a mention.
    const plain = (text: string, longest: number): object => ({
      type: 'plain_text',
      text: slackText(text, longest),
      emoji: false,
    });
    const section = (text: string): object => ({ type: 'section', text: plain(text, MAX.section) });
    const lines =
      alerts.length > 1
        ? alerts
            .slice(0, MAX.alerts)
            .map((one) =>
              withCause(`${one.server}${one.owner ? ` (${one.owner})` : ''}: ${one.summary}`, one.cause),
            )
        : [causeOf(notice) ?? []].flat();
    const { owner, owners = owner ? [owner] : [] } =
      alerts.length === 1 ? alerts[0]! : ({} as Partial<AlertFacts>);
    const named = owners.filter((one) => one !== NO_OWNER);
    const context = [
      circumstancesOf(worstOf(notice)),
      ...(named.length > 0 ? [`Owner: ${named.join(', ')}`] : []),
    ];
    const link = (href: string, label: string): object => ({
      type: 'section',
      text: {
        type: 'mrkdwn',
        text: `<${slackText(href, Infinity)}|${slackText(label, MAX.header)}>`,
        verbatim: true,
      },
    });
    const blocks = [
      { type: 'header', text: plain(titleOf(notice), MAX.header) },
      ...[summaryOf(notice), ...lines].map(section),
      { type: 'context', elements: context.map((words) => plain(words, MAX.section)) },
      ...runbooksOf(notice).map(({ href, label }) => link(href, label)),
      link(notice.url, 'Open in Tailwatch'),
    ];
    return {
      url,
      body: JSON.stringify({
        text: slackText(lineOf(notice), MAX.section),
        mrkdwn: false,
        blocks,
      }),
    };
  },
};
