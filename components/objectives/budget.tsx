import type { ReactNode } from 'react';
import { formatBudget } from '@/lib/model/objective';
import { NoData } from '../figures';

const LOW = 0.25;

const toneOf = (left: number): string =>
  left < 0 ? 'font-semibold text-bad' : left < LOW ? 'font-medium text-warn' : '';

/** With a caveat, the true budget may be smaller. */
export function Budget({ left, caveat }: { left: number | null; caveat?: string | null }): ReactNode {
  if (left === null) return <NoData title="No calls" />;
  return (
    <span className={toneOf(left)}>
      {caveat && '≤ '}
      {formatBudget(left)}
    </span>
  );
}

export function Caveat({ caveat }: { caveat: string | null }): ReactNode {
  return caveat && <p className="text-xs font-normal text-warn">More calls may have been bad: {caveat}.</p>;
}

const [WIDTH, HEIGHT] = [120, 28];

/** This is plain SVG, since a list has many. The dashed line is the end of the budget. */
export function BurnDownLine({ burnDown }: { burnDown: readonly number[] }): ReactNode {
  const last = burnDown.at(-1);
  if (last === undefined) return null;
  const y = (left: number): string => (1 + ((HEIGHT - 2) * (1 - left)) / (1 - Math.min(0, last))).toFixed(1);
  const points = [1, ...burnDown].map(
    (left, at) => `${((at * WIDTH) / burnDown.length).toFixed(1)},${y(left)}`,
  );
  return (
    <svg
      aria-hidden
      viewBox={`0 0 ${WIDTH} ${HEIGHT}`}
      preserveAspectRatio="none"
      className="h-8 w-full"
      fill="none"
    >
      <path
        d={`M0 ${y(0)}h${WIDTH}`}
        strokeDasharray="2 2"
        className="stroke-soft opacity-60"
        vectorEffect="non-scaling-stroke"
      />
      <polyline
        points={points.join(' ')}
        strokeWidth={1.5}
        vectorEffect="non-scaling-stroke"
        className={last < 0 ? 'stroke-timeout' : last < LOW ? 'stroke-error' : 'stroke-p95'}
      />
    </svg>
  );
}
