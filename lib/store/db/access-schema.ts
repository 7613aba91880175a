import { pgTable, text } from 'drizzle-orm/pg-core';
import type { TokenScope } from '../../model/scopes';
import { hex128, instant } from './columns';

export const tokens = pgTable('tokens', {
  id: hex128('id').primaryKey(),
  name: text('name').notNull(),
  scope: text('scope').$type<TokenScope>().notNull(),
  /** SHA-256 is enough for 256 random bits. */
  hash: text('hash').notNull().unique(),
  createdAt: instant('created_at').notNull(),
  usedAt: instant('used_at'),
});

/** People who are signed in. They are in no backup. */
export const sessions = pgTable('sessions', {
  /** A hash of the cookie and the password together, so that a new password ends every session. */
  hash: text('hash').primaryKey(),
  expiresAt: instant('expires_at').notNull(),
});
