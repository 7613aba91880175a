import { unescape } from 'node:querystring';
import { TrieRouter } from 'hono/router/trie-router';
import { groupBy } from '../model/collections';
import type { Route } from './route';

/** `path` is still percent-encoded, so that a name may hold a slash. Gives the routes of that path, for all methods. */
export type FindRoutes = (path: string) => { routes: readonly Route[]; params: Record<string, string> };

export function routerOf(all: readonly Route[]): FindRoutes {
  const router = new TrieRouter<Route[]>();
  // The router prefers what was added first, so `/rules/replay` must come before `/rules/{id}`.
  const fixedFirst = all.toSorted((a, b) => a.path.split('{').length - b.path.split('{').length);
  for (const [path, routes] of groupBy(fixedFirst, (route) => route.path))
    router.add('ALL', path.replace(/\{(\w+)\}/g, ':$1'), routes);
  return (path) => {
    const [routes = [], encoded = {}] = router.match('ALL', path)[0][0] ?? [];
    return {
      routes,
      params: Object.fromEntries(Object.entries(encoded).map(([name, value]) => [name, unescape(value)])),
    };
  };
}
