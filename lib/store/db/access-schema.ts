import { boolean, pgTable, text } from 'drizzle-orm/pg-core';
import type { Actor } from '../../model/actor';
import type { Role, TokenScope } from '../../model/scopes';
import { hex128, instant } from './columns';

export const tokens = pgTable('tokens', {
  id: hex128('id').primaryKey(),
  name: text('name').notNull(),
  scope: text('scope').$type<TokenScope>().notNull(),
  /** SHA-256 is enough for 256 random bits. */
  hash: text('hash').notNull().unique(),
  createdAt: instant('created_at').notNull(),
  usedAt: instant('used_at'),
  /** Patterns of the servers that the token is bound to. */
  servers: text('servers').notNull().default('*'),
  environment: text('environment').notNull().default('*'),
  expiresAt: instant('expires_at'),
});

/** People who are signed in. They are in no backup. */
export const sessions = pgTable('sessions', {
  /** A hash of the cookie. With the password, it is of both together, so that a new password ends its sessions. */
  hash: text('hash').primaryKey(),
  expiresAt: instant('expires_at').notNull(),
  createdAt: instant('created_at'),
  role: text('role').$type<Role>().notNull().default('admin'),
  /** The next three are set for single sign-on. `identity` is the issuer and the subject. */
  identity: text('identity'),
  name: text('name'),
  /** A fingerprint of the settings that gave the role. Under other settings, the session is over. */
  policy: text('policy'),
});

/** Who changed what. */
export const auditEntries = pgTable('audit_entries', {
  /** It begins with the time, so the key alone orders the entries. */
  id: hex128('id').primaryKey(),
  at: instant('at').notNull(),
  by: text('by').notNull(),
  kind: text('kind').$type<Actor['kind']>().notNull(),
  identity: text('identity'),
  action: text('action').notNull(),
  subject: text('subject').notNull(),
  /** An entry is written before its change, and confirmed after it. */
  confirmed: boolean('confirmed').notNull(),
});

/** The least id that an entry of this time can have. */
export const firstAuditIdAt = (time: number): string =>
  Math.max(0, Math.floor(time)).toString(16).padStart(12, '0').padEnd(32, '0');
