import { type SQL, sql } from 'drizzle-orm';
import {
  bigint,
  boolean,
  doublePrecision,
  index,
  integer,
  jsonb,
  pgEnum,
  pgTable,
  primaryKey,
  real,
  smallint,
  text,
  unique,
} from 'drizzle-orm/pg-core';
import { z } from 'zod';
import { type CircuitState, type Outcome, OUTCOMES, PHASES } from '../../../protocol/conventions';
import type { Bounds, OverrideSettings } from '../../../protocol/overrides';
import { each } from '../../model/shapes';
import { bytes, hex128, instant, spanId, utcDay } from './columns';

export const outcome = pgEnum('outcome', OUTCOMES);
/** A `duplicate` row says that the server span with its id counts for nothing, since the shim reports that request. */
export const spanRole = pgEnum('span_role', ['server', 'client', 'follow_up', 'lost', 'duplicate']);
/** A proxy's child, and an inner span's parent, describe the same call as it does. */
export const spanLayer = pgEnum('span_layer', ['plain', 'shim', 'proxy', 'inner']);
export const seriesKind = pgEnum('series_kind', ['tool', 'method', 'job']);
export const instancePhase = pgEnum('instance_phase', [...PHASES, 'silent']);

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

export const spanDetailsSchema = z
  .strictObject({
    ...each(z.string(), 'requestId', 'protocolVersion', 'clientVersion', 'errorType'),
    upstreamStatus: z.number(),
    overridden: z.boolean().describe('An override refused the call, or set its limit.'),
    trial: z
      .boolean()
      .describe('An auto limit gave the call longer than usual, to learn whether timeouts hang.'),
    ...each(z.number(), 'callerWaitMs', 'frozenMs'),
    progressCount: z.number().describe('How many reports of progress there were.'),
    ...each(z.number(), 'progress', 'total'),
    message: z.string().describe('Of the last report of progress, as are `progress` and `total`.'),
  })
  .partial();
export type SpanDetails = z.infer<typeof spanDetailsSchema>;
export type Pauses = Pick<SpanDetails, 'callerWaitMs' | 'frozenMs'>;

/** Sorts durations into classes of which each is about 40% longer than the last. */
export const durationClassOf = (ms: SQL): SQL => sql`((ln(${ms} + 1) * 3)::smallint)`;

// Drizzle cannot declare partitions: the migration adds PARTITION BY to `spans` and the rollups that are kept long.
// The widest columns come first, so that none is padded.
export const spans = pgTable(
  'spans',
  {
    traceId: hex128('trace_id').notNull(),
    /** A follow-up, like a lost call, is stored under the id of the span that it is about. */
    spanId: spanId('span_id').notNull(),
    parentId: spanId('parent_id'),
    endedAt: instant('ended_at').notNull(),
    durationMs: doublePrecision('duration_ms').notNull(),
    traitsId: spanId('traits_id').notNull(),
    /** One row of each call holds the call's result. The first two are null where they equal the row's own values. */
    callAt: instant('call_at'),
    callMs: doublePrecision('call_ms'),
    callOutcome: outcome('call_outcome'),
    /** The partition key: see `storageDay`. */
    day: utcDay('day').notNull(),
    limitMs: real('limit_ms'),
    firstProgressMs: real('first_progress_ms'),
    serverId: integer('server_id'),
    seriesId: integer('series_id'),
    role: spanRole('role').notNull(),
    outcome: outcome('outcome').notNull(),
    layer: spanLayer('layer').notNull(),
    /** The span's producer cannot see timeouts. */
    blind: boolean('blind').notNull(),
    /** False on a caller's span that names no server. */
    named: boolean('named').notNull(),
    toolCall: boolean('tool_call').notNull(),
    wait: boolean('wait').notNull(),
    unexplained: boolean('unexplained').notNull(),
    /** The caller left at a deadline that had been learned by the time the span arrived. */
    atDeadline: boolean('at_deadline').notNull(),
    error: text('error'),
    /** Details are kept only for a call that failed, paused or sent progress, since they would double the size of other rows. */
    details: jsonb('details').$type<SpanDetails>(),
    /** The `BlindSpots` of the span's producer, apart from timeouts. Null stands for none. */
    blindErrors: smallint('blind_errors'),
    /** The `BlindSpots` of the call, on the row that holds its result. It is null where they equal the row's own. */
    callBlindSpots: smallint('call_blind_spots'),
  },
  (table) => [
    primaryKey({ columns: [table.traceId, table.spanId, table.role, table.day] }),
    index('spans_by_parent')
      .on(table.parentId)
      .where(sql`parent_id is not null`),
    index('calls_by_time')
      .on(table.serverId, sql`coalesce(call_at, ended_at)`)
      .where(sql`call_outcome is not null`),
    index('calls_not_ok')
      .on(table.serverId, sql`coalesce(call_at, ended_at)`)
      .where(sql`call_outcome <> 'ok'`),
    // These two have few distinct keys, so Postgres stores them in a few bytes a row.
    index('spans_by_traits').on(table.traitsId),
    index('spans_by_series').on(table.seriesId, durationClassOf(sql`coalesce(call_ms, duration_ms)`)),
    index('spans_cut_off')
      .on(table.serverId, table.endedAt)
      .where(sql`outcome in ('disconnected', 'lost')`),
  ],
);
export const SPAN_KEY = ['traceId', 'spanId', 'role', 'day'] as const;
export const CALL_AT = sql`coalesce(${spans.callAt}, ${spans.endedAt})`;
export const CALL_MS = sql`coalesce(${spans.callMs}, ${spans.durationMs})`;

const placeColumns = () => ({ pod: text('pod'), namespace: text('namespace'), region: text('region') });

/** Holds texts that repeat all day, and would be a third of a span's row. They expire with that day's spans. */
export const spanTraits = pgTable(
  'span_traits',
  {
    /** A hash of the rest. */
    id: spanId('id').primaryKey(),
    day: utcDay('day').notNull(),
    version: text('version'),
    client: text('client'),
    transport: text('transport'),
    instance: text('instance'),
    ...placeColumns(),
    /** No call with these traits ends after this. Null if that is not known. */
    until: instant('until'),
  },
  (table) => [index('span_traits_by_day').on(table.day)],
);

export type StoredSpan = typeof spans.$inferSelect;
export type SpanRow = StoredSpan & Omit<typeof spanTraits.$inferSelect, 'id' | 'until'>;

function rollupTable<Name extends string>(name: Name) {
  return pgTable(
    name,
    {
      bucket: instant('bucket').notNull(),
      /** Negative for a client's calls to that server: see lib/store/rollups/clients.ts. */
      serverId: integer('server_id').notNull(),
      /** 0 stands for all of the server's tools. */
      seriesId: integer('series_id').notNull(),
      latencySumMs: doublePrecision('latency_sum_ms').notNull(),
      overrunMs: doublePrecision('overrun_ms').notNull(),
      ok: integer('ok').notNull(),
      error: integer('error').notNull(),
      caller_error: integer('caller_error').notNull(),
      timeout: integer('timeout').notNull(),
      client_timeout: integer('client_timeout').notNull(),
      cancelled: integer('cancelled').notNull(),
      disconnected: integer('disconnected').notNull(),
      rejected: integer('rejected').notNull(),
      lost: integer('lost').notNull(),
      inferred: integer('inferred').notNull(),
      blind: integer('blind').notNull(),
      blindToolErrors: integer('blind_tool_errors').notNull().default(0),
      blindRpcErrors: integer('blind_rpc_errors').notNull().default(0),
      overruns: integer('overruns').notNull(),
      /** How many bytes have been appended to the histograms since they were last compacted. */
      slack: integer('slack').notNull().default(0),
      finished: bytes('finished').notNull(),
      timedOut: bytes('timed_out').notNull(),
      cutOff: bytes('cut_off').notNull(),
      ranOn: bytes('ran_on').notNull(),
      ranOnFrom: bytes('ran_on_from').notNull(),
      firstProgress: bytes('first_progress').notNull(),
    },
    (table) => [primaryKey({ columns: [table.serverId, table.seriesId, table.bucket] })],
  );
}
/** Ticks are five seconds wide and kept only for minutes, so they have no partitions. */
export const tickRollups = rollupTable<string>('tick_rollups');
export const minuteRollups = rollupTable<string>('minute_rollups');
export const hourRollups = rollupTable<string>('hour_rollups');
export const dayRollups = rollupTable<string>('day_rollups');
export type RollupTable = typeof minuteRollups;

/** Counts that last as long as their server: see lib/store/rollups/totals.ts. */
export const totals = pgTable(
  'totals',
  {
    serverId: integer('server_id').notNull(),
    seriesId: integer('series_id').notNull(),
    key: text('key').notNull(),
    value: doublePrecision('value').notNull(),
    peak: doublePrecision('peak').notNull(),
  },
  (table) => [primaryKey({ columns: [table.serverId, table.seriesId, table.key] })],
);

/** A call in a heartbeat. Ages count back from the heartbeat. */
export interface ReportedCall extends Pauses {
  traceId: string;
  spanId: string;
  parentId: string | null;
  tool: string;
  client: string | null;
  limitMs: number | null;
  wait: boolean;
  proxy: boolean;
  /** It includes the pauses, which `progressAgeMs` leaves out. */
  elapsedMs: number;
  waitingForCaller?: boolean;
  /** Set when the call was cut off and its handler works on. */
  outcome: Outcome | null;
  progress: number | null;
  total: number | null;
  message: string | null;
  progressAgeMs: number | null;
}

/** A job whose work is running, in a heartbeat. */
export interface ReportedJob extends Pick<ReportedCall, 'progress' | 'total' | 'message' | 'progressAgeMs'> {
  id: string;
  longestGapMs: number | null;
  /** Present while the checks at the job's provider fail. */
  failedChecks?: { count: number; error: string | null };
}

export interface ReportedCircuit {
  tool: string;
  state: CircuitState;
  cause: string | null;
  probeInMs: number | null;
}

/** A process's bounds, with `*` for the tools that have none of their own, and each override as far as it obeys it. */
export interface ReportedControl {
  bounds: (Bounds & { tool: string })[];
  overrides: (OverrideSettings & { id: string })[];
}

export const IS_UP: SQL = sql`phase not in ('stopped', 'crashed')`;
export const HAS_WORK: SQL = sql`(calls <> '[]' or jobs <> '[]')`;
export const IS_REFUSING: SQL = sql`(circuits @> '[{"state": "open"}]' or circuits @> '[{"state": "half_open"}]')`;

/** Each process's newest heartbeat. */
export const instances = pgTable(
  'instances',
  {
    serverId: integer('server_id').notNull(),
    instance: text('instance').notNull(),
    /** Set if the process is one of the server's callers, with a breaker for it. */
    caller: text('caller'),
    phase: instancePhase('phase').notNull(),
    sequence: bigint('sequence', { mode: 'number' }).notNull(),
    intervalMs: doublePrecision('interval_ms').notNull(),
    sentAt: instant('sent_at').notNull(),
    arrivedAt: instant('arrived_at').notNull(),
    version: text('version'),
    ...placeColumns(),
    transport: text('transport'),
    ephemeral: boolean('ephemeral').notNull(),
    callsReported: bigint('calls_reported', { mode: 'number' }).notNull(),
    /** The calls that it had reported by its first heartbeat, at `firstAt`, plus those that have arrived since. */
    callsReceived: bigint('calls_received', { mode: 'number' }).notNull(),
    firstAt: instant('first_at').notNull(),
    /** How many of its calls came from probes. The shim counts those too. */
    probeCalls: bigint('probe_calls', { mode: 'number' }),
    spansDropped: bigint('spans_dropped', { mode: 'number' }).notNull(),
    calls: jsonb('calls').$type<ReportedCall[]>().notNull(),
    /** How many more calls were running than a heartbeat can list. */
    callsUnlisted: integer('calls_unlisted').notNull().default(0),
    jobs: jsonb('jobs').$type<ReportedJob[]>().notNull(),
    circuits: jsonb('circuits').$type<ReportedCircuit[]>().notNull(),
    /** Null if the process obeys no overrides. */
    control: jsonb('control').$type<ReportedControl>(),
  },
  (table) => [
    primaryKey({ columns: [table.serverId, table.instance] }),
    index('instances_not_stopped').on(table.serverId).where(IS_UP),
    index('instances_at_work').on(table.serverId).where(HAS_WORK),
    index('instances_refusing').on(table.serverId).where(IS_REFUSING),
  ],
);
export type InstanceRow = typeof instances.$inferSelect;

export const circuitChanges = pgTable(
  'circuit_changes',
  {
    serverId: integer('server_id').notNull(),
    spanId: spanId('span_id').notNull(),
    at: instant('at').notNull(),
    instance: text('instance').notNull(),
    caller: text('caller'),
    tool: text('tool').notNull(),
    state: text('state').$type<CircuitState>().notNull(),
    cause: text('cause'),
  },
  (table) => [
    primaryKey({ columns: [table.serverId, table.spanId] }),
    index('circuit_changes_by_time').on(table.serverId, table.at),
  ],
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
