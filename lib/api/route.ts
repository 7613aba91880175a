import type { IncomingMessage, OutgoingHttpHeaders, ServerResponse } from 'node:http';
import type { Actor } from '../model/actor';
import type { Access, RouteScopes } from '../model/scopes';
import type { Question } from './live/shared-answers';

/** A request that has been matched to a route and let in. */
export interface Exchange {
  request: IncomingMessage;
  response: ServerResponse;
  /** The values of the path's `{placeholders}`, decoded. */
  params: Record<string, string>;
  access: Access;
  actor: Actor;
  /** Aborts if the sender leaves before it has its answer. */
  signal: AbortSignal;
}

export type Asked = Pick<Exchange, 'params' | 'actor'> & { searchParams: URLSearchParams };

export interface Route {
  /** A GET route also takes HEAD. */
  method: 'GET' | 'POST' | 'PUT' | 'DELETE';
  /** As in OpenAPI: `/api/v1/servers/{name}`. */
  path: string;
  scopes: RouteScopes;
  /** Pages and files have none, and are served by Next. */
  serve?: (exchange: Exchange) => Promise<void>;
  /** Present if an open page can watch the answer. */
  questionOf?: (asked: Asked) => Question;
}

export function sendJsonBytes(
  response: ServerResponse,
  status: number,
  parts: readonly (string | Buffer)[],
  headers?: OutgoingHttpHeaders,
): void {
  response.writeHead(status, {
    'content-type': 'application/json',
    'content-length': parts.reduce((sum, part) => sum + Buffer.byteLength(part), 0),
    'cache-control': 'no-store',
    ...(status === 503 && { 'retry-after': '1' }),
    ...headers,
  });
  response.cork();
  for (const part of parts) response.write(part);
  response.end();
}

export const sendJson = (
  response: ServerResponse,
  status: number,
  body: unknown,
  headers?: OutgoingHttpHeaders,
): void => sendJsonBytes(response, status, [JSON.stringify(body)], headers);
