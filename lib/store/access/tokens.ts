import { createHash, randomBytes } from 'node:crypto';
import { desc, eq } from 'drizzle-orm';
import { z } from 'zod';
import { pick } from '../../model/collections';
import { RequestError } from '../../model/errors';
import { idOf, newId } from '../../model/ids';
import { choice, field, text } from '../../model/input';
import { SCOPES } from '../../model/scopes';
import { each, maybeTime, named, object, time } from '../../model/shapes';
import { iso, isoOrNull } from '../../model/time';
import { tokens } from '../db/access-schema';
import type { Db } from '../db/database';

export const newTokenSchema = z.strictObject({ name: field(text(100)), scope: field(choice(SCOPES)) });

export const tokenSchema = object({
  ...each(z.string(), 'id', 'name'),
  scope: named('Scope', z.enum(SCOPES)),
  createdAt: time,
  usedAt: maybeTime.describe('To the minute.'),
});
export type TokenView = z.infer<typeof tokenSchema>;

export const hashOf = (token: string): string => createHash('sha256').update(token).digest('hex');

const viewOf = (row: typeof tokens.$inferSelect): TokenView => ({
  ...pick(row, 'id', 'name', 'scope'),
  createdAt: iso(row.createdAt),
  usedAt: isoOrNull(row.usedAt),
});

export const listTokens = async (db: Db): Promise<TokenView[]> =>
  (await db.select().from(tokens).orderBy(desc(tokens.createdAt))).map(viewOf);

/** Returns the token itself only this once, since only its hash is stored. */
export async function createToken(
  db: Db,
  input: z.output<typeof newTokenSchema>,
  now: number,
): Promise<TokenView & { token: string }> {
  const token = `tw_${randomBytes(32).toString('hex')}`;
  const row = {
    id: newId(),
    ...input,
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
