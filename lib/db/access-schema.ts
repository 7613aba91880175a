import { pgTable, text } from 'drizzle-orm/pg-core';
import type { Scope } from '../access/scopes';
import { hex128, instant } from './columns';

export const tokens = pgTable('tokens', {
  id: hex128('id').primaryKey(),
  name: text('name').notNull(),
  scope: text('scope').$type<Scope>().notNull(),
  /** SHA-256 is enough for 256 random bits. */
  hash: text('hash').notNull().unique(),
  createdAt: instant('created_at').notNull(),
  usedAt: instant('used_at'),
});

/** Random values that all processes share. They are in no backup. */
export const salts = pgTable('salts', {
  purpose: text('purpose').primaryKey(),
  value: text('value').notNull(),
});
