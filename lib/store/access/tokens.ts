import { createHash, randomBytes } from 'node:crypto';
import { desc, eq } from 'drizzle-orm';
import { z } from 'zod';
import { describeBinding, isBound } from '../../model/binding';
import { pick } from '../../model/collections';
import { RequestError } from '../../model/errors';
import { plural } from '../../model/format';
import { idOf, newId } from '../../model/ids';
import { choice, field, number, pattern, text } from '../../model/input';
import { SCOPES } from '../../model/scopes';
import { each, maybeTime, named, object, time } from '../../model/shapes';
import { DAY, iso, isoOrNull } from '../../model/time';
import { tokens } from '../db/access-schema';
import type { Db } from '../db/database';

const MAX_DAYS = 3_650;

export type TokenRow = typeof tokens.$inferSelect;

export const newTokenSchema = z
  .strictObject({
    name: field(text(100)),
    scope: field(choice(SCOPES)),
    servers: pattern,
    environment: pattern,
    days: field(number(z.number().gt(0, 'must be more than 0').max(MAX_DAYS)).optional()),
  })
  .refine((token) => token.scope !== 'admin' || !isBound(token), {
    path: ['scope'],
    error: 'must be ingest or read for a token that is bound to servers or an environment',
  });
type NewToken = z.output<typeof newTokenSchema>;

/** "billing (ingest), for billing in production, for 90 days" */
export const describeNewToken = (token: NewToken): string =>
  `${token.name} (${token.scope}), for ${describeBinding(token)}, ${token.days ? `for ${plural(token.days, 'day')}` : 'with no end'}`;

export const hasExpired = ({ expiresAt }: TokenRow, now: number): boolean => (expiresAt ?? Infinity) <= now;

export const tokenSchema = object({
  ...each(z.string(), 'id', 'name'),
  scope: named('Scope', z.enum(SCOPES)),
  ...each(z.string().describe('A pattern. `*` is all.'), 'servers', 'environment'),
  createdAt: time,
  expiresAt: maybeTime,
  usedAt: maybeTime.describe('To the minute.'),
});
export type TokenView = z.infer<typeof tokenSchema>;

export const hashOf = (token: string): string => createHash('sha256').update(token).digest('hex');

const viewOf = (row: TokenRow): TokenView => ({
  ...pick(row, 'id', 'name', 'scope', 'servers', 'environment'),
  expiresAt: isoOrNull(row.expiresAt),
  createdAt: iso(row.createdAt),
  usedAt: isoOrNull(row.usedAt),
});

export const listTokens = async (db: Db): Promise<TokenView[]> =>
  (await db.select().from(tokens).orderBy(desc(tokens.createdAt))).map(viewOf);

/** Returns the token itself only this once, since only its hash is stored. */
export async function createToken(
  db: Db,
  { days, ...input }: Pick<NewToken, 'name' | 'scope'> & Partial<NewToken>,
  now: number,
): Promise<TokenView & { token: string }> {
  const token = `tw_${randomBytes(32).toString('hex')}`;
  const row = {
    id: newId(),
    servers: '*',
    environment: '*',
    ...input,
    expiresAt: days === undefined ? null : now + Math.round(days * DAY),
    hash: hashOf(token),
    createdAt: now,
    usedAt: null,
  };
  await db.insert(tokens).values(row);
  return { ...viewOf(row), token };
}

export async function revokeToken(db: Db, id: string): Promise<void> {
  const gone = await db
    .delete(tokens)
    .where(eq(tokens.id, idOf(id, 'token')))
    .returning();
  if (gone.length === 0) throw new RequestError(404, 'there is no token with this id');
}
