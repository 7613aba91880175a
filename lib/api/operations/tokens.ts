import { object, text } from '../../model/shapes';
import { createToken, listTokens, newTokenSchema, revokeToken, tokenSchema } from '../../store/access/tokens';
import { operation } from '../operation';
import { runtime } from '../runtime';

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
    summary: 'Makes a token, which only this answer shows',
    body: newTokenSchema,
    answer: tokenSchema.extend({ token: text }),
    handle: ({ db, body, now }) => createToken(db, body, now),
  }),
  operation({
    id: 'revokeToken',
    method: 'DELETE',
    path: '/api/v1/tokens/{id}',
    scopes: [],
    summary: 'Revokes a token',
    handle: ({ db, params }) => revokeToken(db, params.id).then(runtime().refreshTokens),
  }),
];
