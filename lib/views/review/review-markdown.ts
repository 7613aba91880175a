import { RULE_LABELS } from '../../alerts/rules';
import { formatAge, formatCount } from '../../model/format';
import { DEFAULT_ENVIRONMENT } from '../../model/names';
import { describeObjective } from '../../model/objective';
import { plain } from '../incident/markdown';
import type { FleetFilter } from '../objectives/list-objectives';
import type { Review } from './review-schema';
import {
  achievedOrNone,
  budgetOrNone,
  changeOf,
  daysOf,
  emptyWordsOf,
  trendOf,
  WEEK_FIGURES,
} from './review-words';

/** Every column but the first holds figures. */
const table = (head: string[], rows: string[][]): string =>
  [head, head.map((_, at) => (at === 0 ? '---' : '--:')), ...rows]
    .map((cells) => `| ${cells.join(' | ')} |`)
    .join('\n');

const nameOf = (
  { server, environment }: { server: string; environment: string },
  tool?: string | null,
): string =>
  plain(
    `${server}${environment === DEFAULT_ENVIRONMENT ? '' : ` (${environment})`}${tool ? `, ${tool}` : ''}`,
  );

export function markdownOfReview(
  review: Omit<Review, 'markdown'>,
  filter: FleetFilter,
  baseUrl: string,
): string {
  const { week, before, budgets, incidents, regressions, timeouts } = review;
  const given = (['owner', 'environment', 'server'] as const).flatMap((key) =>
    filter[key] ? [[key, filter[key]] as [string, string]] : [],
  );
  const empty = emptyWordsOf(review);
  const list = (lines: string[]): string => lines.map((line) => `- ${line}`).join('\n');
  const cut = (shown: number, all: number): string[] =>
    shown < all ? [`These are ${formatCount(shown)} of ${formatCount(all)}.`] : [];
  return [
    `# Weekly review: ${daysOf(week)}`,
    [
      given.length > 0 &&
        `For the ${given.map(([key, value]) => `${key} ${plain(value)}`).join(' and the ')}.`,
      `Days are in UTC${review.isCurrent ? ', and the last is not over' : ''}.`,
      week.caveat && `More calls may have failed: ${week.caveat}.`,
      (review.syntheticUntil ?? '') > before.from && 'Some of the history is synthetic.',
    ]
      .filter(Boolean)
      .join(' '),
    table(
      ['', 'This week', 'The week before', ''],
      WEEK_FIGURES.map((figure) => [
        figure.label,
        figure.show(week),
        figure.show(before),
        trendOf(figure, review) ?? '',
      ]),
    ),
    '## Budgets',
    budgets.length === 0
      ? empty.budgets
      : table(
          ['Objective', 'Budget left', 'A week before', 'Good this week', 'The week before'],
          budgets.map((one) => [
            `${nameOf(one, one.tool)}: ${describeObjective(one)}${one.caveat ? ` (${one.caveat})` : ''}`,
            budgetOrNone(one.week.budgetLeft),
            budgetOrNone(one.before.budgetLeft),
            achievedOrNone(one.week.achieved),
            achievedOrNone(one.before.achieved),
          ]),
        ),
    ...cut(budgets.length, review.objectives),
    '## Incidents',
    list(
      incidents.map((one) => {
        const taken =
          one.acknowledgeMs === null ? 'not acknowledged' : `acknowledged in ${formatAge(one.acknowledgeMs)}`;
        const facts = `${one.severity}, ${formatAge(one.lastedMs)}${one.isFiring ? ' so far' : ''}, ${taken}`;
        const words = plain([one.summary, one.cause].filter(Boolean).join('. '));
        return `[${nameOf(one)}: ${RULE_LABELS[one.rule]}](${baseUrl}/alerts/${one.id}), ${facts}. ${words}.`;
      }),
    ) || empty.incidents,
    ...cut(incidents.length, week.incidents),
    '## Regressions',
    list(regressions.map((one) => `${nameOf(one, one.tool)}: ${one.sentence}.`)) || empty.regressions,
    '## Timeouts worth changing',
    list(
      timeouts.map((one) => `${nameOf(one, one.name)}: ${changeOf(one)}.${one.gain && ` ${one.gain}.`}`),
    ) || empty.timeouts,
    `<${baseUrl}/review?${new URLSearchParams([['to', week.to], ...given]).toString()}>\n`,
  ].join('\n\n');
}
