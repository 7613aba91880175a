import { adviseFleet, fleetAdviceSchema } from '../../advice/advise-fleet';
import { adviseServer, toolAdviceSchema } from '../../advice/advise-server';
import { RequestError } from '../../model/errors';
import { object } from '../../model/shapes';
import { findServer } from '../../store/servers/find-server';
import { operation } from '../operation';

export const ADVICE_OPERATIONS = [
  operation({
    id: 'listAdvice',
    method: 'GET',
    path: '/api/v1/advice',
    scopes: ['read', 'ingest'],
    summary:
      "The fleet's timeout advice, the most to gain first. One tool or job comes with its distribution",
    query: ['environment', 'server', 'tool', 'job', 'q', 'limit'],
    answer: fleetAdviceSchema,
    handle: ({ db, query, access, now }) => {
      if (access === 'ingest' && !query.server)
        throw new RequestError(403, 'an ingest token gets only the advice of a server that it names');
      return adviseFleet(db, query, now);
    },
  }),
  operation({
    id: 'getAdvice',
    method: 'GET',
    path: '/api/v1/servers/{name}/advice',
    scopes: ['read', 'ingest'],
    summary: "A server's timeout advice",
    query: ['environment'],
    // Hundreds of shims ask at once after a deploy.
    lane: 'background',
    answer: object({ advice: toolAdviceSchema.array() }),
    handle: async ({ db, params, query, now }) => ({
      advice: await adviseServer(db, await findServer(db, params.name, query.environment), now),
    }),
  }),
];
