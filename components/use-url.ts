import { useSearchParams } from 'next/navigation';
import type { Frame } from '@/lib/model/frame';
import { type Params, toQuery } from './links';

export const RANGE_PARAMS = ['range', 'from', 'to'] as const;

export interface UrlState {
  get: (name: string) => string | undefined;
  /** A query string of the named parameters, as they stand, and some more. */
  query: (names: readonly string[], more?: Params) => string;
  set: (changes: Params, history?: 'push' | 'replace') => void;
}

function set(changes: Params, history: 'push' | 'replace' = 'push'): void {
  const current = Object.fromEntries(new URLSearchParams(location.search));
  window.history[`${history}State`](null, '', location.pathname + toQuery({ ...current, ...changes }));
}

/** Filters and the time range live in the URL, so that a link shows what its sender saw. */
export function useUrl(): UrlState {
  const params = useSearchParams();
  const get = (name: string): string | undefined => params.get(name) || undefined;
  const query = (names: readonly string[], more?: Params): string =>
    toQuery({ ...Object.fromEntries(names.map((name) => [name, get(name)])), ...more });
  return { get, query, set };
}

/** The range of an answer, for a link. One that moves with the clock keeps moving. */
export function useRange({ from, to }: Frame): Params {
  const { get } = useUrl();
  return (get('from') ?? get('to')) ? { from, to } : { range: get('range') };
}
