import { TRAITS } from '../../store/calls/filter';
import { listRunning, runningSchema } from '../../store/live/running';
import { chooseServers } from '../../store/servers/find-server';
import { callDetailSchema, describeCall } from '../../views/calls/describe-call';
import { callListSchema, listCalls } from '../../views/calls/list-calls';
import { operation } from '../operation';
import { RANGE } from '../query';
import { runtime } from '../runtime';

export const CALL_OPERATIONS = [
  operation({
    id: 'listCalls',
    method: 'GET',
    path: '/api/v1/calls',
    scopes: ['read'],
    summary: 'Single calls, newest first',
    query: [
      ...RANGE,
      'server',
      'tool',
      'method',
      'outcome',
      ...TRAITS,
      'minMs',
      'maxMs',
      'okMinMs',
      'waits',
      'error',
      'trace',
      'limit',
      'cursor',
    ],
    answer: callListSchema,
    handle: async ({ db, query, now }) => listCalls(db, await chooseServers(db, query), query, now),
  }),
  operation({
    id: 'getCall',
    method: 'GET',
    path: '/api/v1/calls/{id}',
    scopes: ['read'],
    summary: "A call with each side's timing and the other calls of its trace",
    answer: callDetailSchema,
    handle: ({ db, params, now }) => describeCall(db, params.id, runtime().traceLink, now),
  }),
  operation({
    id: 'listRunning',
    method: 'GET',
    path: '/api/v1/running',
    scopes: ['read'],
    summary: 'Calls that have run for over 1 s, and those that work on after being cut off',
    query: ['environment', 'server', 'limit'],
    answer: runningSchema,
    handle: async ({ db, query, now }) => listRunning(db, await chooseServers(db, query), now, query.limit),
  }),
];
