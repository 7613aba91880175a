import { findServer } from '../../store/servers/find-server';
import { merge, mergeSchema, removeAlias, restore, retire } from '../../store/servers/retire-and-merge';
import { compareVersions, comparisonSchema } from '../../views/deploys/compare';
import { chartServer, chartsSchema } from '../../views/server/chart-server';
import { describeServer, serverDetailSchema } from '../../views/server/describe-server';
import { describeTool, toolDetailSchema } from '../../views/server/describe-tool';
import { namedInPath } from '../audited';
import { errorGroupsSchema, groupErrors } from '../../views/server/group-errors';
import { instanceListSchema, listInstances } from '../../views/server/list-instances';
import { NARROWING } from '../../views/server/read-tallies';
import { operation } from '../operation';
import { RANGE } from '../query';
import { runtime } from '../runtime';
import { aliasSubject } from '../subjects';

export const SERVER_OPERATIONS = [
  operation({
    id: 'getServer',
    method: 'GET',
    path: '/api/v1/servers/{name}',
    scopes: ['read'],
    summary: 'A server with its tools, jobs, circuits and instances',
    query: [...RANGE, ...NARROWING],
    answer: serverDetailSchema,
    handle: async ({ db, alerting, params, query, now }) =>
      describeServer(
        db,
        await findServer(db, params.name, query.environment),
        query.range,
        now,
        alerting,
        query,
      ),
  }),
  operation({
    id: 'listInstances',
    method: 'GET',
    path: '/api/v1/servers/{name}/instances',
    scopes: ['read'],
    summary:
      "A server's instances, those in trouble first. `q` looks in their ids, versions, transports and phases",
    query: ['environment', 'q', 'limit', 'page'],
    answer: instanceListSchema,
    handle: async ({ db, params, query, now }) =>
      listInstances(db, (await findServer(db, params.name, query.environment)).id, query, now),
  }),
  operation({
    id: 'getTool',
    method: 'GET',
    path: '/api/v1/servers/{name}/tools/{tool}',
    scopes: ['read'],
    summary: 'A tool with its circuits',
    query: [...RANGE, ...NARROWING],
    answer: toolDetailSchema,
    handle: async ({ db, params, query, now }) =>
      describeTool(
        db,
        await findServer(db, params.name, query.environment),
        params.tool,
        query.range,
        now,
        query,
      ),
  }),
  operation({
    id: 'getCharts',
    method: 'GET',
    path: '/api/v1/servers/{name}/charts',
    scopes: ['read'],
    summary: 'Figures over time, a histogram, deploys and changes of limits',
    query: [...RANGE, 'tool', 'job', ...NARROWING],
    answer: chartsSchema,
    handle: async ({ db, params, query, now }) =>
      chartServer(db, await findServer(db, params.name, query.environment), query, now),
  }),
  operation({
    id: 'groupErrors',
    method: 'GET',
    path: '/api/v1/servers/{name}/errors',
    scopes: ['read'],
    summary: 'Its failures, grouped by their message',
    query: [...RANGE, 'tool', 'method', ...NARROWING],
    answer: errorGroupsSchema,
    handle: async ({ db, params, query, now }) =>
      groupErrors(db, (await findServer(db, params.name, query.environment)).id, query, now),
  }),
  operation({
    id: 'compareVersions',
    method: 'GET',
    path: '/api/v1/servers/{name}/compare',
    scopes: ['read'],
    summary: 'Two versions, tool by tool',
    query: ['environment', 'base', 'candidate'],
    answer: comparisonSchema,
    handle: async ({ db, params, query, now }) =>
      compareVersions(db, await findServer(db, params.name, query.environment), query, now),
  }),
  operation({
    id: 'mergeServer',
    method: 'POST',
    path: '/api/v1/servers/{name}/merge',
    scopes: [],
    audit: 'server.merge',
    summary: 'Moves its history into another server for good, and makes its name an alias',
    query: ['environment'],
    body: mergeSchema,
    subject: (context) =>
      `${namedInPath(context)} into ${Object.values(context.body).filter(Boolean).join(' in ')}`,
    handle: async ({ db, params, query, body, now }) =>
      merge(runtime().slowDb, await findServer(db, params.name, query.environment), body, now),
  }),
  operation({
    id: 'retireServer',
    method: 'POST',
    path: '/api/v1/servers/{name}/retire',
    scopes: [],
    audit: 'server.retire',
    summary: 'Hides it until it reports again',
    query: ['environment'],
    handle: async ({ db, params, query, now }) =>
      retire(db, await findServer(db, params.name, query.environment), now),
  }),
  operation({
    id: 'restoreServer',
    method: 'POST',
    path: '/api/v1/servers/{name}/restore',
    scopes: [],
    audit: 'server.restore',
    summary: 'Shows a retired server again',
    query: ['environment'],
    handle: async ({ db, params, query }) =>
      restore(db, await findServer(db, params.name, query.environment)),
  }),
  operation({
    id: 'removeAlias',
    method: 'DELETE',
    path: '/api/v1/aliases/{id}',
    scopes: [],
    audit: 'alias.remove',
    summary: 'Makes the name a server of its own from now on',
    subject: aliasSubject,
    handle: ({ db, params, now }) => removeAlias(db, params.id, now),
  }),
];
