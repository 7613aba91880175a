import { sql } from 'drizzle-orm';
import { bigint, boolean, index, integer, jsonb, pgTable, text, uniqueIndex } from 'drizzle-orm/pg-core';
import { hex128, instant } from './columns';

// The JSON columns' types belong to lib/alerts, which reads them.

/** One incident on one server, however many rules it sets off. */
export const alerts = pgTable(
  'alerts',
  {
    id: hex128('id').primaryKey(),
    serverId: integer('server_id').notNull(),
    /** Shared by servers that failed together. */
    groupId: hex128('group_id'),
    /** The rule that opened the alert. */
    rule: text('rule').notNull(),
    severity: text('severity').notNull(),
    findings: jsonb('findings').notNull(),
    /** The version that is failing, if the calls show one. */
    version: text('version'),
    /** What stands out among the bad calls, in a sentence. */
    cause: text('cause'),
    /** Its server's owner and runbook, as they stood while it fired. */
    ownership: jsonb('ownership').notNull().default({}),
    since: instant('since').notNull(),
    firedAt: instant('fired_at').notNull(),
    acknowledgedAt: instant('acknowledged_at'),
    /** It stays when an acknowledgement is undone, for the weekly review. */
    firstAcknowledgedAt: instant('first_acknowledged_at'),
    /** Authors are null while sign-in is off. */
    acknowledgedBy: text('acknowledged_by'),
    resolvedBy: text('resolved_by'),
    /** When the healthy calls began that resolved it. */
    endedAt: instant('ended_at'),
    resolvedAt: instant('resolved_at'),
    byHand: boolean('by_hand').notNull(),
    notified: jsonb('told').notNull(),
    /** The alert is resolved, and no channel is owed that news. */
    settled: boolean('settled').notNull(),
    /** Set when the severity first changes. */
    firstSeverity: text('first_severity'),
    /** Set for as long as a silence covers the alert. */
    silencedAt: instant('silenced_at'),
    silenceEndedAt: instant('silence_ended_at'),
    /** Why the alert ended, if that was neither a recovery nor a person's resolve. */
    closedBecause: text('closed_because').$type<
      'rule_changed' | 'replaced' | 'server_removed' | 'no_calls'
    >(),
  },
  (table) => [
    uniqueIndex('alerts_one_firing')
      .on(table.serverId)
      .where(sql`resolved_at is null`),
    index('alerts_unsettled')
      .on(table.id)
      .where(sql`not settled`),
    index('alerts_by_server').on(table.serverId, table.firedAt),
  ],
);

/** A copy of what an incident's page shows, since the calls behind it expire. */
export const incidentRecords = pgTable('incident_records', {
  alertId: hex128('alert_id')
    .primaryKey()
    .references(() => alerts.id, { onDelete: 'cascade' }),
  story: jsonb('story').notNull(),
});

/** What people wrote about an incident. */
export const incidentNotes = pgTable(
  'incident_notes',
  {
    id: hex128('id').primaryKey(),
    alertId: hex128('alert_id')
      .notNull()
      .references(() => alerts.id, { onDelete: 'cascade' }),
    at: instant('at').notNull(),
    by: text('by'),
    text: text('text').notNull(),
  },
  (table) => [index('incident_notes_by_alert').on(table.alertId)],
);

export const silences = pgTable('silences', {
  id: hex128('id').primaryKey(),
  server: text('server').notNull(),
  environment: text('environment').notNull(),
  rule: text('rule'),
  reason: text('reason').notNull(),
  createdAt: instant('created_at').notNull(),
  expiresAt: instant('expires_at').notNull(),
  createdBy: text('created_by'),
  endedBy: text('ended_by'),
});

function settingsTable<Name extends string>(name: Name) {
  return pgTable(name, {
    id: hex128('id').primaryKey(),
    createdAt: instant('created_at').notNull(),
    value: jsonb('value').notNull(),
  });
}
/** What was set in the browser. What comes from a file or the environment is never stored. */
export const ruleSettings = settingsTable<string>('rule_settings');
export const channels = settingsTable<string>('channels');
export type SettingsTable = typeof channels;

/** The outbox, and afterwards the delivery log. */
export const deliveries = pgTable(
  'deliveries',
  {
    sequence: bigint('sequence', { mode: 'number' }).primaryKey().generatedAlwaysAsIdentity(),
    /** The id stays the same in every attempt. */
    id: hex128('id').notNull(),
    channelId: text('channel_id').notNull(),
    channelName: text('channel_name').notNull(),
    /** The alert, group or server. Deliveries with one key reach a channel in order. */
    key: hex128('key').notNull(),
    notice: jsonb('notice').notNull(),
    state: text('state', { enum: ['pending', 'delivered', 'failed', 'withdrawn'] }).notNull(),
    createdAt: instant('created_at').notNull(),
    attempts: integer('attempts').notNull(),
    nextAt: instant('next_at').notNull(),
    triedAt: instant('tried_at'),
    /** How the last attempt went, or why there will be no other. A receiver's words are scrubbed first. */
    result: text('result'),
  },
  (table) => [
    index('deliveries_pending')
      .on(table.channelId, table.key, table.sequence)
      .where(sql`state = 'pending'`),
  ],
);

/** How deliveries to one channel stand, for every replica to see. The channel may come from the configuration. */
export const channelStates = pgTable('channel_states', {
  channelId: text('channel_id').primaryKey(),
  /** Counts edits, so that the answer to an attempt with older settings is not held against the new ones. */
  revision: integer('revision').notNull(),
  pausedUntil: instant('paused_until').notNull(),
  /** The delivery that some process is sending, and when that process is taken for dead. */
  sendingId: hex128('sending_id'),
  leasedUntil: instant('leased_until'),
  deliveredAt: instant('delivered_at'),
  failingSince: instant('failing_since'),
  failure: text('failure'),
});
