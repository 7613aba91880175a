import type { ReactNode } from 'react';
import type { Frame } from '@/lib/model/frame';
import { Timestamp } from './clock';
import { Button } from './controls';
import { useUrl } from './use-url';

const RANGES = ['15m', '1h', '6h', '24h', '7d', '30d'];
const DEFAULT_RANGE = '1h';

export function RangePicker({ frame }: { frame: Frame }): ReactNode {
  const url = useUrl();
  const chosen = (url.get('from') ?? url.get('to')) ? undefined : (url.get('range') ?? DEFAULT_RANGE);
  const choose = (range?: string): void =>
    url.set({ range, from: undefined, to: undefined, cursor: undefined });
  return (
    <div className="flex flex-wrap items-center gap-2 max-sm:w-full">
      {!RANGES.includes(chosen ?? '') && (
        <Button onClick={() => choose()} title="Back to the last hour" className="control border-link">
          <Timestamp at={frame.from} /> – <Timestamp at={frame.to} />{' '}
          <span className="pl-1 text-soft">✕</span>
        </Button>
      )}
      <fieldset aria-label="Time range" className="control flex p-0.5 max-sm:w-full">
        {RANGES.map((range) => (
          <button
            key={range}
            type="button"
            aria-pressed={range === chosen}
            onClick={() => choose(range === DEFAULT_RANGE ? undefined : range)}
            className="flex-1 rounded px-2.5 text-soft hover:text-ink aria-pressed:bg-line aria-pressed:font-medium aria-pressed:text-ink"
          >
            {range}
          </button>
        ))}
      </fieldset>
    </div>
  );
}
