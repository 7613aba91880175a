import { doublePrecision, integer, pgTable, primaryKey, text } from 'drizzle-orm/pg-core';
import { bytes, instant } from './columns';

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
