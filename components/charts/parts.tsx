import Link from 'next/link';
import type { ReactNode } from 'react';
import type { MouseHandlerDataParam } from 'recharts';
import { callsHref, type Params } from '../links';

export const AXIS = {
  tick: { fill: 'var(--color-soft)', fontSize: 11 },
  tickLine: false,
  axisLine: false,
} as const;
export const Y_AXIS = { ...AXIS, width: 54 } as const;
export const COUNT_AXIS = {
  ...Y_AXIS,
  allowDecimals: false,
  niceTicks: 'snap125',
  tickFormatter: (count: number): string =>
    count.toLocaleString('en-US', { notation: 'compact', maximumFractionDigits: 2 }),
} as const;
export const GRID = { vertical: false, stroke: 'var(--color-line)' } as const;
export const FRAME = {
  responsive: true,
  className: 'h-52 w-full select-none',
  margin: { top: 14, right: 16, bottom: 2, left: 0 },
} as const;
export const TOOLTIP = { isAnimationActive: false, filterNull: false, wrapperStyle: { zIndex: 20 } } as const;

export const indexOf = ({ activeTooltipIndex }: MouseHandlerDataParam): number =>
  Number(activeTooltipIndex ?? -1);

/** A finger's tap is its only way to read a tooltip, so it must not leave the page. */
export const isMouse = (): boolean => !matchMedia('(pointer: coarse)').matches;

export interface Entry {
  /** Picks its calls, for a legend's link. */
  filter?: Params;
  label: string;
  color?: string;
  value?: ReactNode;
}

export function Swatch({ color }: { color: string | undefined }): ReactNode {
  return (
    color && (
      <span aria-hidden className="mr-1.5 inline-block size-2 rounded-xs" style={{ background: color }} />
    )
  );
}

export function Legend({ entries, scope }: { entries: readonly Entry[]; scope?: Params }): ReactNode {
  return (
    <ul className="flex flex-wrap gap-x-3">
      {entries.map(({ label, color, value, filter }) => {
        const text = (
          <>
            <Swatch color={color} />
            {label} <span className="text-ink tabular-nums">{value}</span>
          </>
        );
        return (
          <li key={label} className="whitespace-nowrap">
            {scope && filter ? (
              <Link
                href={callsHref({ ...scope, ...filter })}
                prefetch={false}
                className="-my-1 block py-1 hover:underline"
              >
                {text}
              </Link>
            ) : (
              text
            )}
          </li>
        );
      })}
    </ul>
  );
}

export function Tip({
  title,
  entries,
  notes = [],
}: {
  title: string;
  entries: readonly Entry[];
  notes?: readonly string[];
}): ReactNode {
  return (
    <div className="panel max-w-60 px-2.5 py-2 text-xs shadow-lg">
      <p className="mb-1 font-medium tabular-nums">{title}</p>
      {entries.map(({ label, color, value }) => (
        <p key={label} className="flex justify-between gap-5">
          <span className="text-soft">
            <Swatch color={color} />
            {label}
          </span>
          <span className="tabular-nums">{value}</span>
        </p>
      ))}
      {notes.map((note) => (
        <p key={note} className="mt-1 wrap-anywhere text-soft">
          {note}
        </p>
      ))}
    </div>
  );
}
