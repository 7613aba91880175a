/** Every JSON route. A test holds this list against the routes' files. */
import { z } from 'zod';
import { channelSchema } from '../alerts/settings/channel';
import { ruleSchema } from '../alerts/settings/rule';
import { silenceSchema } from '../alerts/settings/silences';
import { type RouteScopes, SCOPES } from '../model/scopes';
import { tokenSchema } from '../store/access/tokens';
import { TRAITS } from '../store/calls/filter';
import { mergeSchema } from '../store/servers/curate';
import * as alerting from './alert-shapes';
import * as shapes from './fleet-shapes';
import type { Parameter } from './http/query';
import { flag, maybeTime, named, object, text, time } from './shapes';

export interface Operation {
  id: string;
  scopes: RouteScopes;
  summary: string;
  query?: readonly Parameter[];
  body?: z.ZodType;
  /** Without one, it answers `{}`. */
  answer?: z.ZodType;
}

const RANGE = ['from', 'to', 'range', 'environment'] as const;
const NAME = ['environment'] as const;
const SERVER = '/api/v1/servers/{name}';

const token = {
  id: text,
  name: text,
  scope: named('Scope', z.enum(SCOPES)),
  createdAt: time,
  usedAt: maybeTime,
};

export const OPERATIONS: Record<string, Operation> = {
  'GET /api/health': {
    id: 'health',
    scopes: 'anyone',
    summary: '200 once it can ingest, else 503',
    answer: object({ status: text }),
  },
  'GET /api/v1/servers': {
    id: 'listServers',
    scopes: ['read'],
    summary: 'The fleet, worst first',
    query: RANGE,
    answer: shapes.fleet,
  },
  [`GET ${SERVER}`]: {
    id: 'getServer',
    scopes: ['read'],
    summary: 'A server with its tools, jobs, circuits and instances',
    query: RANGE,
    answer: shapes.server,
  },
  [`GET ${SERVER}/tools/{tool}`]: {
    id: 'getTool',
    scopes: ['read'],
    summary: 'A tool with its circuits',
    query: RANGE,
    answer: shapes.tool,
  },
  [`GET ${SERVER}/charts`]: {
    id: 'getCharts',
    scopes: ['read'],
    summary: 'Figures over time, a histogram, deploys and changes of limits',
    query: [...RANGE, 'tool', 'job'],
    answer: shapes.charts,
  },
  [`GET ${SERVER}/compare`]: {
    id: 'compareVersions',
    scopes: ['read'],
    summary: 'Two versions, tool by tool',
    query: [...NAME, 'base', 'candidate'],
    answer: shapes.comparison,
  },
  [`GET ${SERVER}/advice`]: {
    id: 'getAdvice',
    scopes: ['read', 'ingest'],
    summary: "A server's timeout advice",
    query: NAME,
    answer: object({ advice: shapes.advice }),
  },
  [`GET ${SERVER}/jobs/{id}`]: {
    id: 'getJob',
    scopes: ['read'],
    summary: 'A job with its timeline',
    query: NAME,
    answer: shapes.job,
  },
  [`POST ${SERVER}/merge`]: {
    id: 'mergeServer',
    scopes: [],
    summary: 'Moves its history into another server for good, and makes its name an alias',
    query: NAME,
    body: mergeSchema,
  },
  [`POST ${SERVER}/retire`]: {
    id: 'retireServer',
    scopes: [],
    summary: 'Hides it until it reports again',
    query: NAME,
  },
  [`POST ${SERVER}/restore`]: {
    id: 'restoreServer',
    scopes: [],
    summary: 'Shows a retired server again',
    query: NAME,
  },
  'DELETE /api/v1/aliases/{id}': {
    id: 'removeAlias',
    scopes: [],
    summary: 'Makes the name a server of its own from now on',
  },
  'GET /api/v1/advice': {
    id: 'listAdvice',
    scopes: ['read', 'ingest'],
    summary:
      "The fleet's timeout advice, the most to gain first. One tool or job comes with its distribution",
    query: [...NAME, 'server', 'tool', 'job'],
    answer: object({ advice: shapes.advice, now: time }),
  },
  'GET /api/v1/calls': {
    id: 'listCalls',
    scopes: ['read'],
    summary: 'Calls of the last 7 days, newest first',
    query: [
      ...RANGE,
      'server',
      'tool',
      'method',
      'outcome',
      ...TRAITS,
      'minMs',
      'maxMs',
      'trace',
      'limit',
      'cursor',
    ],
    answer: shapes.calls,
  },
  'GET /api/v1/calls/{id}': {
    id: 'getCall',
    scopes: ['read'],
    summary: "A call with each side's timing and the other calls of its trace",
    answer: shapes.call,
  },
  'GET /api/v1/running': {
    id: 'listRunning',
    scopes: ['read'],
    summary: 'Calls that have run for over 1 s, and those that work on after being cut off',
    query: [...NAME, 'server'],
    answer: shapes.running,
  },
  'GET /api/v1/jobs': {
    id: 'listJobs',
    scopes: ['read'],
    summary: 'Jobs under way, then the lost and abandoned, then the rest',
    query: [...RANGE, 'server', 'limit'],
    answer: shapes.jobs,
  },
  'GET /api/v1/search': {
    id: 'search',
    scopes: ['read'],
    summary: 'Servers, tools and jobs by name',
    query: [...NAME, 'q'],
    answer: shapes.matches,
  },
  'GET /api/v1/status': {
    id: 'getStatus',
    scopes: ['read'],
    summary: "What became of each source's spans, and Tailwatch's own health",
    answer: shapes.status,
  },

  'GET /api/v1/alerts': {
    id: 'listAlerts',
    scopes: ['read'],
    summary: 'Firing alerts, then those resolved in the range',
    query: [...RANGE, 'server', 'state', 'limit'],
    answer: alerting.alerts,
  },
  'GET /api/v1/alerts/{id}': {
    id: 'getIncident',
    scopes: ['read'],
    summary: "An alert's incident: what stands out, the timeline and example calls",
    answer: alerting.incident,
  },
  'POST /api/v1/alerts/{id}/acknowledge': {
    id: 'acknowledgeAlert',
    scopes: [],
    summary: 'Stops its repeats',
  },
  'POST /api/v1/alerts/{id}/resolve': { id: 'resolveAlert', scopes: [], summary: 'Resolves it by hand' },
  'GET /api/v1/silences': {
    id: 'listSilences',
    scopes: ['read'],
    summary: 'Silences in force',
    answer: object({ silences: alerting.silence.array() }),
  },
  'POST /api/v1/silences': {
    id: 'addSilence',
    scopes: [],
    summary: 'Adds a silence',
    body: silenceSchema,
    answer: alerting.silence,
  },
  'DELETE /api/v1/silences/{id}': { id: 'endSilence', scopes: [], summary: 'Ends a silence' },
  'GET /api/v1/rules': {
    id: 'listRules',
    scopes: ['read'],
    summary: 'Changes to the default rules, and thresholds',
    answer: object({ rules: alerting.rule.array() }),
  },
  'POST /api/v1/rules': {
    id: 'addRule',
    scopes: [],
    summary: 'Adds a rule',
    body: ruleSchema,
    answer: alerting.rule,
  },
  'PUT /api/v1/rules/{id}': {
    id: 'replaceRule',
    scopes: [],
    summary: 'Replaces a rule',
    body: ruleSchema,
    answer: alerting.rule,
  },
  'DELETE /api/v1/rules/{id}': { id: 'removeRule', scopes: [], summary: 'Removes a rule' },
  'POST /api/v1/rules/replay': {
    id: 'replayRule',
    scopes: [],
    summary: 'What a rule would have done on one server in the last week',
    query: [...NAME, 'server', 'replaces'],
    body: ruleSchema,
    answer: alerting.replay,
  },
  'GET /api/v1/channels': {
    id: 'listChannels',
    scopes: ['read'],
    summary: 'Channels, without their secrets',
    answer: object({ channels: alerting.channel.array() }),
  },
  'POST /api/v1/channels': {
    id: 'addChannel',
    scopes: [],
    summary: 'Adds a channel',
    body: channelSchema,
    answer: alerting.channel,
  },
  'PUT /api/v1/channels/{id}': {
    id: 'replaceChannel',
    scopes: [],
    summary: 'Replaces a channel, keeping a URL or secret that is left out',
    body: channelSchema,
    answer: alerting.channel,
  },
  'DELETE /api/v1/channels/{id}': { id: 'removeChannel', scopes: [], summary: 'Removes a channel' },
  'POST /api/v1/channels/{id}/test': {
    id: 'testChannel',
    scopes: [],
    summary: 'Sends a test message',
    answer: object({ delivered: flag, result: text }),
  },
  'GET /api/v1/deliveries': {
    id: 'listDeliveries',
    scopes: ['read'],
    summary: 'The delivery log, newest first',
    query: ['limit'],
    answer: alerting.deliveries,
  },

  'GET /api/v1/tokens': {
    id: 'listTokens',
    scopes: [],
    summary: 'Tokens, newest first',
    answer: object({ tokens: object(token).array() }),
  },
  'POST /api/v1/tokens': {
    id: 'addToken',
    scopes: [],
    summary: 'Makes a token, which only this answer shows',
    body: tokenSchema,
    answer: object({ ...token, token: text }),
  },
  'DELETE /api/v1/tokens/{id}': { id: 'revokeToken', scopes: [], summary: 'Revokes a token' },
};
