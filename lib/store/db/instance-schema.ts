/** What processes report in their heartbeats. */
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
  text,
} from 'drizzle-orm/pg-core';
import { type CircuitState, type Outcome, PHASES } from '../../../protocol/conventions';
import type { Bounds, OverrideSettings } from '../../../protocol/overrides';
import { instant, spanId, placeColumns } from './columns';
import type { Pauses } from './span-schema';

export const instancePhase = pgEnum('instance_phase', [...PHASES, 'silent']);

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

/** Those that are silent, stopping or dropping spans come first. Names are compared as bytes, which is several times faster. */
export const LISTED_ORDER = [sql`(phase = 'running' and spans_dropped = 0)`, sql`instance collate "C"`];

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
    index('instances_not_stopped')
      .on(table.serverId, ...LISTED_ORDER)
      .where(IS_UP),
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
