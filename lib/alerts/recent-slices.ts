/** The last half hour of the series in question, kept between rounds so that each reads only what has changed. */
import { groupBy, mapValues } from '../model/collections';
import { ALL_TOOLS } from '../model/tally';
import { floorTo, MINUTE, type Range, TICK_MS } from '../model/time';
import type { Db } from '../store/db/database';
import { type Grain, MINUTES, TICKS } from '../store/rollups/grains';
import { readRevisions } from '../store/rollups/revisions';
import { FRESH_MS, type Slice } from './detect/evidence';
import {
  discounted,
  readSlices,
  seriesKey,
  type Slices,
  type WatchedSeries,
  windowStart,
} from './read-slices';

// A query looks up each of its series under each of its servers, and blocks the embedded database meanwhile.
const SERVERS_PER_QUERY = 10;
const FORGET_AFTER_MS = MINUTE;

interface SeriesOfServer {
  serverId: number;
  series: readonly Pick<WatchedSeries, 'id' | 'kind'>[];
}

type Revisions = ReadonlyMap<number, number>;

interface Cached {
  slices: readonly Slice[];
  /** The revisions of the server's rollups, from just before the slices were read. */
  revisions: Revisions;
  usedAt: number;
}

/** The start of the first rollup in the range that has come, gone or changed. */
function firstChange(was: Revisions, is: Revisions, { from, to }: Range): number {
  let first = to;
  for (const revisions of [was, is])
    for (const at of revisions.keys()) if (at >= from && at < first && was.get(at) !== is.get(at)) first = at;
  return first;
}

class GrainCache {
  readonly #cached = new Map<string, Cached>();

  constructor(
    private readonly db: Db,
    private readonly grain: Grain,
  ) {}

  forgetUnused(now: number): void {
    for (const [key, { usedAt }] of this.#cached)
      if (usedAt < now - FORGET_AFTER_MS) this.#cached.delete(key);
  }

  async read(wanted: readonly SeriesOfServer[], range: Range, now: number): Promise<Slices> {
    const slices: Slices = new Map();
    const serverIds = wanted.map(({ serverId }) => serverId);
    const revisionsOf = await readRevisions(this.db, this.grain, { serverIds, range });

    for (let start = 0; start < wanted.length; start += SERVERS_PER_QUERY) {
      const needs = wanted.slice(start, start + SERVERS_PER_QUERY).flatMap(({ serverId, series }) => {
        const revisions = revisionsOf.get(serverId) ?? new Map<number, number>();
        const changes = new Map<Revisions, number>();
        return [{ id: ALL_TOOLS, kind: 'tool' }, ...series].map(({ id, kind }) => {
          const key = seriesKey(serverId, id);
          // Jobs and methods are no part of their server's rollup, so its revision cannot tell whether theirs has changed.
          const cached = kind === 'tool' ? this.#cached.get(key) : undefined;
          if (!cached) return { serverId, id, key, revisions, kept: [], stale: range.from };
          const stale = changes.get(cached.revisions) ?? firstChange(cached.revisions, revisions, range);
          changes.set(cached.revisions, stale);
          return { serverId, id, key, revisions, kept: cached.slices, stale };
        });
      });
      // One query serves the series that need the whole range, and another those that need only its end.
      const share = ({ stale }: { stale: number }): string =>
        stale === range.from ? 'all' : stale === range.to ? 'none' : 'some';
      for (const some of groupBy(needs, share).values()) {
        const from = some.reduce((first, { stale }) => Math.min(first, stale), range.to);
        const fresh = await this.#readFresh(some, { from, to: range.to });
        for (const { key, revisions, kept } of some) {
          const own = (fresh.get(key) ?? []).concat(
            kept.filter((slice) => slice.from >= range.from && slice.from < from),
          );
          this.#cached.set(key, { slices: own, revisions, usedAt: now });
          slices.set(key, own);
        }
      }
    }
    return slices;
  }

  async #readFresh(series: readonly { serverId: number; id: number }[], range: Range): Promise<Slices> {
    if (range.from >= range.to) return new Map();
    const [serverIds, seriesIds] = [series.map(({ serverId }) => serverId), series.map(({ id }) => id)];
    return readSlices(this.db, { serverIds, seriesIds, range, grain: this.grain });
  }
}

export class RecentSlices {
  readonly #ticks: GrainCache;
  readonly #minutes: GrainCache;

  constructor(private readonly db: Db) {
    this.#ticks = new GrainCache(db, TICKS);
    this.#minutes = new GrainCache(db, MINUTES);
  }

  forgetUnused(now: number): void {
    for (const grain of [this.#ticks, this.#minutes]) grain.forgetUnused(now);
  }

  /** Slices are ticks for the last two or three minutes, and minutes before that. Each whole server's are included. */
  async read(wanted: readonly SeriesOfServer[], now: number): Promise<Slices> {
    const from = windowStart(now);
    const ticksFrom = floorTo(now - FRESH_MS, MINUTE);
    const ticks = await this.#ticks.read(wanted, { from: ticksFrom, to: now + TICK_MS }, now);
    const minutes = await this.#minutes.read(wanted, { from, to: ticksFrom }, now);
    const slices = mapValues(ticks, (own, key) => own.concat(minutes.get(key) ?? []));
    const serverIds = wanted.map(({ serverId }) => serverId);
    return discounted(this.db, slices, serverIds, from);
  }
}
