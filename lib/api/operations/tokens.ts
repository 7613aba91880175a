import { z } from 'zod';
import { SCOPES } from '../../model/scopes';
import { maybeTime, named, object, text, time } from '../../model/shapes';
import { createToken, listTokens, revokeToken, tokenSchema } from '../../store/access/tokens';
import { operation } from '../operation';
import { runtime } from '../runtime';

const token = {
  id: text,
  name: text,
  scope: named('Scope', z.enum(SCOPES)),
  createdAt: time,
  usedAt: maybeTime,
};

export const TOKEN_OPERATIONS = [
  operation({
    id: 'listTokens',
    method: 'GET',
    path: '/api/v1/tokens',
    scopes: [],
    summary: 'Tokens, newest first',
    answer: object({ tokens: object(token).array() }),
    handle: async ({ db }) => ({ tokens: await listTokens(db) }),
  }),
  operation({
    id: 'addToken',
    method: 'POST',
    path: '/api/v1/tokens',
    scopes: [],
    summary: 'Makes a token, which only this answer shows',
    body: tokenSchema,
    answer: object({ ...token, token: text }),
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
