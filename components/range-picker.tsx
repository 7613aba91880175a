import { type ReactNode, useState } from 'react';
import type { Frame } from '@/lib/model/frame';
import { RANGE_EXAMPLES, readTypedRange } from '@/lib/model/typed-range';
import { Timestamp } from './clock';
import { Button } from './controls';
import { useUrl } from './use-url';

const RANGES = ['15m', '1h', '6h', '24h', '7d', '30d'];
const DEFAULT_RANGE = '1h';

function TypedRange({ now, onDone }: { now: string; onDone: () => void }): ReactNode {
  const url = useUrl();
  return (
    <input
      aria-label="Type a time range"
      placeholder="90m, or 14:00 to 15:30"
      title={RANGE_EXAMPLES}
      // oxlint-disable-next-line jsx-a11y/no-autofocus -- the reader has just asked for this field
      autoFocus
      autoCapitalize="none"
      enterKeyHint="go"
      className="control w-52 placeholder:text-soft max-sm:w-full max-sm:text-base"
      onInput={({ currentTarget }) => currentTarget.setCustomValidity('')}
      onBlur={({ currentTarget }) => currentTarget.value === '' && onDone()}
      onKeyDown={({ key, currentTarget: field }) => {
        if (key === 'Escape') onDone();
        if (key !== 'Enter') return;
        const typed = readTypedRange(field.value, Date.parse(now));
        field.setCustomValidity(typeof typed === 'string' ? typed : '');
        if (typeof typed === 'string') return void field.reportValidity();
        url.set({ range: undefined, from: undefined, to: undefined, cursor: undefined, ...typed });
        onDone();
      }}
    />
  );
}

export function RangePicker({ frame }: { frame: Frame }): ReactNode {
  const url = useUrl();
  const [isTyping, setTyping] = useState(false);
  const chosen = (url.get('from') ?? url.get('to')) ? undefined : (url.get('range') ?? DEFAULT_RANGE);
  const choose = (range?: string): void =>
    url.set({ range, from: undefined, to: undefined, cursor: undefined });
  return (
    <div className="flex flex-wrap items-center gap-2 max-sm:w-full">
      {!RANGES.includes(chosen ?? '') && (
        <Button onClick={() => choose()} title="Back to the last hour" className="control border-link">
          {chosen ? (
            `Last ${chosen}`
          ) : (
            <>
              <Timestamp at={frame.from} /> – <Timestamp at={frame.to} />
            </>
          )}{' '}
          <span className="pl-1 text-soft">✕</span>
        </Button>
      )}
      {isTyping && <TypedRange now={frame.now} onDone={() => setTyping(false)} />}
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
        <button
          type="button"
          aria-label="Another range"
          title="Type a range"
          aria-expanded={isTyping}
          onClick={() => setTyping(true)}
          className="flex-1 rounded px-2.5 text-soft hover:text-ink"
        >
          …
        </button>
      </fieldset>
    </div>
  );
}
