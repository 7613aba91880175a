import { OUTCOMES } from '../../protocol/conventions';
import { groupBy } from '../model/group-by';
import { ALL_TOOLS } from '../model/tally';
import { floorTo, MINUTE, type Range } from '../model/time';
import type { Db } from '../store/db/database';
import { type Grain, MINUTES } from '../store/rollups/grains';
import { eachOf, readRollups, type RollupQuery } from '../store/rollups/read';
import { LONGEST_WINDOW_MS, type Slice, sliceOf } from './detect/evidence';
import { type Cut, discountsOf, readCuts } from './discounts';

/** By `seriesKey`, newest first. */
export type Slices = Map<string, readonly Slice[]>;

export const seriesKey = (serverId: number, seriesId: number): string => `${serverId} ${seriesId}`;

export const windowStart = (now: number): number => floorTo(now - LONGEST_WINDOW_MS, MINUTE);

const FIGURES = { sums: eachOf(OUTCOMES), histograms: ['finished', 'timedOut'] } as const;

/** A slice for each rollup of a grain, or for each step. */
export async function readSlices(
  db: Db,
  query: RollupQuery & ({ grain: Grain } | { step: number }),
): Promise<Slices> {
  const width = 'grain' in query ? query.grain.width : query.step;
  return new Map(
    (await readRollups(db, query, FIGURES)).map(({ serverId, seriesId, rollups }) => [
      seriesKey(serverId, seriesId),
      rollups.toSorted((a, b) => b.at - a.at).map((rollup) => sliceOf(rollup.at, width, rollup)),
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
  const slices = await readSlices(db, {
    serverIds: [serverId],
    seriesIds: [seriesId],
    range,
    grain: MINUTES,
  });
  return (await discounted(db, slices, [serverId], range.from)).get(seriesKey(serverId, seriesId)) ?? [];
}
