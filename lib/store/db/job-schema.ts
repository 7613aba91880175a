import { sql } from 'drizzle-orm';
import { boolean, doublePrecision, index, integer, pgTable, primaryKey, text } from 'drizzle-orm/pg-core';
import type { JobEvent, JobState, TaskObserver } from '../../../protocol/conventions';
import { hex128, instant, spanId } from './columns';
import { outcome } from './span-schema';

/** One row for each span about a job: its timeline. The key makes a resent span count once. */
export const jobEvents = pgTable(
  'job_events',
  {
    serverId: integer('server_id').notNull(),
    jobId: hex128('job_id').notNull(),
    spanId: spanId('span_id').notNull(),
    traceId: hex128('trace_id'),
    at: instant('at').notNull(),
    event: text('event').$type<JobEvent | 'lost'>().notNull(),
    state: text('state').$type<JobState>(),
    instance: text('instance'),
    observer: text('observer').$type<TaskObserver>(),
    /** These four describe the tool call, if the span is one. */
    tool: text('tool'),
    client: text('client'),
    callOutcome: outcome('call_outcome'),
    callMs: doublePrecision('call_ms'),
    progress: doublePrecision('progress'),
    total: doublePrecision('total'),
    message: text('message'),
  },
  (table) => [primaryKey({ columns: [table.serverId, table.jobId, table.spanId] })],
);
export type JobEventRow = typeof jobEvents.$inferSelect;

/** What a job's spans add up to, in whatever order they came. */
export const jobs = pgTable(
  'jobs',
  {
    serverId: integer('server_id').notNull(),
    /** A one-way hash of the handle. */
    id: hex128('id').notNull(),
    seriesId: integer('series_id').notNull(),
    declared: boolean('declared').notNull(),
    /** The closest of those who saw it, if it is a native task that `registerJob` does not report. */
    observer: text('observer').$type<TaskObserver>(),
    /** Without `startSeen`, this is only when the job was first heard of. */
    createdAt: instant('created_at').notNull(),
    startSeen: boolean('start_seen').notNull(),
    client: text('client'),
    limitMs: doublePrecision('limit_ms'),
    queuedMs: doublePrecision('queued_ms'),
    cancelRequestedAt: instant('cancel_requested_at'),

    endedAt: instant('ended_at'),
    outcome: outcome('outcome'),
    error: text('error'),
    /** The duration as the shim measured it. A declared job has none. */
    durationMs: doublePrecision('duration_ms'),
    endUnseen: boolean('end_unseen').notNull(),
    /** When its work returned, which can be after its end. */
    stoppedAt: instant('stopped_at'),

    polls: integer('polls').notNull(),
    polledAt: instant('polled_at'),
    /** When a reply last showed it unfinished. */
    pendingAt: instant('pending_at'),
    /** When a declared job's reply last had no state where its declaration looks. */
    statelessAt: instant('stateless_at'),
    fetchedAt: instant('fetched_at'),
    /** When a task was last seen waiting for its caller's input, and how long it had waited in all by then. */
    waitingAt: instant('waiting_at'),
    waitedMs: doublePrecision('waited_ms'),

    /** The process that last reported running the job, or that answered for a declared one, and when. */
    instance: text('instance'),
    ownedAt: instant('owned_at'),
    lostAt: instant('lost_at'),

    progress: doublePrecision('progress'),
    total: doublePrecision('total'),
    message: text('message'),
    progressAt: instant('progress_at'),
    longestGapMs: doublePrecision('longest_gap_ms'),
    /** When a span about it last arrived. */
    storedAt: instant('stored_at').notNull(),
  },
  (table) => [
    primaryKey({ columns: [table.serverId, table.id] }),
    index('jobs_open')
      .on(table.serverId)
      .where(sql`outcome is null`),
    index('jobs_by_end').on(table.endedAt),
    // Jobs in trouble are few among the successes, and are found without reading those.
    index('jobs_not_ready')
      .on(table.endedAt)
      .where(sql`outcome <> 'ok'`),
    index('jobs_unfetched')
      .on(table.endedAt)
      .where(sql`outcome = 'ok' and fetched_at is null`),
    index('jobs_by_kind').on(table.seriesId, table.endedAt),
  ],
);
export type JobRow = typeof jobs.$inferSelect;
