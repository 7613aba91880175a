import type { ComponentProps, ReactNode } from 'react';
import { type FailureCount, failuresIn } from '@/lib/model/failure-counts';
import { callsFromPercentile, callsThatLostWaiting, timedCalls } from '@/lib/model/figure-filters';
import type { Figures } from '@/lib/model/figures';
import { formatCount, formatDuration, formatRate, plural } from '@/lib/model/format';
import { attemptsIn, share } from '@/lib/model/stats';
import type { WaitingLost } from '@/lib/model/waiting-lost';
import { CallsLink, type Params } from './links';

export function NoData({ title = 'No data' }: { title?: string }): ReactNode {
  return (
    <span className="text-soft" title={title}>
      –
    </span>
  );
}

export function Duration({ ms, atLeast }: { ms: number | null; atLeast?: boolean }): ReactNode {
  if (ms === null) return <NoData />;
  if (!atLeast) return formatDuration(ms);
  return (
    <span title="At least this long: calls were cut short, or may have been">≥ {formatDuration(ms)}</span>
  );
}

function Rate({ count, of, notVisible }: FailureCount): ReactNode {
  const title =
    notVisible > 0 ? `The source of ${plural(notVisible, 'call')} cannot show all such failures` : undefined;
  if (count === null) {
    return (
      <span className="text-sm font-normal text-soft" title={title}>
        not visible
      </span>
    );
  }
  const rate = share(count, of);
  if (rate === null) return <NoData />;
  const calmTone = count === 0 ? 'text-soft' : '';
  const tone = rate >= 0.05 ? 'font-semibold text-bad' : rate >= 0.01 ? 'font-medium text-warn' : calmTone;
  // Finding none says nothing of the calls that could not have shown one.
  const isPartial = count === 0 && notVisible > 0;
  return (
    <>
      <span className={tone} title={title}>
        {isPartial ? 'none seen' : `${notVisible > 0 ? '≥ ' : ''}${formatRate(rate)}`}
      </span>{' '}
      <span className="block text-xs font-normal whitespace-normal text-soft lg:whitespace-nowrap">
        {isPartial ? `${formatCount(notVisible)} not visible` : `${formatCount(count)} of ${formatCount(of)}`}
      </span>
    </>
  );
}

type StatProps = ComponentProps<'div'> & { label: string; note?: ReactNode };

/** Shows one large figure inside a `dl`. */
export function Stat({ label, note, children, ...div }: StatProps): ReactNode {
  return (
    <div {...div}>
      <dt className="text-xs whitespace-normal text-soft">{label}</dt>
      <dd className="font-medium tabular-nums sm:text-xl">{children}</dd>
      {note && <dd className="text-xs wrap-anywhere text-soft">{note}</dd>}
    </div>
  );
}

export interface Figure {
  label: string;
  hint: string;
  value: (figures: Figures) => number | null;
  show: (figures: Figures) => ReactNode;
  /** Gives the filter that lists the calls behind the figure. */
  filter: (figures: Figures) => Params;
}

function percentile(key: 'p50' | 'p95' | 'p99'): Figure {
  return {
    label: key,
    hint: `${key.slice(1)}% of successes and timeouts took this long or less`,
    value: (figures) => figures[`${key}Ms`],
    show: (figures) => <Duration ms={figures[`${key}Ms`]} atLeast={figures.lowerBound[key]} />,
    filter: (figures) => callsFromPercentile(figures[`${key}Ms`] ?? 0),
  };
}

/** Servers, tools and methods share these figures, so that each reads the same everywhere. */
export const FIGURES = {
  calls: {
    label: 'Calls',
    hint: 'Calls that ended in the range',
    value: ({ calls }) => calls,
    show: ({ calls }) => formatCount(calls),
    filter: () => ({}),
  },
  timeouts: {
    label: 'Timeouts',
    hint: 'Server and client timeouts, of the calls that ran',
    value: ({ timeoutRate }) => timeoutRate,
    show: (figures) => <Rate {...failuresIn(figures, 'timeouts')} />,
    filter: () => ({ outcome: 'timeouts' }),
  },
  errors: {
    label: 'Errors',
    hint: 'Exceptions and isError results, of the calls that ran',
    value: ({ outcomes }) => share(outcomes.error, attemptsIn(outcomes)),
    show: (figures) => <Rate {...failuresIn(figures, 'errors')} />,
    filter: () => ({ outcome: 'error' }),
  },
  mean: {
    label: 'Mean',
    hint: 'The mean duration of successes and timeouts',
    value: ({ meanMs }) => meanMs,
    show: ({ meanMs, timeouts, blindCalls }) => <Duration ms={meanMs} atLeast={timeouts + blindCalls > 0} />,
    filter: timedCalls,
  },
  p50: percentile('p50'),
  p95: percentile('p95'),
  p99: percentile('p99'),
} satisfies Record<string, Figure>;

type FigureKey = keyof typeof FIGURES;
export const FIGURE_KEYS = Object.keys(FIGURES) as FigureKey[];

export const FIGURE_COLUMNS = Object.values(FIGURES).map(({ label, hint }) => ({ label, title: hint }));

interface FigureProps {
  figures: Figures;
  /** This filter selects the calls that the figures count. Jobs have none, so theirs are not links. */
  scope?: Params;
  /** The whole row is a link, so the keyboard and touch screens skip this one. */
  inLink?: boolean;
}

/** Shows a figure as a link to the calls behind it, if there are any. */
export function FigureLink({ name, figures, scope, inLink }: FigureProps & { name: FigureKey }): ReactNode {
  const figure: Figure = FIGURES[name];
  if (!scope || !figure.value(figures)) return figure.show(figures);
  return (
    <CallsLink
      filter={{ ...scope, ...figure.filter(figures) }}
      tabIndex={inLink ? -1 : undefined}
      className="figure-link block"
    >
      {figure.show(figures)}
    </CallsLink>
  );
}

/** A phone shows only the figures that `narrow` names. */
export function FigureCells({
  keys = FIGURE_KEYS,
  narrow,
  ...linked
}: FigureProps & { keys?: FigureKey[]; narrow: FigureKey[] }): ReactNode {
  return keys.map((key) => (
    <td key={key} data-label={FIGURES[key].label} className={narrow.includes(key) ? '' : 'max-lg:hidden'}>
      <FigureLink name={key} {...linked} />
    </td>
  ));
}

export const WAITING_LOST = {
  label: 'Waiting lost',
  hint: 'What callers spent on calls that were cut off, and on successes past the usual p99',
};

type WaitingProps = Pick<FigureProps, 'inLink'> & { lost: WaitingLost; scope: Params; isBlind?: boolean };

export function WaitingLostLink({ lost, scope, isBlind, inLink }: WaitingProps): ReactNode {
  if (lost.waitingLostCalls === 0) return <span className="text-soft">{isBlind ? 'none seen' : 'none'}</span>;
  return (
    <CallsLink
      filter={{ ...scope, ...callsThatLostWaiting(lost) }}
      tabIndex={inLink ? -1 : undefined}
      className="figure-link block"
    >
      <Duration ms={lost.waitingLostMs} atLeast={isBlind} />{' '}
      <span className="block text-xs text-soft">on {plural(lost.waitingLostCalls, 'call')}</span>
    </CallsLink>
  );
}
