import { matches } from '../../model/pattern';
import { object, text } from '../../model/shapes';
import { readEnvironments } from '../../store/servers/find-server';
import { clientListSchema, listClients } from '../../views/clients/list-clients';
import { listMarks, marksSchema } from '../../views/fleet/list-marks';
import { fleetSchema, listServers } from '../../views/fleet/list-servers';
import { matchSchema, search } from '../../views/fleet/search';
import { ownedBy } from '../../views/owners/owned-by';
import { describeStatus, systemStatusSchema } from '../../views/status/describe-status';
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
    query: [...RANGE, 'owner'],
    answer: fleetSchema,
    handle: async ({ db, alerting, query, now, binding }) => {
      const fleet = await listServers(db, query, now, alerting);
      const environments = fleet.environments.filter((name) => matches(binding?.environment ?? '*', name));
      // The reason for a rejection can name any server and its environment.
      const ingest = binding ? { ...fleet.ingest, lastRejection: null } : fleet.ingest;
      return ownedBy(query.owner, { ...fleet, environments, ingest });
    },
  }),
  operation({
    id: 'listEnvironments',
    method: 'GET',
    path: '/api/v1/environments',
    scopes: ['read'],
    summary: 'The environments that have a server',
    answer: object({ environments: text.array() }),
    handle: async ({ db }) => ({ environments: await readEnvironments(db) }),
  }),
  operation({
    id: 'listMarks',
    method: 'GET',
    path: '/api/v1/marks',
    scopes: ['read'],
    summary: "The fleet's deploys and alerts in a range, which its heatmap marks",
    query: RANGE,
    answer: marksSchema,
    handle: ({ db, query, now }) => listMarks(db, query, now),
  }),
  operation({
    id: 'listClients',
    method: 'GET',
    path: '/api/v1/clients',
    scopes: ['read'],
    summary: 'Agents and hosts, each with the servers that it depends on and the waiting that they cost it',
    query: [...RANGE, 'server', 'client', 'q', 'limit'],
    answer: clientListSchema,
    handle: ({ db, query, now }) => listClients(db, query, now),
  }),
  operation({
    id: 'search',
    method: 'GET',
    path: '/api/v1/search',
    scopes: ['read'],
    summary: 'Servers, tools and jobs by name',
    query: ['environment', 'q'],
    answer: object({ matches: matchSchema.array() }),
    handle: ({ db, query }) => search(db, query),
  }),
  operation({
    id: 'getStatus',
    method: 'GET',
    path: '/api/v1/status',
    scopes: ['read'],
    summary: "What became of each source's spans, and Tailwatch's own health",
    answer: systemStatusSchema,
    handle: ({ db, now }) => describeStatus(db, runtime(), now),
  }),
];
