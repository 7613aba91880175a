/**
 * Counts since the beginning, for Prometheus. A late span can move a call from one outcome to another, and a counter that
 * fell would read as a restart. So each keeps its peak, and stands still until its true count has caught up.
 */
import { sql } from 'drizzle-orm';
import { ALL_TOOLS, isLatency } from '../../model/tally';
import { BLIND_TO, FAILURE_KINDS, type FailureKind } from '../../model/visibility';
import type { CallChange } from '../calls/store-spans';
import { MERGE, upsertRows } from '../db/bulk';
import type { Db } from '../db/database';
import { totals } from '../db/rollup-schema';

export const BUCKETS_S = [0.01, 0.05, 0.1, 0.25, 0.5, 1, 2, 5, 10, 30, 60, 120, 300, Infinity];
/** Most bounds lie just above a round number, since that is where a deadline's timeouts pile up. No step is over 18%. */
const DECADE = [103, 121, 138, 157, 180, 205, 235, 268, 307, 355, 410, 460, 520, 610, 700, 805, 910];
/** From a millisecond to ten minutes. The totals are stored under these bounds, so none may change. */
export const TOOL_BUCKETS_S = [-5, -4, -3, -2, -1, 0]
  .flatMap((exponent) => DECADE.map((digits) => Number(`${digits}e${exponent}`)))
  .filter((edge) => edge <= 610)
  .concat(Infinity);
/** A tool's sum is a whole number, so that it returns to exactly 0 when its calls move to another server. */
export const MICROSECONDS = 'microseconds';
export const SECONDS = 'seconds';
export const bucketKey = (seconds: number): string => `to ${seconds}`;
export const blindKey = (kind: FailureKind): string => `blind to ${kind}`;
const BUCKET_KEYS = BUCKETS_S.map(bucketKey);
const TOOL_BUCKET_KEYS = TOOL_BUCKETS_S.map(bucketKey);

export const isToolLatency = sql`(${totals.seriesId} <> ${ALL_TOOLS} and (${totals.key} like 'to %' or ${totals.key} = ${MICROSECONDS}))`;

/** The caller must hold the servers' locks. */
export async function addToTotals(tx: Db, changes: readonly CallChange[]): Promise<void> {
  const sums = new Map<number, Map<string, typeof totals.$inferSelect>>();
  const add = (serverId: number, seriesId: number, key: string, amount: number): void => {
    // A series has one server.
    const id = seriesId === ALL_TOOLS ? -serverId : seriesId;
    const own = sums.get(id) ?? sums.set(id, new Map()).get(id)!;
    const row = own.get(key) ?? own.set(key, { serverId, seriesId, key, value: 0, peak: 0 }).get(key)!;
    row.value += amount;
    row.peak = Math.max(0, row.value);
  };
  for (const { call, sign } of changes) {
    const { serverId, seriesId, outcome } = call;
    if (!call.toolCall) continue;
    add(serverId, seriesId, outcome, sign);
    if (call.blindSpots) {
      for (const kind of FAILURE_KINDS)
        if (call.blindSpots & BLIND_TO[kind]) add(serverId, seriesId, blindKey(kind), sign);
    }
    if (!isLatency(outcome)) continue;
    const seconds = call.durationMs / 1_000;
    add(serverId, seriesId, TOOL_BUCKET_KEYS[TOOL_BUCKETS_S.findIndex((edge) => seconds <= edge)]!, sign);
    add(serverId, seriesId, MICROSECONDS, sign * Math.round(call.durationMs * 1_000));
    if (call.wait) continue;
    add(serverId, ALL_TOOLS, BUCKET_KEYS[BUCKETS_S.findIndex((edge) => seconds <= edge)]!, sign);
    add(serverId, ALL_TOOLS, SECONDS, sign * seconds);
  }
  const rows = [...sums.values()].flatMap((own) => [...own.values()]);
  await upsertRows(tx, totals, rows, ['serverId', 'seriesId', 'key'], {
    value: MERGE.sum,
    peak: (old) => `greatest(${old}, totals.value + excluded.value)`,
  });
}
