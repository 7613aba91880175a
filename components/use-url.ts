import { useSearchParams } from 'next/navigation';

type Changes = Record<string, string | undefined>;

export const RANGE_PARAMS = ['range', 'from', 'to'] as const;

export interface UrlState {
  get: (name: string) => string | undefined;
  /** A query string of the named parameters, as they stand, and some more. */
  query: (names: readonly string[], more?: Changes) => string;
  set: (changes: Changes, history?: 'push' | 'replace') => void;
}

function toQuery(values: Changes): string {
  const query = new URLSearchParams(
    Object.entries(values).flatMap(([name, value]) => (value ? [[name, value]] : [])),
  );
  return query.size > 0 ? `?${query.toString()}` : '';
}

function set(changes: Changes, history: 'push' | 'replace' = 'push'): void {
  const current = Object.fromEntries(new URLSearchParams(location.search));
  window.history[`${history}State`](null, '', location.pathname + toQuery({ ...current, ...changes }));
}

/** Filters and the time range live in the URL, so that a link shows what its sender saw. */
export function useUrl(): UrlState {
  const params = useSearchParams();
  const get = (name: string): string | undefined => params.get(name) || undefined;
  const query = (names: readonly string[], more?: Changes): string =>
    toQuery({ ...Object.fromEntries(names.map((name) => [name, get(name)])), ...more });
  return { get, query, set };
}
