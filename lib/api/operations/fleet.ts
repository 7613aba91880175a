import { listServers } from '../../views/fleet/list-servers';
import { search } from '../../views/fleet/search';
import { describeStatus } from '../../views/status/describe-status';
import * as shapes from '../fleet-shapes';
import { operation } from '../operation';
import { RANGE } from '../query';
import { runtime } from '../runtime';

export const FLEET_OPERATIONS = [
  operation({
    id: 'listServers',
    method: 'GET',
    path: '/api/v1/servers',
    scopes: ['read'],
    summary: 'The fleet, worst first',
    query: RANGE,
    answer: shapes.fleet,
    handle: ({ db, query, now }) => listServers(db, query, now),
  }),
  operation({
    id: 'search',
    method: 'GET',
    path: '/api/v1/search',
    scopes: ['read'],
    summary: 'Servers, tools and jobs by name',
    query: ['environment', 'q'],
    answer: shapes.matches,
    handle: ({ db, query }) => search(db, query),
  }),
  operation({
    id: 'getStatus',
    method: 'GET',
    path: '/api/v1/status',
    scopes: ['read'],
    summary: "What became of each source's spans, and Tailwatch's own health",
    answer: shapes.status,
    handle: ({ db, now }) => describeStatus(db, runtime().ingest, runtime().storage, now),
  }),
];
