/** Every JSON route. A test holds this list against the routes' files. */
import { z } from 'zod';
import { SCOPES } from '../access/scopes';
import { tokenSchema } from '../access/tokens';
import { channelSchema } from '../alerts/settings/channel';
import { ruleSchema } from '../alerts/settings/rule';
import { silenceSchema } from '../alerts/settings/silences';
import { TRAITS } from '../calls/filter';
import { mergeSchema } from '../fleet/curate';
import type { Parameter } from '../http/query';
import * as alerting from './alert-shapes';
import * as shapes from './fleet-shapes';
import { flag, maybeTime, named, object, text, time } from './shapes';

export interface Operation {
  id: string;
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
    summary: '200 once it can ingest, else 503',
    answer: object({ status: text }),
  },
  'GET /api/v1/servers': {
    id: 'listServers',
    summary: 'The fleet, worst first',
    query: RANGE,
    answer: shapes.fleet,
  },
  [`GET ${SERVER}`]: {
    id: 'getServer',
    summary: 'A server with its tools, jobs, circuits and instances',
    query: RANGE,
    answer: shapes.server,
  },
  [`GET ${SERVER}/tools/{tool}`]: {
    id: 'getTool',
    summary: 'A tool with its circuits',
    query: RANGE,
    answer: shapes.tool,
  },
  [`GET ${SERVER}/charts`]: {
    id: 'getCharts',
    summary: 'Figures over time, a histogram, deploys and changes of limits',
    query: [...RANGE, 'tool', 'job'],
    answer: shapes.charts,
  },
  [`GET ${SERVER}/compare`]: {
    id: 'compareVersions',
    summary: 'Two versions, tool by tool',
    query: [...NAME, 'base', 'candidate'],
    answer: shapes.comparison,
  },
  [`GET ${SERVER}/advice`]: {
    id: 'getAdvice',
    summary: "A server's timeout advice",
    query: NAME,
    answer: object({ advice: shapes.advice }),
  },
  [`GET ${SERVER}/jobs/{id}`]: {
    id: 'getJob',
    summary: 'A job with its timeline',
    query: NAME,
    answer: shapes.job,
  },
  [`POST ${SERVER}/merge`]: {
    id: 'mergeServer',
    summary: 'Moves its history into another server for good, and makes its name an alias',
    query: NAME,
    body: mergeSchema,
  },
  [`POST ${SERVER}/retire`]: { id: 'retireServer', summary: 'Hides it until it reports again', query: NAME },
  [`POST ${SERVER}/restore`]: { id: 'restoreServer', summary: 'Shows a retired server again', query: NAME },
  'DELETE /api/v1/aliases/{id}': {
    id: 'removeAlias',
    summary: 'Makes the name a server of its own from now on',
  },
  'GET /api/v1/advice': {
    id: 'listAdvice',
    summary:
      "The fleet's timeout advice, the most to gain first. One tool or job comes with its distribution",
    query: [...NAME, 'server', 'tool', 'job'],
    answer: object({ advice: shapes.advice, now: time }),
  },
  'GET /api/v1/calls': {
    id: 'listCalls',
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
    summary: "A call with each side's timing and the other calls of its trace",
    answer: shapes.call,
  },
  'GET /api/v1/running': {
    id: 'listRunning',
    summary: 'Calls that have run for over 1 s, and those that work on after being cut off',
    query: [...NAME, 'server'],
    answer: shapes.running,
  },
  'GET /api/v1/jobs': {
    id: 'listJobs',
    summary: 'Jobs under way, then the lost and abandoned, then the rest',
    query: [...RANGE, 'server', 'limit'],
    answer: shapes.jobs,
  },
  'GET /api/v1/search': {
    id: 'search',
    summary: 'Servers, tools and jobs by name',
    query: [...NAME, 'q'],
    answer: shapes.matches,
  },
  'GET /api/v1/status': {
    id: 'getStatus',
    summary: "What became of each source's spans, and Tailwatch's own health",
    answer: shapes.status,
  },

  'GET /api/v1/alerts': {
    id: 'listAlerts',
    summary: 'Firing alerts, then those resolved in the range',
    query: [...RANGE, 'server', 'state', 'limit'],
    answer: alerting.alerts,
  },
  'GET /api/v1/alerts/{id}': {
    id: 'getIncident',
    summary: "An alert's incident: what stands out, the timeline and example calls",
    answer: alerting.incident,
  },
  'POST /api/v1/alerts/{id}/acknowledge': { id: 'acknowledgeAlert', summary: 'Stops its repeats' },
  'POST /api/v1/alerts/{id}/resolve': { id: 'resolveAlert', summary: 'Resolves it by hand' },
  'GET /api/v1/silences': {
    id: 'listSilences',
    summary: 'Silences in force',
    answer: object({ silences: alerting.silence.array() }),
  },
  'POST /api/v1/silences': {
    id: 'addSilence',
    summary: 'Adds a silence',
    body: silenceSchema,
    answer: alerting.silence,
  },
  'DELETE /api/v1/silences/{id}': { id: 'endSilence', summary: 'Ends a silence' },
  'GET /api/v1/rules': {
    id: 'listRules',
    summary: 'Changes to the default rules, and thresholds',
    answer: object({ rules: alerting.rule.array() }),
  },
  'POST /api/v1/rules': { id: 'addRule', summary: 'Adds a rule', body: ruleSchema, answer: alerting.rule },
  'PUT /api/v1/rules/{id}': {
    id: 'replaceRule',
    summary: 'Replaces a rule',
    body: ruleSchema,
    answer: alerting.rule,
  },
  'DELETE /api/v1/rules/{id}': { id: 'removeRule', summary: 'Removes a rule' },
  'POST /api/v1/rules/replay': {
    id: 'replayRule',
    summary: 'What a rule would have done on one server in the last week',
    query: [...NAME, 'server', 'replaces'],
    body: ruleSchema,
    answer: alerting.replay,
  },
  'GET /api/v1/channels': {
    id: 'listChannels',
    summary: 'Channels, without their secrets',
    answer: object({ channels: alerting.channel.array() }),
  },
  'POST /api/v1/channels': {
    id: 'addChannel',
    summary: 'Adds a channel',
    body: channelSchema,
    answer: alerting.channel,
  },
  'PUT /api/v1/channels/{id}': {
    id: 'replaceChannel',
    summary: 'Replaces a channel, keeping a URL or secret that is left out',
    body: channelSchema,
    answer: alerting.channel,
  },
  'DELETE /api/v1/channels/{id}': { id: 'removeChannel', summary: 'Removes a channel' },
  'POST /api/v1/channels/{id}/test': {
    id: 'testChannel',
    summary: 'Sends a test message',
    answer: object({ delivered: flag, result: text }),
  },
  'GET /api/v1/deliveries': {
    id: 'listDeliveries',
    summary: 'The delivery log, newest first',
    query: ['limit'],
    answer: alerting.deliveries,
  },

  'GET /api/v1/tokens': {
    id: 'listTokens',
    summary: 'Tokens, newest first',
    answer: object({ tokens: object(token).array() }),
  },
  'POST /api/v1/tokens': {
    id: 'addToken',
    summary: 'Makes a token, which only this answer shows',
    body: tokenSchema,
    answer: object({ ...token, token: text }),
  },
  'DELETE /api/v1/tokens/{id}': { id: 'revokeToken', summary: 'Revokes a token' },
};
