import { groupBy } from '../model/group-by';
import { ALL_TOOLS } from '../model/tally';
import { floorTo, MINUTE, type Range } from '../model/time';
import type { Db } from '../store/db/database';
import { MINUTES } from '../store/rollups/grains';
import { readEach, type Rollup } from '../store/rollups/read-each';
import { LONGEST_WINDOW_MS, type Slice, sliceOf } from './detect/evidence';
import { type Cut, discountsOf, readCuts } from './discounts';

/** By `seriesKey`, newest first. */
export type Slices = Map<string, readonly Slice[]>;

export const seriesKey = (serverId: number, seriesId: number): string => `${serverId} ${seriesId}`;

export const windowStart = (now: number): number => floorTo(now - LONGEST_WINDOW_MS, MINUTE);

export function toSlices(rows: readonly Rollup[]): Slices {
  // A series has one server.
  const bySeries = groupBy(rows, (row) => (row.seriesId === ALL_TOOLS ? -row.serverId : row.seriesId));
  return new Map(
    Array.from(bySeries.values(), (own) => [
      seriesKey(own[0]!.serverId, own[0]!.seriesId),
      own.toSorted((a, b) => b.at - a.at).map(({ at, width, tally }) => sliceOf(at, width, tally)),
    ]),
  );
}

function less(slice: Slice, cuts: readonly Cut[]): Slice {
  const left = { ...slice };
  for (const { lost, count } of cuts) {
    const outcome = lost ? 'lost' : 'disconnected';
    // A later span may have given the call another outcome.
    const taken = Math.min(left[outcome], count);
    for (const key of [outcome, 'bad', 'calls'] as const) left[key] -= taken;
  }
  return left;
}

const wasCut = (slice: Slice): boolean => slice.disconnected + slice.lost > 0;

/** Call it after reading the slices, so that no cut is counted without its discount. It changes none of them. */
export async function discounted(db: Db, slices: Slices, serverIds: number[], from: number): Promise<Slices> {
  if (![...slices.values()].some((own) => own.some(wasCut))) return slices;
  const discounts = groupBy(
    discountsOf(await readCuts(db, serverIds, from)).flatMap((cut) =>
      cut.isJob ? cut : [cut, { ...cut, seriesId: ALL_TOOLS }],
    ),
    ({ serverId, seriesId }) => seriesKey(serverId, seriesId),
  );
  return new Map(
    Array.from(slices, ([key, own]) => {
      // Both run from the newest, so one pass pairs them.
      const cuts = (discounts.get(key) ?? []).toSorted((a, b) => b.at - a.at);
      let next = 0;
      const lessened = own.map((slice) => {
        const inside: Cut[] = [];
        for (; (cuts[next]?.at ?? -Infinity) >= slice.from; next++)
          if (cuts[next]!.at < slice.to) inside.push(cuts[next]!);
        return inside.length > 0 ? less(slice, inside) : slice;
      });
      return [key, lessened];
    }),
  );
}

export async function readMinutes(
  db: Db,
  serverId: number,
  seriesId: number,
  range: Range,
): Promise<readonly Slice[]> {
  const rows = await readEach(db, MINUTES, { serverIds: [serverId], seriesIds: [seriesId], range });
  return (
    (await discounted(db, toSlices(rows), [serverId], range.from)).get(seriesKey(serverId, seriesId)) ?? []
  );
}
