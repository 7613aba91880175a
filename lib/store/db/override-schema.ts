import { index, integer, pgTable, text } from 'drizzle-orm/pg-core';
import type { HandCircuit } from '../../../protocol/overrides';
import { hex128, instant } from './columns';

export const OVERRIDE_ENDINGS = ['undone', 'replaced', 'server_removed'] as const;

/** A timeout or a circuit that somebody set by hand, for a while. It stays on record once it has ended. */
export const overrides = pgTable(
  'overrides',
  {
    id: hex128('id').primaryKey(),
    createdAt: instant('created_at').notNull(),
    expiresAt: instant('expires_at').notNull(),
    /** Its expiry, unless `ending` says why it was sooner. */
    endsAt: instant('ends_at').notNull(),
    /** When a process first said that it obeyed. */
    obeyedAt: instant('obeyed_at'),
    serverId: integer('server_id').notNull(),
    timeoutMs: integer('timeout_ms'),
    /** Null for the whole server. */
    tool: text('tool'),
    circuit: text('circuit').$type<HandCircuit>(),
    reason: text('reason').notNull(),
    createdBy: text('created_by'),
    ending: text('ending').$type<(typeof OVERRIDE_ENDINGS)[number]>(),
    endedBy: text('ended_by'),
  },
  (table) => [index('overrides_by_end').on(table.endsAt)],
);
export type OverrideRow = typeof overrides.$inferSelect;
