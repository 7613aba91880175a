import type { ReactNode } from 'react';
import { useUrl } from '../use-url';

export const ALL_CHARTED = { tool: undefined, job: undefined };

/** A name that narrows the charts to itself. */
export function ChartChoice({ kind, name }: { kind: 'tool' | 'job'; name: string }): ReactNode {
  const url = useUrl();
  const isChosen = url.get(kind) === name;
  return (
    <button
      type="button"
      aria-pressed={isChosen}
      title={isChosen ? 'Chart all tools' : `Chart only this ${kind}`}
      onClick={() => url.set({ ...ALL_CHARTED, [kind]: isChosen ? undefined : name })}
      className="text-left font-semibold underline-offset-2 hover:underline aria-pressed:text-link"
    >
      {name}
    </button>
  );
}
