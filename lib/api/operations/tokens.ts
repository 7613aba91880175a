import { object, text } from '../../model/shapes';
import {
  createToken,
  describeNewToken,
  listTokens,
  newTokenSchema,
  revokeToken,
  tokenSchema,
} from '../../store/access/tokens';
import { operation } from '../operation';
import { runtime } from '../runtime';
import { tokenSubject } from '../subjects';

export const TOKEN_OPERATIONS = [
  operation({
    id: 'listTokens',
    method: 'GET',
    path: '/api/v1/tokens',
    scopes: [],
    summary: 'Tokens, newest first',
    answer: object({ tokens: tokenSchema.array() }),
    handle: async ({ db }) => ({ tokens: await listTokens(db) }),
  }),
  operation({
    id: 'addToken',
    method: 'POST',
    path: '/api/v1/tokens',
    scopes: [],
    audit: 'token.add',
    summary: 'Makes a token, which only this answer shows',
    body: newTokenSchema,
    answer: tokenSchema.extend({ token: text }),
    subject: ({ body }) => describeNewToken(body),
    handle: ({ db, body, now }) => createToken(db, body, now),
  }),
  operation({
    id: 'revokeToken',
    method: 'DELETE',
    path: '/api/v1/tokens/{id}',
    scopes: [],
    audit: 'token.revoke',
    summary: 'Revokes a token',
    subject: tokenSubject,
    handle: ({ db, params }) => revokeToken(db, params.id).then(runtime().refreshTokens),
  }),
];
