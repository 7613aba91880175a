import type { IncomingMessage } from 'node:http';
import type { Route } from '../../lib/api/route';
import { matchRoute } from '../../lib/api/routes';
import { encodingOf } from '../../lib/ingest/otlp/answers';
import type { RouteScopes } from '../../lib/model/scopes';

const OTLP_PATH = /^\/v1(?:\/|$)/i;
const OTLP_ENDING = /\/(?:traces?|spans|metrics|logs|profiles|otlp)$/i;
const NEXT_DEV_PATH = /^\/(?:__nextjs|_next\/)/;

/**
 * What a request is for, which decides both who may send it and what serves it. An `export` looks like an OTLP
 * exporter's, whatever address it was given. `next` is a path that Next may know, and otherwise has a 404 page for.
 */
export type Target = { path: string; scopes: RouteScopes } & (
  | { kind: 'export' | 'next' | 'unknown' }
  | { kind: 'route'; route: Route; params: Record<string, string> }
  | { kind: 'wrong-method'; allow: string[] }
);

/** Whatever is neither an export nor a listed route has no scopes, and so is closed to all but admins. */
export function targetOf({ method = '', url = '', headers }: IncomingMessage, dev = false): Target {
  const path = url.split('?', 1)[0]!;
  const isRead = method === 'GET' || method === 'HEAD';
  const encoding = isRead ? undefined : encodingOf(headers['content-type']);
  const asExport: Target = { kind: 'export', path, scopes: ['ingest'] };
  if (OTLP_PATH.test(path) || encoding === 'protobuf') return asExport;

  const { route, params, allow } = matchRoute(method, path);
  if (route) return { kind: 'route', path, scopes: route.scopes, route, params };
  if (dev && NEXT_DEV_PATH.test(path)) return { kind: 'next', path, scopes: [] };
  if (!isRead && (OTLP_ENDING.test(path) || (encoding === 'json' && !path.startsWith('/api/'))))
    return asExport;
  if (allow.length > 0) return { kind: 'wrong-method', path, scopes: [], allow };
  // Next would answer any method at a page's address with the page.
  return { kind: isRead ? 'next' : 'unknown', path, scopes: [] };
}
