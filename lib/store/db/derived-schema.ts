/** Tables that only make reads quicker. They fill again by themselves, and so are in no backup. */
import { bigint, integer, pgTable, primaryKey, text } from 'drizzle-orm/pg-core';
import { instant } from './columns';

/** How far back each server's recent changes reach: see lib/store/rollups/changes.ts. */
export const rollupChanges = pgTable('rollup_changes', {
  serverId: integer('server_id').primaryKey(),
  revision: bigint('revision', { mode: 'number' }).notNull(),
  /** From revision `firsts[n]` on, no change was to a minute before `minutes[n]`. Both lists ascend. */
  minutes: integer('minutes').array().notNull(),
  firsts: bigint('firsts', { mode: 'number' }).array().notNull(),
});

/** A busy server's calls of five minutes or an hour, grouped: see lib/store/calls/summaries.ts. */
export const callSummaries = pgTable(
  'call_summaries',
  {
    serverId: integer('server_id').notNull(),
    bucket: instant('bucket').notNull(),
    widthMs: integer('width_ms').notNull(),
    /** Tells apart the processes that have set out to write it. */
    writer: text('writer').notNull(),
    /** Null until it has been written. */
    groups: text('groups'),
  },
  (table) => [primaryKey({ columns: [table.serverId, table.bucket, table.widthMs] })],
);
