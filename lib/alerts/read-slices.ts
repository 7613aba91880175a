import type { Db } from '../db/database';
import { groupBy } from '../group-by';
import { TICKS } from '../rollups/grains';
import { readTallies, type TallyRow } from '../rollups/read';
import { ALL_TOOLS } from '../rollups/tally';
import { floorTo, MINUTE, type Range, TICK_MS } from '../time';
import { FRESH_MS, LONGEST_WINDOW_MS, type Slice, sliceOf } from './detect/evidence';
import { type Cut, discountsOf, readCuts } from './discounts';

export const seriesKey = (serverId: number, seriesId: number): string => `${serverId} ${seriesId}`;

export type Stepped = TallyRow & { width: number };

/** Takes the discounts off, and sorts rollups into each series' slices, newest first. */
export function toSlices(rows: readonly Stepped[], discounts: readonly Cut[]): Map<string, Slice[]> {
  const widths = new Set(rows.map((row) => row.width));
  const cells = new Map(
    rows.map((row) => [`${seriesKey(row.serverId, row.seriesId)} ${row.at} ${row.width}`, row.tally]),
  );
  for (const { serverId, seriesId, isJob, lost, at, count } of discounts) {
    for (const id of isJob ? [seriesId] : [seriesId, ALL_TOOLS]) {
      for (const width of widths) {
        const tally = cells.get(`${seriesKey(serverId, id)} ${floorTo(at, width)} ${width}`);
        const outcome = lost ? 'lost' : 'disconnected';
        // A later span may have given the call another outcome.
        if (tally) tally[outcome] = Math.max(0, tally[outcome] - count);
      }
    }
  }
  const bySeries = groupBy(
    rows.toSorted((a, b) => b.at - a.at),
    (row) => seriesKey(row.serverId, row.seriesId),
  );
  return new Map(
    Array.from(bySeries, ([key, own]) => [key, own.map(({ at, width, tally }) => sliceOf(at, width, tally))]),
  );
}

export const windowStart = (now: number): number => floorTo(now - LONGEST_WINDOW_MS, MINUTE);

/** The last half hour: by tick for two or three minutes, and by minute before that. */
export async function readRecentSlices(
  db: Db,
  serverIds: number[],
  seriesIds: number[],
  now: number,
): Promise<Map<string, Slice[]>> {
  const from = windowStart(now);
  const ticksFrom = floorTo(now - FRESH_MS, MINUTE);
  const ticks = await readTallies(db, {
    serverIds,
    seriesIds,
    range: { from: ticksFrom, to: now + TICK_MS },
    step: TICK_MS,
    grain: TICKS,
  });
  const minutes = await readTallies(db, {
    serverIds,
    seriesIds,
    range: { from, to: ticksFrom },
    step: MINUTE,
  });
  // Read last, so that no cut is counted without its discount.
  const discounts = discountsOf(await readCuts(db, serverIds, from));
  return toSlices(
    [
      ...ticks.map((row) => ({ ...row, width: TICK_MS })),
      ...minutes.map((row) => ({ ...row, width: MINUTE })),
    ],
    discounts,
  );
}

export async function readMinutes(
  db: Db,
  serverId: number,
  seriesId: number,
  range: Range,
): Promise<Slice[]> {
  const rows = await readTallies(db, { serverIds: [serverId], seriesIds: [seriesId], range, step: MINUTE });
  const wasCut = rows.some(({ tally }) => tally.disconnected + tally.lost > 0);
  const discounts = wasCut ? discountsOf(await readCuts(db, [serverId], range.from)) : [];
  return (
    toSlices(
      rows.map((row) => ({ ...row, width: MINUTE })),
      discounts,
    ).get(seriesKey(serverId, seriesId)) ?? []
  );
}
