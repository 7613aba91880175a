import { sql } from 'drizzle-orm';
import type { Change } from '../calls/store-spans';
import { allOf, replaceAll, unnest } from '../db/bulk';
import type { Db } from '../db/database';
import { floorTo } from '../time';
import { type Grain, GRAINS, isKept, TICKS } from './grains';
import {
  addCall,
  addForAdvice,
  addTally,
  ALL_TOOLS,
  emptyTally,
  fromStored,
  type Tally,
  toStored,
} from './tally';

interface Cell {
  serverId: number;
  seriesId: number;
  bucket: number;
}

const keyOf = ({ serverId, seriesId, bucket }: Cell): string => `${serverId} ${seriesId} ${bucket}`;

function deltasFor(
  grain: Grain,
  changes: readonly Change[],
  now: number,
): Map<string, Cell & { tally: Tally }> {
  const deltas = new Map<string, Cell & { tally: Tally }>();
  const tallyOf = (cell: Cell): Tally => {
    const key = keyOf(cell);
    return (deltas.get(key) ?? deltas.set(key, { ...cell, tally: emptyTally() }).get(key)!).tally;
  };
  for (const { call, sign } of changes) {
    if (!isKept(grain, call.endedAt, now)) continue;
    const { serverId, seriesId } = call;
    const bucket = floorTo(call.endedAt, grain.width);
    const own = tallyOf({ serverId, seriesId, bucket });
    addCall(own, call, sign, !call.untimed);
    addForAdvice(own, call, sign);
    if (call.toolCall) addCall(tallyOf({ serverId, seriesId: ALL_TOOLS, bucket }), call, sign, !call.wait);
  }
  return deltas;
}

/** Reads, adds and writes back, so the caller must hold the servers' locks. */
export async function applyChanges(tx: Db, changes: readonly Change[], now: number): Promise<void> {
  for (const grain of [TICKS, ...GRAINS]) {
    const { table } = grain;
    const deltas = deltasFor(grain, changes, now);
    if (deltas.size === 0) continue;

    const key = { serverId: table.serverId, seriesId: table.seriesId, bucket: table.bucket };
    const cells = unnest<Cell>(key, [...deltas.values()]);
    const stored = await tx
      .select()
      .from(table)
      .where(sql`(${table.serverId}, ${table.seriesId}, ${table.bucket}) in (select * from ${cells})`);
    for (const row of stored) addTally(deltas.get(keyOf(row))!.tally, fromStored(row));

    const rows = Array.from(deltas.values(), ({ tally, ...cell }) => ({ ...cell, ...toStored(tally) }));
    await tx
      .insert(table)
      .select(allOf(table, rows))
      .onConflictDoUpdate({ target: Object.values(key), set: replaceAll(table) });
  }
}
