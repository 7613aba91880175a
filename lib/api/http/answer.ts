import type { AlertSetup } from '../../alerts/settings/setup';
import { RequestError, rootCause } from '../../model/errors';
import type { Db } from '../../store/db/database';
import { unlessStalled } from '../../store/db/health';
import { asRequestError, isOutage } from '../../store/db/outage';
import { findServer, type ServerRow } from '../../store/servers/find-server';
import { runtime } from '../runtime';
import { parseQuery, type Query } from './query';
import { refuseUnknown } from './refuse-unknown';

// An answer that was given up on counts until its queries end, so a stalled database cannot pile them up.
const MOST_AT_ONCE = 200;

export interface Asking {
  db: Db;
  alerting: AlertSetup;
  now: number;
  query: Query;
}

export interface Failure {
  error: string;
  /** The choices, when a server's name needs one. */
  environments?: string[];
}

export type Attempt<Data> = { status: 200; data: Data } | { status: number; failure: Failure };

/** Runs a query for a page or a route. */
export async function attempt<Data>(
  params: URLSearchParams,
  read: (asking: Asking) => Promise<Data>,
): Promise<Attempt<Data>> {
  const shared = runtime();
  const { db, alerting, ping, report } = shared;
  try {
    if (shared.answering >= MOST_AT_ONCE)
      throw new RequestError(503, 'too many requests are waiting for the database');
    const now = shared.now();
    const reading = read({ db, alerting, now, query: parseQuery(params, now) });
    shared.answering++;
    return {
      status: 200,
      data: await unlessStalled(
        reading.finally(() => shared.answering--),
        ping,
      ),
    };
  } catch (error) {
    const { status, message, details } = asRequestError(error, report);
    const cause = isOutage(error) ? `: ${rootCause(error)}` : '';
    return { status, failure: { error: message + cause, ...details } };
  }
}

export async function answer(request: Request, read: (asking: Asking) => Promise<object>): Promise<Response> {
  const url = new URL(request.url);
  const result = await attempt(url.searchParams, (asking) => {
    refuseUnknown(request.method, url);
    return read(asking);
  });
  const body = 'data' in result ? result.data : result.failure;
  const headers = { 'cache-control': 'no-store', ...(result.status === 503 && { 'retry-after': '1' }) };
  return Response.json(body, { status: result.status, headers });
}

/** The handler for a route under `/api/v1/servers/{name}`. */
export function serverRoute<Params = object>(
  read: (server: ServerRow, asking: Asking, params: Params) => Promise<object>,
): (request: Request, context: { params: Promise<Params & { name: string }> }) => Promise<Response> {
  return (request, context) =>
    answer(request, async (asking) => {
      const params = await context.params;
      return read(await findServer(asking.db, params.name, asking.query.environment), asking, params);
    });
}

/** The handler for a route that ends in `{id}`. */
export function itemRoute(
  read: (id: string, asking: Asking) => Promise<object>,
): (request: Request, context: { params: Promise<{ id: string }> }) => Promise<Response> {
  return (request, context) => answer(request, async (asking) => read((await context.params).id, asking));
}
