import type { AlertView } from '../../alerts/list-alerts';
import { RULE_LABELS } from '../../alerts/rules';
import { type FailureCount, failuresIn } from '../../model/failure-counts';
import { formatCount, formatDuration, formatRate } from '../../model/format';
import { deployInWords } from './deploy-words';
import { hurtInWords } from './hurt-words';
import type { Investigation, Period } from './investigate';
import type { TimelineEvent } from './timeline';

/** Escapes names and error text, which anyone can send, so that they make no link, markup or mention when pasted. */
export const plain = (text: string): string =>
  text.replace(/[\\`*_[\]<>|~#&!@$]|:(?=\/\/)|(?<=www)\./gi, '\\$&');

const clock = (at: string): string => `${at.slice(0, 19).replace('T', ' ')} UTC`;

const inWords = ({ count, notVisible }: FailureCount, format: (count: number) => string): string =>
  count === null ? 'not visible' : `${notVisible > 0 ? '≥ ' : ''}${format(count)}`;

function rowOf(label: string, period: Period): string {
  const { calls, lowerBound } = period;
  const duration = (key: 'p50' | 'p99'): string => {
    const ms = period[`${key}Ms`];
    return ms === null ? '–' : `${lowerBound[key] ? '≥ ' : ''}${formatDuration(ms)}`;
  };
  const [timeouts, errors] = [failuresIn(period, 'timeouts'), failuresIn(period, 'errors')];
  const rate =
    timeouts.of === 0
      ? '–'
      : inWords(
          timeouts,
          (count) =>
            `${formatRate(count / timeouts.of)} (${formatCount(count)} of ${formatCount(timeouts.of)})`,
        );
  return `| ${[label, formatCount(calls), rate, inWords(errors, formatCount), duration('p50'), duration('p99')].join(' | ')} |`;
}

export function markdownOf(
  incident: Investigation & { alert: AlertView; headline: string; timeline: TimelineEvent[] },
): string {
  const { alert, headline, verdict, during, before, timeline } = incident;
  const rules = alert.rules.map((rule) => RULE_LABELS[rule]).join(', ');
  const end = alert.resolvedAt ? `until ${clock(alert.endedAt ?? alert.resolvedAt)}` : 'and still firing';
  const ownership = [
    alert.owner && `Owner: ${plain(alert.owner)}.`,
    alert.runbook && `Runbook: <${alert.runbook}>`,
  ].filter(Boolean);
  return [
    `## ${plain(alert.server)} (${plain(alert.environment)}): ${rules}`,
    `From ${clock(alert.since)} ${end}: ${plain(headline)}.`,
    ...(ownership.length > 0 ? [ownership.join(' ')] : []),
    ...(headline === alert.summary ? [] : [`The rule's own reading: ${plain(alert.summary)}.`]),
    [verdict, deployInWords(incident)]
      .flatMap((sentence) => (sentence ? `**${plain(sentence)}.**` : []))
      .join(' '),
    ...[hurtInWords(incident.hurt)].flatMap((sentence) => (sentence ? `${plain(sentence)}.` : [])),
    [
      '| | Calls | Timeouts | Errors | p50 | p99 |',
      '| --- | --: | --: | --: | --: | --: |',
      rowOf('During', during),
      rowOf('Before', before),
    ].join('\n'),
    ...(incident.errors?.groups.length
      ? [
          incident.errors.groups
            .slice(0, 5)
            .map(
              ({ calls, outcome, message }) => `- ${formatCount(calls)} × ${plain(`${outcome}: ${message}`)}`,
            )
            .join('\n'),
        ]
      : []),
    timeline
      .map(({ at, kind, text }) => `- ${clock(at)}: ${kind === 'note' ? '**Note** ' : ''}${plain(text)}`)
      .join('\n'),
    `<${alert.url}>\n`,
  ].join('\n\n');
}
