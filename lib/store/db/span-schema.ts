import { type SQL, sql } from 'drizzle-orm';
import {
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
} from 'drizzle-orm/pg-core';
import { z } from 'zod';
import { OUTCOMES } from '../../../protocol/conventions';
import { each } from '../../model/shapes';
import { hex128, placeColumns, instant, spanId, utcDay } from './columns';

export const outcome = pgEnum('outcome', OUTCOMES);
/** A `duplicate` row says that the server span with its id counts for nothing, since the shim reports that request. */
export const spanRole = pgEnum('span_role', ['server', 'client', 'follow_up', 'lost', 'duplicate']);
/** A proxy's child, and an inner span's parent, describe the same call as it does. */
export const spanLayer = pgEnum('span_layer', ['plain', 'shim', 'proxy', 'inner']);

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
