/** Servers, their series and names, and what Tailwatch keeps about itself. */
import {
  bigint,
  boolean,
  doublePrecision,
  integer,
  pgEnum,
  pgTable,
  primaryKey,
  text,
  unique,
} from 'drizzle-orm/pg-core';
import { instant } from './columns';

export const seriesKind = pgEnum('series_kind', ['tool', 'method', 'job']);

export const servers = pgTable(
  'servers',
  {
    id: integer('id').primaryKey().generatedAlwaysAsIdentity(),
    environment: text('environment').notNull(),
    name: text('name').notNull(),
    version: text('version'),
    lastSeenAt: instant('last_seen_at'),
    /** The server has sent heartbeats or jobs of its own, so it is listed even with no calls. */
    reports: boolean('reports').notNull().default(false),
    /** The server counts as retired until it is seen after this. */
    retiredAt: instant('retired_at'),
    /** The end of any made-up history. */
    syntheticUntil: instant('synthetic_until'),
    /** The end of its newest tool call or request for content, leaving out made-up and back-filled ones. */
    lastCallAt: instant('last_call_at'),
    /** How far its clock was behind when the time of one of its spans was last corrected, and when that was. */
    clockBehindMs: doublePrecision('clock_behind_ms'),
    clockBehindAt: instant('clock_behind_at'),
  },
  (table) => [unique().on(table.name, table.environment)],
);

/** A name whose spans count for another server. */
export const aliases = pgTable(
  'aliases',
  {
    id: integer('id').primaryKey().generatedAlwaysAsIdentity(),
    environment: text('environment').notNull(),
    name: text('name').notNull(),
    serverId: integer('server_id').notNull(),
  },
  (table) => [unique().on(table.name, table.environment)],
);

/** Changes to stored data that are too long for a migration, and are still to be made. They are in no backup. */
export const pendingUpgrades = pgTable('pending_upgrades', { name: text('name').primaryKey() });

/** Servers that have been merged into others, and whose history is still being moved. */
export const pendingMerges = pgTable('pending_merges', {
  fromId: integer('from_id').primaryKey(),
  toId: integer('to_id').notNull(),
});

/** Settings that all replicas share, and that outlast a start without them. */
export const storedSettings = pgTable('stored_settings', {
  /** `upgraded_at` is when a database that already had calls began to note its errors and count its clients. */
  name: text('name').$type<'retention_days' | 'upgraded_at'>().primaryKey(),
  value: doublePrecision('value').notNull(),
});

/** Each change of what a name means adds a row, which tells processes to drop their cached ids. */
export const catalogChanges = pgTable('catalog_changes', { at: instant('at').notNull() });

/** A tool, another method or a kind of job of one server: anything that has figures of its own. */
export const series = pgTable(
  'series',
  {
    id: integer('id').primaryKey().generatedAlwaysAsIdentity(),
    serverId: integer('server_id').notNull(),
    kind: seriesKind('kind').notNull(),
    name: text('name').notNull(),
    /** These settings come from the newest call, which ended at `declaredAt`. */
    wait: boolean('wait').notNull().default(false),
    limitMs: doublePrecision('limit_ms'),
    budgetMs: doublePrecision('budget_ms'),
    /** The limit follows the advice. */
    auto: boolean('auto').notNull().default(false),
    declaredAt: instant('declared_at'),
    /** A job's settings, as its newest span declared them. */
    holdMs: doublePrecision('hold_ms'),
    pollIntervalMs: doublePrecision('poll_interval_ms'),
    waitTool: text('wait_tool'),
  },
  (table) => [unique().on(table.serverId, table.kind, table.name)],
);

/** What became of the spans that each service sent in each hour. */
export const sources = pgTable(
  'sources',
  {
    hour: instant('hour').notNull(),
    service: text('service').notNull(),
    environment: text('environment').notNull(),
    dialect: text('dialect'),
    accepted: bigint('accepted', { mode: 'number' }).notNull(),
    ignored: bigint('ignored', { mode: 'number' }).notNull(),
    rejected: bigint('rejected', { mode: 'number' }).notNull(),
    lastIgnored: text('last_ignored'),
    lastRejection: text('last_rejection'),
    lastAt: instant('last_at').notNull(),
    leastDelayMs: doublePrecision('least_delay_ms'),
  },
  (table) => [primaryKey({ columns: [table.hour, table.service, table.environment] })],
);
