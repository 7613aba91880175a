import { alertListSchema, listAlerts } from '../../alerts/list-alerts';
import {
  addSilence,
  endSilence,
  listSilences,
  newSilenceSchema,
  silenceSchema,
} from '../../alerts/settings/silences';
import { acknowledge, resolveByHand } from '../../alerts/state/actions';
import { object } from '../../model/shapes';
import { describeIncident, incidentSchema } from '../../views/incident/describe-incident';
import { operation } from '../operation';
import { ALERT_STATES, RANGE, withStateAmong } from '../query';

export const ALERT_OPERATIONS = [
  operation({
    id: 'listAlerts',
    method: 'GET',
    path: '/api/v1/alerts',
    scopes: ['read'],
    summary: 'Firing alerts, then those resolved in the range',
    query: [...RANGE, 'server', 'state', 'limit'],
    answer: alertListSchema,
    handle: ({ db, alerting, query, now }) =>
      listAlerts(db, alerting, withStateAmong(query, ALERT_STATES), now),
  }),
  operation({
    id: 'getIncident',
    method: 'GET',
    path: '/api/v1/alerts/{id}',
    scopes: ['read'],
    summary: "An alert's incident: what stands out, the timeline and example calls",
    answer: incidentSchema,
    handle: ({ db, alerting, params, now }) => describeIncident(db, alerting, params.id, now),
  }),
  operation({
    id: 'acknowledgeAlert',
    method: 'POST',
    path: '/api/v1/alerts/{id}/acknowledge',
    scopes: [],
    summary: 'Stops its repeats',
    handle: ({ db, params, now }) => acknowledge(db, params.id, now),
  }),
  operation({
    id: 'resolveAlert',
    method: 'POST',
    path: '/api/v1/alerts/{id}/resolve',
    scopes: [],
    summary: 'Resolves it by hand',
    handle: ({ db, params, now }) => resolveByHand(db, params.id, now),
  }),
  operation({
    id: 'listSilences',
    method: 'GET',
    path: '/api/v1/silences',
    scopes: ['read'],
    summary: 'Silences in force',
    answer: object({ silences: silenceSchema.array() }),
    handle: async ({ db, now }) => ({ silences: await listSilences(db, now) }),
  }),
  operation({
    id: 'addSilence',
    method: 'POST',
    path: '/api/v1/silences',
    scopes: [],
    summary: 'Adds a silence',
    body: newSilenceSchema,
    answer: silenceSchema,
    handle: ({ db, body, now }) => addSilence(db, body, now),
  }),
  operation({
    id: 'endSilence',
    method: 'DELETE',
    path: '/api/v1/silences/{id}',
    scopes: [],
    summary: 'Ends a silence',
    handle: ({ db, params, now }) => endSilence(db, params.id, now),
  }),
];
