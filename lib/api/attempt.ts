import type { z } from 'zod';
import type { AlertSetup } from '../alerts/settings/setup';
import { RequestError, rootCause } from '../model/errors';
import { named, object, text } from '../model/shapes';
import type { Db } from '../store/db/database';
import { unlessStalled } from '../store/db/health';
import { asRequestError, isOutage } from '../store/db/outage';
import type { Lane } from '../store/db/turns';
import { parseQuery, type Query } from './query';
import { type Runtime, runtime } from './runtime';

// A request counts until its queries end, even after its 503, so a stalled database cannot pile them up.
const MAX_PENDING: Runtime['pendingRequests'] = { urgent: 200, people: 200, background: 2_000 };
/** Nobody sees this status, since it is for a reader who has left. */
const LEFT = 499;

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

export type Attempt<Data> = { status: 200; data: Data } | { status: number; failure: Failure };

export interface Reader {
  /** Aborts when the reader has left. A change is given none, since it must not stop halfway. */
  signal?: AbortSignal;
  lane?: Lane;
}

/**
 * Parses the query and does the work. A throw becomes a failure: 4xx for bad input, 503 for an outage, 500 for a bug.
 * By default the reader is the one whose page or MCP tool is being served.
 */
export async function attempt<Data>(
  params: URLSearchParams,
  work: (context: QueryContext) => Promise<Data>,
  { signal, lane = 'people' }: Reader = { signal: runtime().readerSignal.getStore() },
): Promise<Attempt<Data>> {
  const { dbIn, alerting, ping, report, pendingRequests, now: clock } = runtime();
  try {
    if (pendingRequests[lane] >= MAX_PENDING[lane])
      throw new RequestError(503, 'too many requests are waiting for the database');
    const now = clock();
    const working = work({ db: dbIn(lane, signal), alerting, now, query: parseQuery(params, now) });
    pendingRequests[lane]++;
    return {
      status: 200,
      data: await unlessStalled(
        working.finally(() => pendingRequests[lane]--),
        ping,
      ),
    };
  } catch (error) {
    if (signal?.aborted) return { status: LEFT, failure: { error: 'the request was given up' } };
    const { status, message, details } = asRequestError(error, report);
    const cause = isOutage(error) ? `: ${rootCause(error)}` : '';
    return { status, failure: { error: message + cause, ...details } };
  }
}
