import { doublePrecision, index, integer, jsonb, pgTable, primaryKey, text } from 'drizzle-orm/pg-core';
import type { TunedSetting } from '../../../protocol/conventions';
import { instant, spanId } from './columns';

/** When a caller left a call, how long it had waited, and whether it said that it timed out. */
export type Departure = [at: number, ms: number, said: boolean];

/** Who calls each tool, and how long they wait. */
export const callers = pgTable(
  'callers',
  {
    serverId: integer('server_id').notNull(),
    seriesId: integer('series_id').notNull(),
    /** Empty for callers that give no name. */
    client: text('client').notNull(),
    lastAt: instant('last_at').notNull(),
    /** The deadline that the caller's own span last declared. */
    configuredMs: doublePrecision('configured_ms'),
    /** The caller's longest recent wait for a result. */
    longestMs: doublePrecision('longest_ms').notNull(),
    longestAt: instant('longest_at').notNull(),
    /** Only the newest departures are kept. */
    departures: jsonb('departures').$type<Departure[]>().notNull(),
  },
  (table) => [primaryKey({ columns: [table.serverId, table.seriesId, table.client] })],
);
export type CallerRow = typeof callers.$inferSelect;

/** The names of the clients that have rollups of their own. The row of `(other)` says when a call was last folded. */
export const clientNames = pgTable(
  'client_names',
  {
    serverId: integer('server_id').notNull(),
    /** The `clientSeriesId` of the name. */
    seriesId: integer('series_id').notNull(),
    name: text('name').notNull(),
    /** A call of the last day on which it called. */
    lastAt: instant('last_at').notNull(),
    /** Its calls up to this time count under `(other)`, since the server had no place for it then. */
    foldedUntil: instant('folded_until'),
  },
  (table) => [primaryKey({ columns: [table.serverId, table.seriesId] })],
);
export type ClientName = typeof clientNames.$inferSelect;

/** When in each hour a version was seen. Deploys are read from these, so spans may arrive in any order. */
export const versionHours = pgTable(
  'version_hours',
  {
    serverId: integer('server_id').notNull(),
    hour: instant('hour').notNull(),
    version: text('version').notNull(),
    firstAt: instant('first_at').notNull(),
    lastAt: instant('last_at').notNull(),
  },
  (table) => [primaryKey({ columns: [table.serverId, table.hour, table.version] })],
);
export type VersionHour = typeof versionHours.$inferSelect;

/** A row records that a process applied advice. */
export const limitChanges = pgTable(
  'limit_changes',
  {
    serverId: integer('server_id').notNull(),
    spanId: spanId('span_id').notNull(),
    at: instant('at').notNull(),
    kind: text('kind').$type<'tool' | 'job'>().notNull(),
    name: text('name').notNull(),
    setting: text('setting').$type<TunedSetting>().notNull(),
    fromMs: doublePrecision('from_ms').notNull(),
    toMs: doublePrecision('to_ms').notNull(),
    /** Set if the limit is a client guard's. */
    caller: text('caller'),
  },
  (table) => [
    primaryKey({ columns: [table.serverId, table.spanId] }),
    index('limit_changes_by_time').on(table.serverId, table.at),
  ],
);
export type LimitChangeRow = typeof limitChanges.$inferSelect;

/** What can keep a tool's deadline: the server's own shim, something in front of it, or a caller's client guard. */
export const GUARDS = ['shim', 'wrapper', 'proxy', 'client'] as const;
export type Guard = (typeof GUARDS)[number];

/** Each limit that a tool or job has declared lately. */
export const declaredLimits = pgTable(
  'declared_limits',
  {
    serverId: integer('server_id').notNull(),
    seriesId: integer('series_id').notNull(),
    guard: text('guard').$type<Guard>().notNull(),
    /** The limit's bin in a histogram, so that a caller who varies it cannot add rows without end. It is -1 for none. */
    bin: integer('bin').notNull(),
    limitMs: doublePrecision('limit_ms'),
    /** The bounds of an auto limit. */
    minMs: doublePrecision('min_ms'),
    maxMs: doublePrecision('max_ms'),
    /** The process that last declared it. */
    instance: text('instance'),
    firstAt: instant('first_at').notNull(),
    lastAt: instant('last_at').notNull(),
  },
  (table) => [primaryKey({ columns: [table.serverId, table.seriesId, table.guard, table.bin] })],
);
export type DeclaredLimit = typeof declaredLimits.$inferSelect;
