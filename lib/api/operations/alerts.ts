import { alertListSchema, listAlerts } from '../../alerts/list-alerts';
import {
  addSilence,
  endSilence,
  listSilences,
  newSilenceSchema,
  silenceSchema,
} from '../../alerts/settings/silences';
import { acknowledge, resolveByHand } from '../../alerts/state/actions';
import { authorOf } from '../../model/actor';
import { formatAge } from '../../model/format';
import { object } from '../../model/shapes';
import { MINUTE } from '../../model/time';
import { describeIncident, incidentSchema } from '../../views/incident/describe-incident';
import { addNote, newNoteSchema, noteSchema } from '../../views/incident/notes';
import { operation } from '../operation';
import { ALERT_STATES, RANGE, withStateAmong } from '../query';
import { alertSubject, describeSilence, silenceSubject } from '../subjects';

export const ALERT_OPERATIONS = [
  operation({
    id: 'listAlerts',
    method: 'GET',
    path: '/api/v1/alerts',
    scopes: ['read'],
    summary: 'Firing alerts, then those resolved in the range',
    query: [...RANGE, 'server', 'state', 'limit'],
    answer: alertListSchema,
    handle: async ({ db, alerting, query, now, binding }) => {
      const list = await listAlerts(db, alerting, withStateAmong(query, ALERT_STATES), now);
      // Both can name other teams' channels and servers.
      return binding ? { ...list, failingChannels: [], configProblem: null } : list;
    },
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
    scopes: ['responder'],
    audit: 'alert.acknowledge',
    summary: 'Stops its repeats, and tells its channels',
    subject: alertSubject,
    handle: ({ db, params, actor, now }) => acknowledge(db, params.id, now, authorOf(actor)),
  }),
  operation({
    id: 'resolveAlert',
    method: 'POST',
    path: '/api/v1/alerts/{id}/resolve',
    scopes: ['responder'],
    audit: 'alert.resolve',
    summary: 'Resolves it by hand',
    subject: alertSubject,
    handle: ({ db, params, actor, now }) => resolveByHand(db, params.id, now, authorOf(actor)),
  }),
  operation({
    id: 'addNote',
    method: 'POST',
    path: '/api/v1/alerts/{id}/notes',
    scopes: ['responder'],
    audit: 'alert.note',
    summary: "Adds a note to its incident's timeline",
    body: newNoteSchema,
    answer: noteSchema,
    subject: alertSubject,
    handle: ({ db, params, body, actor, now }) => addNote(db, params.id, body.text, authorOf(actor), now),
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
    scopes: ['responder'],
    audit: 'silence.add',
    summary: 'Adds a silence',
    body: newSilenceSchema,
    answer: silenceSchema,
    subject: ({ body }) => `For ${formatAge(body.minutes * MINUTE)}. ${describeSilence(body)}`,
    handle: ({ db, body, actor, now }) => addSilence(db, body, now, authorOf(actor)),
  }),
  operation({
    id: 'endSilence',
    method: 'DELETE',
    path: '/api/v1/silences/{id}',
    scopes: ['responder'],
    audit: 'silence.end',
    summary: 'Ends a silence',
    subject: silenceSubject,
    handle: ({ db, params, actor, now }) => endSilence(db, params.id, now, authorOf(actor)),
  }),
];
