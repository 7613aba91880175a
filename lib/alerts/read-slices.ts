import type { Db } from '../db/database';
import { groupBy } from '../group-by';
import { MINUTES, TICKS } from '../rollups/grains';
import { readEach, type Rollup } from '../rollups/read-each';
import { ALL_TOOLS } from '../rollups/tally';
import { floorTo, MINUTE, type Range, TICK_MS } from '../time';
import { FRESH_MS, LONGEST_WINDOW_MS, type Slice, sliceOf } from './detect/evidence';
import { type Cut, discountsOf, readCuts } from './discounts';

export const seriesKey = (serverId: number, seriesId: number): string => `${serverId} ${seriesId}`;

// Postgres looks up each of a query's series under each of its servers, and the embedded one does nothing else meanwhile.
const SERVERS_A_QUERY = 10;

function discount(rows: readonly Rollup[], discounts: readonly Cut[]): void {
  const widths = new Set(rows.map((row) => row.width));
  const cells = new Map(
    rows.flatMap(({ serverId, seriesId, at, width, tally }) =>
      tally.lost + tally.disconnected > 0 ? [[`${seriesKey(serverId, seriesId)} ${at} ${width}`, tally]] : [],
    ),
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
}

/** Takes the discounts off, and sorts rollups into each series' slices, newest first. */
export function toSlices(rows: readonly Rollup[], discounts: readonly Cut[]): Map<string, Slice[]> {
  if (discounts.length > 0) discount(rows, discounts);
  // A series has one server.
  const bySeries = groupBy(rows, (row) => (row.seriesId === ALL_TOOLS ? -row.serverId : row.seriesId));
  return new Map(
    Array.from(bySeries.values(), (own) => [
      seriesKey(own[0]!.serverId, own[0]!.seriesId),
      own.toSorted((a, b) => b.at - a.at).map(({ at, width, tally }) => sliceOf(at, width, tally)),
    ]),
  );
}

/** The discounts are read after the rollups, so that no cut is counted without its own. */
async function withDiscounts(
  db: Db,
  rows: readonly Rollup[],
  serverIds: number[],
  from: number,
): Promise<Map<string, Slice[]>> {
  const wasCut = rows.some(({ tally }) => tally.disconnected + tally.lost > 0);
  return toSlices(rows, wasCut ? discountsOf(await readCuts(db, serverIds, from)) : []);
}

export const windowStart = (now: number): number => floorTo(now - LONGEST_WINDOW_MS, MINUTE);

/** The last half hour: by tick for two or three minutes, and by minute before that. */
export async function readRecentSlices(
  db: Db,
  servers: readonly { serverId: number; seriesIds: number[] }[],
  now: number,
): Promise<Map<string, Slice[]>> {
  const from = windowStart(now);
  const ticksFrom = floorTo(now - FRESH_MS, MINUTE);
  const slices = new Map<string, Slice[]>();
  for (let at = 0; at < servers.length; at += SERVERS_A_QUERY) {
    const some = servers.slice(at, at + SERVERS_A_QUERY);
    const serverIds = some.map(({ serverId }) => serverId);
    const ids = { serverIds, seriesIds: [ALL_TOOLS, ...some.flatMap(({ seriesIds }) => seriesIds)] };
    const ticks = await readEach(db, TICKS, { ...ids, range: { from: ticksFrom, to: now + TICK_MS } });
    const minutes = await readEach(db, MINUTES, { ...ids, range: { from, to: ticksFrom } });
    for (const [key, own] of await withDiscounts(db, ticks.concat(minutes), serverIds, from))
      slices.set(key, own);
  }
  return slices;
}

export async function readMinutes(
  db: Db,
  serverId: number,
  seriesId: number,
  range: Range,
): Promise<Slice[]> {
  const rows = await readEach(db, MINUTES, { serverIds: [serverId], seriesIds: [seriesId], range });
  return (await withDiscounts(db, rows, [serverId], range.from)).get(seriesKey(serverId, seriesId)) ?? [];
}
