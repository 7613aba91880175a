import type { IncomingMessage, OutgoingHttpHeaders, ServerResponse } from 'node:http';
import type { Actor } from '../model/actor';
import type { Access, RouteScopes } from '../model/scopes';

/** A request that has been matched to a route and let in. */
export interface Exchange {
  request: IncomingMessage;
  response: ServerResponse;
  /** The values of the path's `{placeholders}`, decoded. */
  params: Record<string, string>;
  access: Access;
  actor: Actor;
}

export interface Route {
  /** A GET route also takes HEAD. */
  method: 'GET' | 'POST' | 'PUT' | 'DELETE';
  /** As in OpenAPI: `/api/v1/servers/{name}`. */
  path: string;
  scopes: RouteScopes;
  /** Pages and files have none, and are served by Next. */
  serve?: (exchange: Exchange) => Promise<void>;
}

export function sendJson(
  response: ServerResponse,
  status: number,
  body: unknown,
  headers?: OutgoingHttpHeaders,
): void {
  const json = JSON.stringify(body);
  response.writeHead(status, {
    'content-type': 'application/json',
    'cache-control': 'no-store',
    ...(status === 503 && { 'retry-after': '1' }),
    ...headers,
  });
  response.end(json);
}
