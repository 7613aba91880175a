import { type ReactNode, useState } from 'react';
import { TIMED_OUTCOMES, WAITED_OUTCOMES } from '@/lib/model/figure-filters';
import { formatDuration } from '@/lib/model/format';
import { Select } from '../controls';
import type { Params } from '../links';
import { OUTCOME_STYLES } from '../outcomes';
import { useUrl } from '../use-url';

const LABELS = {
  server: 'Server',
  tool: 'Tool',
  version: 'Version',
  client: 'Client',
  transport: 'Transport',
  instance: 'Instance',
  pod: 'Pod',
  namespace: 'Namespace',
  region: 'Region',
  minMs: 'At least',
  maxMs: 'Under',
  trace: 'Trace',
  method: 'Method',
  error: 'Error',
};
/** Only links set these. */
const LINKED = { okMinMs: 'Successes from', waits: 'Waits for jobs' };

export const FILTER_PARAMS = ['outcome', 'environment', ...Object.keys({ ...LABELS, ...LINKED })];

const OUTCOMES: Record<string, string> = {
  '': 'Every outcome',
  bad: 'Bad calls',
  timeouts: 'All timeouts',
  [TIMED_OUTCOMES]: 'OK and timeouts',
  [WAITED_OUTCOMES]: 'OK and cut off',
  ...Object.fromEntries(Object.entries(OUTCOME_STYLES).map(([key, { label }]) => [key, label])),
};

const isDuration = (key: string): boolean => key.endsWith('Ms');

export function Filters({ onChange }: { onChange: (filter: Params) => void }): ReactNode {
  const url = useUrl();
  const [key, setKey] = useState('server');
  const [text, setText] = useState('');
  const outcome = url.get('outcome') ?? '';
  // A link may hold a combination of outcomes that the list lacks. It then comes first.
  const custom = [outcome, outcome.replaceAll(',', ', ').replaceAll('_', ' ')] as const;
  const outcomes = [...(Object.hasOwn(OUTCOMES, outcome) ? [] : [custom]), ...Object.entries(OUTCOMES)];
  return (
    <div className="flex flex-wrap items-center gap-2">
      <Select
        aria-label="Outcome"
        value={outcome}
        options={outcomes}
        onChange={(value) => onChange({ outcome: value })}
        className="max-w-48"
      />
      {Object.entries({ ...LABELS, ...LINKED }).map(([name, label]) => {
        const value = url.get(name);
        return (
          value && (
            <button
              key={name}
              type="button"
              title="Remove this filter"
              onClick={() => onChange({ [name]: undefined })}
              className="control flex max-w-72 items-center gap-1.5 whitespace-nowrap hover:bg-hover"
            >
              <span className="text-soft">{label}</span>{' '}
              <span className="truncate">{isDuration(name) ? formatDuration(Number(value)) : value}</span>
              <span aria-hidden className="text-soft">
                ✕
              </span>
            </button>
          )
        );
      })}
      <form
        className="flex gap-1 max-sm:w-full sm:ml-auto"
        onSubmit={(event) => {
          event.preventDefault();
          onChange({ [key]: text.trim() });
          setText('');
        }}
      >
        <Select aria-label="Filter by" value={key} options={Object.entries(LABELS)} onChange={setKey} />
        <input
          aria-label="Value"
          required
          {...(isDuration(key) && { type: 'number', min: 0, step: 'any', placeholder: 'ms' })}
          autoCapitalize="none"
          spellCheck={false}
          value={text}
          onChange={({ target }) => setText(target.value)}
          className="control w-40 min-w-0 placeholder:text-soft max-sm:flex-1 max-sm:text-base"
        />
        <button type="submit" className="button">
          Filter
        </button>
      </form>
    </div>
  );
}
