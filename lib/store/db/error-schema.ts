import { integer, pgTable, primaryKey, text } from 'drizzle-orm/pg-core';
import { instant } from './columns';
import { outcome } from './span-schema';

/** When each of a server's errors was first seen, which can be long before its oldest call that is still kept. */
export const errorSightings = pgTable(
  'error_sightings',
  {
    serverId: integer('server_id').notNull(),
    outcome: outcome('outcome').notNull(),
    /** With its variable parts folded. */
    message: text('message').notNull(),
    firstAt: instant('first_at').notNull(),
    firstVersion: text('first_version'),
    lastAt: instant('last_at').notNull(),
  },
  (table) => [primaryKey({ columns: [table.serverId, table.outcome, table.message] })],
);
export type ErrorSighting = typeof errorSightings.$inferSelect;
