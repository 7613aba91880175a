import { object } from '../../model/shapes';
import { auditSchema, listAudit } from '../../store/access/audit';
import { endSessionsOf, findSignedIn, signedInSchema } from '../../store/access/sessions';
import { operation } from '../operation';
import { runtime } from '../runtime';

export const PEOPLE_OPERATIONS = [
  operation({
    id: 'listSessions',
    method: 'GET',
    path: '/api/v1/sessions',
    scopes: [],
    summary: 'The people who are signed in, with their roles',
    answer: object({ people: signedInSchema.array() }),
    handle: async ({ db, now }) => ({ people: (await runtime().sessions?.list(db, now)) ?? [] }),
  }),
  operation({
    id: 'endSessions',
    method: 'DELETE',
    path: '/api/v1/sessions/{id}',
    scopes: [],
    audit: 'session.revoke',
    summary: 'Signs a person out everywhere',
    subject: async ({ db, params, now }) => (await findSignedIn(db, runtime().sessions, params.id, now)).name,
    handle: async ({ db, params, now }) =>
      endSessionsOf(db, await findSignedIn(db, runtime().sessions, params.id, now)),
  }),
  operation({
    id: 'listAudit',
    method: 'GET',
    path: '/api/v1/audit',
    scopes: [],
    summary: 'Who changed what, newest first',
    query: ['q', 'before', 'limit'],
    answer: auditSchema,
    handle: ({ db, query }) => listAudit(db, query),
  }),
];
