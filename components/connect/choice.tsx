import type { ReactNode } from 'react';
import { useUrl } from '../use-url';

type Options<Key extends string> = Record<Key, { label: string }>;

/** The option that a parameter of the URL names, or else the first. */
export function useChoice<Key extends string>(param: string, options: Options<Key>): Key {
  const keys = Object.keys(options) as Key[];
  const given = useUrl().get(param)?.trim().toLowerCase();
  return keys.find((key) => key === given) ?? keys[0]!;
}

interface Props {
  question: string;
  param: string;
  options: Options<string>;
}

export function Choice({ question, param, options }: Props): ReactNode {
  const url = useUrl();
  const chosen = useChoice(param, options);
  return (
    <fieldset className="min-w-0">
      <legend className="mb-2 font-medium">{question}</legend>
      <div className="flex flex-wrap gap-2">
        {Object.entries(options).map(([key, { label }]) => (
          <button
            key={key}
            type="button"
            aria-pressed={key === chosen}
            onClick={() => url.set({ [param]: key }, 'replace')}
            className="control text-soft hover:text-ink aria-pressed:border-link aria-pressed:bg-line aria-pressed:text-ink"
          >
            {label}
          </button>
        ))}
      </div>
    </fieldset>
  );
}
