import { doublePrecision, index, integer, jsonb, pgTable, primaryKey, text } from 'drizzle-orm/pg-core';
import { hex128, instant } from './columns';

/** The entries under `servers` that were set in the browser. The type of `value` belongs to lib/alerts. */
export const serverSettings = pgTable(
  'server_settings',
  {
    server: text('server').notNull(),
    environment: text('environment').notNull(),
    value: jsonb('value').notNull(),
  },
  (table) => [primaryKey({ columns: [table.server, table.environment] })],
);

export const PROBE_FAILURES = [
  'refused',
  'dns',
  'tls',
  'network',
  'unauthorized',
  'http',
  'timeout',
  'bad_answer',
  'tool_error',
  'overridden',
] as const;

/** Why a probe failed. The reason is in Tailwatch's own words, since a server's text can quote a secret. */
export interface ProbeFailure {
  kind: (typeof PROBE_FAILURES)[number];
  reason: string;
}

export type DatedFailure = ProbeFailure & { at: number };

/** A row for each server that has a probe, wherever that was set, with its newest result. */
export const probes = pgTable('probes', {
  serverId: integer('server_id').primaryKey(),
  /** When the newest probe began, and how long it took. */
  lastAt: instant('last_at'),
  lastMs: doublePrecision('last_ms'),
  /** With no newer result by this time, Tailwatch has not been probing. */
  freshUntil: instant('fresh_until'),
  /** How many have failed in a row, and when the first of those began. */
  failures: integer('failures').notNull().default(0),
  failingSince: instant('failing_since'),
  lastFailure: jsonb('last_failure').$type<DatedFailure>(),
});
export type ProbeRow = typeof probes.$inferSelect;

/** The probes that began in one minute, hour or day. */
export const probeRollups = pgTable(
  'probe_rollups',
  {
    bucket: instant('bucket').notNull(),
    /** The latencies are those of the probes that passed. */
    latencySumMs: doublePrecision('latency_sum_ms').notNull(),
    latencyMaxMs: doublePrecision('latency_max_ms').notNull(),
    serverId: integer('server_id').notNull(),
    widthMs: integer('width_ms').notNull(),
    passed: integer('passed').notNull(),
    failed: integer('failed').notNull(),
    /** Why the last one failed. */
    reason: text('reason'),
  },
  (table) => [
    primaryKey({ columns: [table.serverId, table.widthMs, table.bucket] }),
    index('probe_rollups_by_age').on(table.widthMs, table.bucket),
  ],
);

/** Says which process does a job that only one may do. Leases are in no backup. */
export const leases = pgTable('leases', {
  name: text('name').primaryKey(),
  holder: hex128('holder').notNull(),
  expiresAt: instant('expires_at').notNull(),
});
