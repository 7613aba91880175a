import type { z } from 'zod';
import type { AlertSetup } from '../alerts/settings/setup';
import { RequestError, rootCause } from '../model/errors';
import { named, object, text } from '../model/shapes';
import type { Db } from '../store/db/database';
import { unlessStalled } from '../store/db/health';
import { asRequestError, isOutage } from '../store/db/outage';
import { parseQuery, type Query } from './query';
import { runtime } from './runtime';

// A request counts until its queries end, even after its 503, so a stalled database cannot pile them up.
const MAX_PENDING_REQUESTS = 200;

/** What a page, an operation or an MCP tool needs to work out its answer. */
export interface QueryContext<Parameters = Query> {
  db: Db;
  alerting: AlertSetup;
  now: number;
  query: Parameters;
}

export const failureSchema = named(
  'Failure',
  object({
    error: text,
    parameter: text.optional().describe('The one at fault.'),
    environments: text.array().optional().describe("The choices, when a server's name needs one."),
  }),
);
export type Failure = z.infer<typeof failureSchema>;

type Attempt<Data> = { status: 200; data: Data } | { status: number; failure: Failure };

/** Parses the query and does the work. A throw becomes a failure: 4xx for bad input, 503 for an outage, 500 for a bug. */
export async function attempt<Data>(
  params: URLSearchParams,
  work: (context: QueryContext) => Promise<Data>,
): Promise<Attempt<Data>> {
  const shared = runtime();
  const { db, alerting, ping, report } = shared;
  try {
    if (shared.pendingRequests >= MAX_PENDING_REQUESTS)
      throw new RequestError(503, 'too many requests are waiting for the database');
    const now = shared.now();
    const working = work({ db, alerting, now, query: parseQuery(params, now) });
    shared.pendingRequests++;
    return {
      status: 200,
      data: await unlessStalled(
        working.finally(() => shared.pendingRequests--),
        ping,
      ),
    };
  } catch (error) {
    const { status, message, details } = asRequestError(error, report);
    const cause = isOutage(error) ? `: ${rootCause(error)}` : '';
    return { status, failure: { error: message + cause, ...details } };
  }
}
