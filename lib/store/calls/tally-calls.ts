import { and, eq, sql, type SQL } from 'drizzle-orm';
import type { Outcome } from '../../../protocol/conventions';
import { getOrAdd } from '../../model/collections';
import { addCall, ALL_TOOLS, emptyTally, type Tally } from '../../model/tally';
import type { Db } from '../db/database';
import { CALL_MS, spans } from '../db/schema';
import { CALL_BLIND_SPOTS } from './blind-spots';

// Durations are grouped in steps of 0.1%, so that a group's mean stands for each of its calls.
const LOG_STEPS = 1_000;

/** Tallies any choice of one server's raw calls as rollups would, by series id. `ALL_TOOLS` holds the total. */
export async function tallyCalls(db: Db, serverId: number, where: SQL): Promise<Map<number, Tally>> {
  const groups = await db
    .select({
      seriesId: sql<number>`${spans.seriesId}`,
      outcome: sql<Outcome>`${spans.callOutcome}`,
      wait: spans.wait,
      blindSpots: CALL_BLIND_SPOTS,
      durationMs: sql<number>`avg(${CALL_MS})`,
      count: sql<number>`count(*)::int`,
    })
    .from(spans)
    .where(and(eq(spans.serverId, serverId), where))
    .groupBy(sql`1, 2, 3, 4, round(ln(greatest(${CALL_MS}, 0.001)) * ${sql.raw(String(LOG_STEPS))})`);
  const tallies = new Map([[ALL_TOOLS, emptyTally()]]);
  for (const { seriesId, count, wait, ...group } of groups) {
    const call = { ...group, inferred: false, overrunMs: 0 };
    addCall(getOrAdd(tallies, seriesId, emptyTally), call, count, true);
    addCall(tallies.get(ALL_TOOLS)!, call, count, !wait);
  }
  return tallies;
}
