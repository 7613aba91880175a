import { OUTCOMES } from '../../protocol/conventions';
import { groupBy, mapValues } from '../model/collections';
import { isDependedOn } from '../model/methods';
import { ALL_TOOLS } from '../model/tally';
import { floorTo, MINUTE, type Range } from '../model/time';
import { isAmong } from '../store/db/bulk';
import type { Db } from '../store/db/database';
import { series } from '../store/db/schema';
import { readOverridePeriods } from '../store/overrides/periods';
import { type Grain, MINUTES } from '../store/rollups/grains';
import { eachOf, readRollups, type RollupQuery } from '../store/rollups/read';
import { REFUSALS_SPREAD, withoutRefusals } from './detect/by-hand';
import { MAX_WINDOW_MS, type Slice, sliceOf } from './detect/evidence';
import { discountsOf, type Interruption, readInterruptions } from './discounts';

/** By `seriesKey`, newest first. */
export type Slices = Map<string, readonly Slice[]>;

export const seriesKey = (serverId: number, seriesId: number): string => `${serverId} ${seriesId}`;

export const windowStart = (now: number): number => floorTo(now - MAX_WINDOW_MS, MINUTE);

export type WatchedSeries = Pick<typeof series.$inferSelect, 'id' | 'serverId' | 'kind' | 'name' | 'wait'>;

export const WHOLE_SERVER_SCOPE = { id: ALL_TOOLS, kind: 'server', name: null, wait: false } as const;

/** The servers' tools and kinds of job, and the methods that their callers depend on. */
export async function readSeries(db: Db, serverIds: readonly number[]): Promise<WatchedSeries[]> {
  const all = await db.select().from(series).where(isAmong(series.serverId, serverIds));
  return all.filter(({ kind, name }) => kind !== 'method' || isDependedOn(name));
}

const COLUMNS = { sums: eachOf(OUTCOMES), histograms: ['finished', 'timedOut'] } as const;

/** A slice for each rollup of a grain, or for each step. */
export async function readSlices(
  db: Db,
  query: RollupQuery & ({ grain: Grain } | { step: number }),
): Promise<Slices> {
  const width = 'grain' in query ? query.grain.width : query.step;
  return new Map(
    (await readRollups(db, query, COLUMNS)).map(({ serverId, seriesId, rollups }) => [
      seriesKey(serverId, seriesId),
      rollups.toSorted((a, b) => b.at - a.at).map((rollup) => sliceOf(rollup.at, width, rollup)),
    ]),
  );
}

function withoutCalls(slice: Slice, discounts: readonly Interruption[]): Slice {
  const left = { ...slice };
  for (const { lost, count } of discounts) {
    const outcome = lost ? 'lost' : 'disconnected';
    // A later span may have given the call another outcome.
    const taken = Math.min(left[outcome], count);
    for (const key of [outcome, 'bad', 'calls'] as const) left[key] -= taken;
  }
  return left;
}

const wasInterrupted = (slice: Slice): boolean => slice.disconnected + slice.lost > 0;

async function withoutInterruptions(
  db: Db,
  slices: Slices,
  serverIds: number[],
  from: number,
): Promise<Slices> {
  const keysOf = groupBy(slices.keys(), (key) => key.split(' ')[0]);
  const interrupted = serverIds.filter((id) =>
    keysOf.get(`${id}`)?.some((key) => slices.get(key)!.some(wasInterrupted)),
  );
  if (interrupted.length === 0) return slices;
  const discounts = groupBy(
    discountsOf(await readInterruptions(db, interrupted, from)).flatMap((one) =>
      one.isJob ? one : [one, { ...one, seriesId: ALL_TOOLS }],
    ),
    ({ serverId, seriesId }) => seriesKey(serverId, seriesId),
  );
  return mapValues(slices, (own, key) => {
    // Slices and discounts both run from the newest, so one pass pairs them.
    const due = (discounts.get(key) ?? []).toSorted((a, b) => b.at - a.at);
    let next = 0;
    return own.map((slice) => {
      const inside: Interruption[] = [];
      for (; (due[next]?.at ?? -Infinity) >= slice.from; next++)
        if (due[next]!.at < slice.to) inside.push(due[next]!);
      return inside.length > 0 ? withoutCalls(slice, inside) : slice;
    });
  });
}

/** A whole server's slices lose all their refusals of such a time. Another tool's own breaker still shows in that tool's. */
async function withoutOverrides(db: Db, slices: Slices, serverIds: number[], from: number): Promise<Slices> {
  if (![...slices.values()].some((own) => own.some(({ rejected }) => rejected > 0))) return slices;
  const periods = await readOverridePeriods(db, serverIds, from - REFUSALS_SPREAD.afterMs);
  if (periods.length === 0) return slices;
  return mapValues(slices, (own, key) => {
    const [server, id] = key.split(' ').map(Number);
    const bearing = periods.filter(
      ({ serverId, seriesId, tool }) =>
        serverId === server && (tool === null || id === ALL_TOOLS || id === seriesId),
    );
    return withoutRefusals(own, bearing);
  });
}

/** Copies the slices without their discounts. They must be read first, so that every call in them has its discount. */
export async function discounted(db: Db, slices: Slices, serverIds: number[], from: number): Promise<Slices> {
  return withoutOverrides(db, await withoutInterruptions(db, slices, serverIds, from), serverIds, from);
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
