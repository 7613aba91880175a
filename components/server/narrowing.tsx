import { type ReactNode, useState } from 'react';
import { Button, Select } from '../controls';
import { VERBATIM_INPUT } from '../form';
import { NARROWING_PARAMS, useUrl } from '../use-url';

const LABELS: Record<(typeof NARROWING_PARAMS)[number], string> = {
  client: 'Client',
  version: 'Version',
  instance: 'Instance',
};

type Key = keyof typeof LABELS;

/** Narrows a server's or a tool's figures to one client, version or instance. `known` are the values to suggest. */
export function Narrowing({ known }: { known: Partial<Record<Key, readonly string[]>> }): ReactNode {
  const url = useUrl();
  const [key, setKey] = useState<Key>('client');
  const chosen = NARROWING_PARAMS.filter((one) => url.get(one));
  return (
    <div className="flex flex-wrap items-center gap-2">
      {chosen.map((one) => (
        <Button
          key={one}
          title="Remove this filter"
          onClick={() => url.set({ [one]: undefined })}
          className="control max-w-72 truncate border-link"
        >
          <span className="text-soft">{LABELS[one]}</span> <bdi>{url.get(one)}</bdi>{' '}
          <span aria-hidden className="text-soft">
            ✕
          </span>
        </Button>
      ))}
      {chosen.length > 0 && (
        <p className="text-xs text-soft">
          The figures below count only these calls, as far back as single calls are kept. Advice rests on all
          calls.
        </p>
      )}
      <form
        className="flex gap-1 max-sm:w-full sm:ml-auto"
        action={(form) => url.set({ [key]: (form.get('value') as string).trim() })}
      >
        <Select
          aria-label="Figures of one"
          value={key}
          options={Object.entries(LABELS)}
          onChange={(value) => setKey(value as Key)}
        />
        <input
          name="value"
          aria-label={`${LABELS[key]} to show`}
          placeholder="All"
          list="narrowing"
          {...VERBATIM_INPUT}
          className="control w-40 min-w-0 placeholder:text-soft max-sm:flex-1 max-sm:text-base"
        />
        <datalist id="narrowing">
          {known[key]?.map((value) => (
            <option key={value}>{value}</option>
          ))}
        </datalist>
        <button type="submit" className="button">
          Filter
        </button>
      </form>
    </div>
  );
}
