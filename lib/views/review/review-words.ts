/** The review's wording, which its page and its Markdown share. */
import { formatAge, formatCount, formatDuration, formatRate } from '../../model/format';
import { formatAchieved, formatBudget } from '../../model/objective';
import { DAY } from '../../model/time';
import type { Review } from './review-schema';

type Week = Review['week'];

export const NONE = '–';

const DAYS = new Intl.DateTimeFormat('en-GB', {
  day: 'numeric',
  month: 'short',
  year: 'numeric',
  timeZone: 'UTC',
});

/** "27 Dec 2026 to 2 Jan 2027" */
export const daysOf = ({ from, to }: Week): string =>
  `${DAYS.format(Date.parse(from))} to ${DAYS.format(Date.parse(to) - DAY)}`;

export const ageOrNone = (ms: number | null): string => (ms === null ? NONE : formatAge(ms));
export const budgetOrNone = (left: number | null): string => (left === null ? NONE : formatBudget(left));
export const achievedOrNone = (share: number | null): string =>
  share === null ? NONE : formatAchieved(share);

/** "Lower to 1 s, from 60 s" */
export const changeOf = ({ advice, limitMs }: Review['timeouts'][number]): string =>
  limitMs === null ? `${advice}, where no limit is known` : `${advice}, from ${formatDuration(limitMs)}`;

interface Figure {
  label: string;
  show: (week: Week) => string;
  /** The value of which more is worse, if there is one. */
  harm?: (week: Week) => number | null;
}

export const WEEK_FIGURES: readonly Figure[] = [
  { label: 'Calls', show: ({ calls }) => formatCount(calls) },
  {
    label: 'Failed',
    show: ({ failed, calls, caveat }) =>
      calls > 0 ? `${caveat ? '≥ ' : ''}${formatRate(failed / calls)} (${formatCount(failed)})` : NONE,
    harm: ({ failed, calls }) => (calls > 0 ? failed / calls : null),
  },
  {
    label: 'Budgets overspent',
    show: ({ overspent }) => formatCount(overspent),
    harm: ({ overspent }) => overspent,
  },
  {
    label: 'Incidents',
    show: ({ incidents, critical }) =>
      `${formatCount(incidents)}${critical > 0 ? ` (${formatCount(critical)} critical)` : ''}`,
    harm: ({ incidents }) => incidents,
  },
  {
    label: 'Acknowledged',
    show: ({ acknowledged, incidents }) =>
      incidents > 0 ? `${formatCount(acknowledged)} of ${formatCount(incidents)}` : NONE,
  },
  {
    label: 'Median time to acknowledge',
    show: ({ acknowledgeMs }) => ageOrNone(acknowledgeMs),
    harm: ({ acknowledgeMs }) => acknowledgeMs,
  },
  {
    label: 'Median length of an incident',
    show: ({ lastedMs }) => ageOrNone(lastedMs),
    harm: ({ lastedMs }) => lastedMs,
  },
];

// A smaller change is not pointed out.
const NOTABLE_RATIO = 1.2;

export function trendOf(
  { harm }: Figure,
  { week, before }: Pick<Review, 'week' | 'before'>,
): 'worse' | 'better' | undefined {
  const [now, then] = [harm?.(week) ?? null, harm?.(before) ?? null];
  if (now === null || then === null || before.calls === 0) return undefined;
  return now > NOTABLE_RATIO * then ? 'worse' : then > NOTABLE_RATIO * now ? 'better' : undefined;
}

/** What each part says when it is empty. */
export const emptyWordsOf = ({
  before,
  isCurrent,
}: Pick<Review, 'before' | 'isCurrent'>): Record<
  'budgets' | 'incidents' | 'regressions' | 'timeouts',
  string
> => ({
  budgets: 'No objective is set.',
  incidents: 'No alert fired.',
  regressions:
    before.calls > 0
      ? 'No tool stands out as worse than in the week before.'
      : 'The week before has no calls to compare with.',
  timeouts: isCurrent
    ? 'No timeout needs a change.'
    : 'Advice is about now, so only the current week has it.',
});
