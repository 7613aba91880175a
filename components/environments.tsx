'use client';

import { createContext, type ReactNode, use } from 'react';
import { isolate } from '@/lib/model/direction';
import { cleanEnvironment, DEFAULT_ENVIRONMENT } from '@/lib/model/names';
import { SLOW_POLL_MS, useLive } from './api';
import { Select } from './controls';
import type { Params, ServerRef } from './links';
import { useUrl } from './use-url';

const Environments = createContext<readonly string[]>([]);

type ProviderProps = { initial: string[]; children: ReactNode };

export function EnvironmentsProvider({ initial, children }: ProviderProps): ReactNode {
  const { data } = useLive('/api/v1/environments', { environments: initial }, SLOW_POLL_MS);
  return <Environments value={data.environments}>{children}</Environments>;
}

/** The environment that the page is confined to: its subject's, or else the URL's. A fleet's only one confines nothing. */
export function useEnvironment(ofSubject?: string): string | undefined {
  const inUrl = useUrl().get('environment');
  const chosen = ofSubject ?? (inUrl && cleanEnvironment(inUrl));
  return use(Environments).some((name) => name !== chosen) ? chosen : undefined;
}

/** The environment and the time range, which a link to another page carries along. */
export function useScope(ofSubject?: string): Params {
  const { get } = useUrl();
  return { range: get('range'), from: get('from'), to: get('to'), environment: useEnvironment(ofSubject) };
}

/** Whether a list can hold several environments, so that each row must name its own. */
export function useIsMixed(): boolean {
  const chosen = useEnvironment();
  return use(Environments).length > 1 && !chosen;
}

/** Gives "billing in staging". Where nobody has set an environment, it gives the name alone. */
export function useServerWords(): (of: ServerRef) => string {
  const all = use(Environments);
  return ({ server, environment }) =>
    [environment, ...all].every((name) => name === DEFAULT_ENVIRONMENT)
      ? isolate(server)
      : `${isolate(server)} in ${isolate(environment)}`;
}

export function EnvironmentPicker(): ReactNode {
  const url = useUrl();
  const chosen = useEnvironment();
  const names = new Set([...use(Environments), ...(chosen ? [chosen] : [])]);
  if (names.size < 2) return null;
  return (
    <Select
      aria-label="Environment"
      value={chosen ?? ''}
      options={[['', 'All environments'], ...Array.from(names, (name) => [name, name] as const)]}
      // A server's name and a place in a list belong to the environment that is being left.
      onChange={(environment) => url.set({ environment, server: undefined, cursor: undefined })}
      className={`max-w-44 ${chosen ? 'border-link' : ''}`}
    />
  );
}
