/** Stores what probes found: each server's newest result, and counts by the minute, hour and day. */
import { and, eq, or, sql } from 'drizzle-orm';
import { keysWith } from '../../model/collections';
import { floorTo, type Range } from '../../model/time';
import { isAmong, MERGE, upsertRows } from '../db/bulk';
import { within } from '../db/conditions';
import type { Db } from '../db/database';
import { lock } from '../db/locks';
import { type ProbeFailure, probeRollups, type ProbeRow, probes } from '../db/probe-schema';
import { cover, GRAINS } from '../rollups/grains';

export interface ProbeResult {
  serverId: number;
  /** When the probe began. */
  at: number;
  ms: number;
  failure?: ProbeFailure;
  /** When the next result is due at the latest. */
  freshUntil: number;
}

export type ProbeRollup = typeof probeRollups.$inferSelect;

const isOverridden = (failure: ProbeFailure | null): boolean => failure?.kind === 'overridden';

/** A gap ends a run of failures, since nobody knows how the server was meanwhile. So does a circuit that is open by hand. */
function afterResult(row: ProbeRow, { at, ms, failure, freshUntil }: ProbeResult): ProbeRow {
  const next = { ...row, lastAt: at, lastMs: ms, freshUntil };
  if (!failure) return { ...next, failures: 0, failingSince: null };
  const goesOn =
    row.failures > 0 &&
    at <= (row.freshUntil ?? 0) &&
    isOverridden(failure) === isOverridden(row.lastFailure);
  return {
    ...next,
    failures: goesOn ? row.failures + 1 : 1,
    failingSince: goesOn ? row.failingSince : at,
    lastFailure: { ...failure, at },
  };
}

/** `later` comes after `earlier`, whose key the sum keeps. */
export const addRollups = (earlier: ProbeRollup, later: ProbeRollup): ProbeRollup => ({
  ...earlier,
  passed: earlier.passed + later.passed,
  failed: earlier.failed + later.failed,
  latencySumMs: earlier.latencySumMs + later.latencySumMs,
  latencyMaxMs: Math.max(earlier.latencyMaxMs, later.latencyMaxMs),
  reason: later.reason ?? earlier.reason,
});

const rollupsOf = ({ serverId, at, ms, failure }: ProbeResult): ProbeRollup[] =>
  GRAINS.map(({ width }) => ({
    serverId,
    widthMs: width,
    bucket: floorTo(at, width),
    passed: failure ? 0 : 1,
    failed: failure ? 1 : 0,
    ...keysWith(failure ? 0 : ms, 'latencySumMs', 'latencyMaxMs'),
    reason: failure?.reason ?? null,
  }));

async function addToRollups(tx: Db, rollups: readonly ProbeRollup[]): Promise<void> {
  const sums = new Map<string, ProbeRollup>();
  for (const one of rollups) {
    const key = `${one.serverId} ${one.widthMs} ${one.bucket}`;
    const sum = sums.get(key);
    sums.set(key, sum ? addRollups(sum, one) : one);
  }
  await upsertRows(tx, probeRollups, [...sums.values()], ['serverId', 'widthMs', 'bucket'], {
    ...keysWith(MERGE.sum, 'passed', 'failed', 'latencySumMs'),
    latencyMaxMs: MERGE.greatest,
    reason: MERGE.unlessNull,
  });
}

export async function readProbeRows(db: Db, serverIds: readonly number[]): Promise<Map<number, ProbeRow>> {
  const rows = await db.select().from(probes).where(isAmong(probes.serverId, serverIds));
  return new Map(rows.map((row) => [row.serverId, row]));
}

/** Takes results in order of time. One that is stored already, or whose probe has been removed, is dropped. */
export async function storeResults(db: Db, results: readonly ProbeResult[]): Promise<void> {
  if (results.length === 0) return;
  await db.transaction(async (tx) => {
    await lock(tx, 'probes');
    const rows = await readProbeRows(
      tx,
      results.map(({ serverId }) => serverId),
    );
    const fresh = results.filter((result) => {
      const row = rows.get(result.serverId);
      return row && row.lastAt !== result.at && rows.set(row.serverId, afterResult(row, result));
    });
    await upsertRows(tx, probes, [...rows.values()], ['serverId']);
    await addToRollups(tx, fresh.flatMap(rollupsOf));
  });
}

/** The fewest rollups that cover a widened range, none wider than `step`, oldest first. */
export function readProbeRollups(
  db: Db,
  serverId: number,
  range: Range,
  step: number,
): Promise<ProbeRollup[]> {
  const parts = cover(range, step).map((part) =>
    and(eq(probeRollups.widthMs, part.grain.width), within(probeRollups.bucket, part.range)),
  );
  return db
    .select()
    .from(probeRollups)
    .where(and(eq(probeRollups.serverId, serverId), or(sql`false`, ...parts)))
    .orderBy(probeRollups.bucket);
}

/** Adds one server's results to another's. The caller must hold the lock on probes. */
export async function moveResults(tx: Db, from: number, to: number): Promise<void> {
  const rollups = await tx.delete(probeRollups).where(eq(probeRollups.serverId, from)).returning();
  await addToRollups(
    tx,
    rollups.map((rollup) => ({ ...rollup, serverId: to })),
  );
  const [row] = await tx.delete(probes).where(eq(probes.serverId, from)).returning();
  if (row)
    await tx
      .insert(probes)
      .values({ ...row, serverId: to })
      .onConflictDoNothing();
}
