import type { ReactNode } from 'react';
import { isolate } from '@/lib/model/direction';
import { CallsLink, type Params } from '../links';
import { Swatch } from '../outcomes';

export interface LegendEntry {
  /** In a legend, the entry links to the calls that this filter selects. */
  filter?: Params;
  label: string;
  color?: string;
  value?: ReactNode;
}

export function Legend({ entries, scope }: { entries: readonly LegendEntry[]; scope?: Params }): ReactNode {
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
          <li key={label}>
            {scope && filter ? (
              <CallsLink filter={{ ...scope, ...filter }} className="-my-1 block py-1 hover:underline">
                {text}
              </CallsLink>
            ) : (
              text
            )}
          </li>
        );
      })}
    </ul>
  );
}

type TooltipProps = { title: string; entries: readonly LegendEntry[]; notes?: readonly string[] };

export function TooltipBox({ title, entries, notes = [] }: TooltipProps): ReactNode {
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
          {isolate(note)}
        </p>
      ))}
    </div>
  );
}
