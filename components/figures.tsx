import Link from 'next/link';
import type { ReactNode } from 'react';
import type { Figures } from '@/lib/model/figures';
import { formatCount, formatDuration, formatRate } from '@/lib/model/format';
import { attemptsIn, share } from '@/lib/model/stats';
import { callsHref, type Params } from './links';

export function NoData(): ReactNode {
  return (
    <span className="text-soft" title="No data">
      –
    </span>
  );
}

export function Duration({ ms, atLeast }: { ms: number | null; atLeast?: boolean }): ReactNode {
  if (ms === null) return <NoData />;
  if (!atLeast) return formatDuration(ms);
  return <span title="At least this long: timeouts cut calls short">≥ {formatDuration(ms)}</span>;
}

function Rate({ count, of }: { count: number; of: number }): ReactNode {
  const rate = share(count, of);
  if (rate === null) return <NoData />;
  const tone =
    rate >= 0.05
      ? 'font-semibold text-bad'
      : rate >= 0.01
        ? 'font-medium text-warn'
        : count === 0
          ? 'text-soft'
          : '';
  return (
    <>
      <span className={tone}>{formatRate(rate)}</span>{' '}
      <span className="block text-xs font-normal whitespace-normal text-soft lg:whitespace-nowrap">
        {formatCount(count)} of {formatCount(of)}
      </span>
    </>
  );
}

function Unseen(): ReactNode {
  return (
    <span
      className="text-sm font-normal text-soft"
      title="These spans come from a source that cannot see timeouts"
    >
      not visible
    </span>
  );
}

export interface Figure {
  label: string;
  hint: string;
  value: (figures: Figures) => number | null;
  show: (figures: Figures) => ReactNode;
  /** Picks the calls behind it. */
  filter: (figures: Figures) => Params;
}

/** The outcomes that latency figures cover. */
export const TIMED = 'ok,timeouts';

function percentile(key: 'p50' | 'p95' | 'p99'): Figure {
  return {
    label: key,
    hint: `${key.slice(1)}% of successes and timeouts took this long or less`,
    value: (figures) => figures[`${key}Ms`],
    show: (figures) => <Duration ms={figures[`${key}Ms`]} atLeast={figures.lowerBound[key]} />,
    // A percentile is right to 1%, and the call that sets it must be in the list.
    filter: (figures) => ({
      outcome: TIMED,
      minMs: String(Math.floor((figures[`${key}Ms`] ?? 0) * 99) / 100),
    }),
  };
}

/** The figures of a server, a tool or a method, said the same way wherever they stand. */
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
    show: ({ timeouts, timeoutRate, blindCalls, outcomes }) =>
      timeoutRate === null && blindCalls > 0 ? (
        <Unseen />
      ) : (
        <Rate count={timeouts} of={attemptsIn(outcomes)} />
      ),
    filter: () => ({ outcome: 'timeouts' }),
  },
  errors: {
    label: 'Errors',
    hint: 'Exceptions and isError results, of the calls that ran',
    value: ({ outcomes }) => share(outcomes.error, attemptsIn(outcomes)),
    show: ({ outcomes }) => <Rate count={outcomes.error} of={attemptsIn(outcomes)} />,
    filter: () => ({ outcome: 'error' }),
  },
  mean: {
    label: 'Mean',
    hint: 'The mean duration of successes and timeouts',
    value: ({ meanMs }) => meanMs,
    show: ({ meanMs, timeouts }) => <Duration ms={meanMs} atLeast={timeouts > 0} />,
    filter: () => ({ outcome: TIMED }),
  },
  p50: percentile('p50'),
  p95: percentile('p95'),
  p99: percentile('p99'),
} satisfies Record<string, Figure>;

export type FigureKey = keyof typeof FIGURES;
export const FIGURE_KEYS = Object.keys(FIGURES) as FigureKey[];

export function FigureHeaders({ counted }: { counted?: string }): ReactNode {
  return FIGURE_KEYS.map((key) => (
    <th key={key} scope="col" title={FIGURES[key].hint}>
      {(key === 'calls' && counted) || FIGURES[key].label}
    </th>
  ));
}

interface Linked {
  figures: Figures;
  /** The filter that picks the calls that the figures count. Jobs have none. */
  scope?: Params;
  /** The row as a whole is a link, which the keyboard and a finger get in place of this one. */
  inLink?: boolean;
}

/** A figure that leads to the calls behind it, if there are any. */
export function FigureLink({ name, figures, scope, inLink }: Linked & { name: FigureKey }): ReactNode {
  const figure: Figure = FIGURES[name];
  if (!scope || !figure.value(figures)) return figure.show(figures);
  return (
    <Link
      href={callsHref({ ...scope, ...figure.filter(figures) })}
      prefetch={false}
      tabIndex={inLink ? -1 : undefined}
      className="block underline-offset-2 hover:underline lg:relative"
    >
      {figure.show(figures)}
    </Link>
  );
}

/** `narrow`: the figures that a phone has room for. */
export function FigureCells({ narrow, ...linked }: Linked & { narrow: readonly FigureKey[] }): ReactNode {
  return FIGURE_KEYS.map((key) => (
    <td
      key={key}
      data-label={FIGURES[key].label}
      className={narrow.includes(key) ? undefined : 'max-lg:hidden'}
    >
      <FigureLink name={key} {...linked} />
    </td>
  ));
}
