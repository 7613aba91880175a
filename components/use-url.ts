import { useSearchParams } from 'next/navigation';
import { useEffect, useState } from 'react';
import type { Frame } from '@/lib/model/frame';
import { type Params, serverApi, type ServerRef, toQuery } from './links';

export const RANGE_PARAMS = ['range', 'from', 'to'] as const;
export const NARROWING_PARAMS = ['client', 'version', 'instance'] as const;

interface UrlState {
  get: (name: string) => string | undefined;
  /** Builds a query string from the current values of the named parameters, plus `more`. */
  query: (names: readonly string[], more?: Params) => string;
  set: (changes: Params, history?: 'push' | 'replace') => void;
}

/** The addresses that the page has gone through but not yet drawn. Drawing one writes it back over any later one. */
let undrawn: string[] = [];

const addressOf = (query: URLSearchParams): string => location.pathname + toQuery(Object.fromEntries(query));

function set(changes: Params, history: 'push' | 'replace' = 'push'): void {
  const shown = addressOf(new URLSearchParams(location.search));
  if (!undrawn.includes(shown)) undrawn = [shown];
  const current = Object.fromEntries(new URL(undrawn.at(-1)!, location.href).searchParams);
  const next = location.pathname + toQuery({ ...current, ...changes });
  undrawn = next === shown && undrawn.length === 1 ? [] : [...undrawn, next];
  window.history[`${history}State`](null, '', next);
}

/** Filters and the time range live in the URL, so that a link shows what its sender saw. */
export function useUrl(): UrlState {
  const params = useSearchParams();
  useEffect(() => {
    const drawn = addressOf(params);
    if (drawn === undrawn.at(-1) || !undrawn.includes(drawn)) undrawn = [];
  }, [params]);
  const get = (name: string): string | undefined => params.get(name) || undefined;
  const query = (names: readonly string[], more?: Params): string =>
    toQuery({ ...Object.fromEntries(names.map((name) => [name, get(name)])), ...more });
  return { get, query, set };
}

/** Gives the time range to carry in a link. A relative range such as "1h" stays relative. */
export function useRange({ from, to }: Frame): Params {
  const { get } = useUrl();
  return (get('from') ?? get('to')) ? { from, to } : { range: get('range') };
}

/** Keeps a filter box's text in the URL, and in state too: the URL lags, which would move the caret. */
export function useFilterText(): [string, (text: string) => void] {
  const [text, setText] = useState(useUrl().get('q') ?? '');
  const change = (q: string): void => {
    setText(q);
    set({ q }, 'replace');
  };
  return [text, change];
}

/** The filters in a server's or tool's address, which its figures and their links share. */
export function useNarrowing(): Params {
  const { get } = useUrl();
  return Object.fromEntries(NARROWING_PARAMS.map((key) => [key, get(key)]));
}

/** Builds a server's API addresses for the time range in the page's URL. */
export function useServerApi(of: ServerRef): (path: string, more?: Params) => string {
  const { get } = useUrl();
  return (path, more) =>
    serverApi(of, path, { range: get('range'), from: get('from'), to: get('to'), ...more });
}
