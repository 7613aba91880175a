/** Reads the traffic of servers whose calls have paused. One that is being called costs nothing. */
import { OUTCOMES } from '../../protocol/conventions';
import { groupBy, idsOf } from '../model/collections';
import { CONTENT_METHODS } from '../model/methods';
import { ALL_TOOLS } from '../model/tally';
import { ceilTo, DAY, floorTo, HOUR, MINUTE, type Range, SECOND } from '../model/time';
import type { Db } from '../store/db/database';
import { KEEP } from '../store/db/retention';
import { type Grain, HOURS, MINUTES } from '../store/rollups/grains';
import { readRollups } from '../store/rollups/read';
import { readMethodSeries } from '../store/servers/method-series';
import type { Traffic } from './detect/evidence';
import {
  MAX_SILENCE_MS,
  mayBeOverdue,
  silentFrom,
  TRAFFIC_DAYS,
  type TrafficHistory,
  trafficUpTo,
  usualTrafficAt,
  wasClosedByUser,
} from './detect/traffic';
import { readLifetimes } from './read-needs';

const PAUSED_MS = 45 * SECOND;
const MAX_READS_PER_ROUND = 20;
const HISTORY_FRESH_MS = 10 * MINUTE;
const CALLS = { sums: { calls: OUTCOMES }, histograms: [] };

/** By server, the calls in each rollup that has any, in order of time. */
async function readCalls(
  db: Db,
  serverIds: number[],
  grain: Grain,
  range: Range,
): Promise<(serverId: number) => Map<number, number>> {
  const seriesIds = [ALL_TOOLS, ...idsOf(await readMethodSeries(db, serverIds, CONTENT_METHODS))];
  const rows = await readRollups(db, { serverIds, seriesIds, grain, range }, CALLS);
  const rowsOf = groupBy(rows, ({ serverId }) => serverId);
  return (serverId) => {
    const rollups = (rowsOf.get(serverId) ?? []).flatMap((row) => row.rollups);
    const totals = new Map<number, number>();
    for (const { at, calls } of rollups.toSorted((a, b) => a.at - b.at))
      if (calls > 0) totals.set(at, (totals.get(at) ?? 0) + calls);
    return totals;
  };
}

/** The history that any moment of the range needs. */
async function readHistory(db: Db, serverId: number, { from, to }: Range): Promise<TrafficHistory> {
  const read = async (grain: Grain, since: number): Promise<Map<number, number>> =>
    (await readCalls(db, [serverId], grain, { from: since, to: to + 1 }))(serverId);
  return {
    hours: await read(HOURS, from - TRAFFIC_DAYS * DAY - 2 * HOUR),
    minutes: await read(MINUTES, to - KEEP.minutes - HOUR),
  };
}

/** For a replay, which must ask in order of time. Before the minutes begin, each hour's calls are spread over it evenly. */
export async function readPastTraffic(
  db: Db,
  serverId: number,
  range: Range,
): Promise<(now: number) => Traffic | undefined> {
  const { hours, minutes: kept } = await readHistory(db, serverId, range);
  const lifetimes = await readLifetimes(db, serverId, range.to);
  const keptFrom = ceilTo(range.to - KEEP.minutes, HOUR);
  const minutes = new Map<number, number>();
  for (const [hour, calls] of hours) {
    if (hour < range.from - KEEP.minutes || hour >= keptFrom) continue;
    for (let at = hour; at < hour + HOUR; at += MINUTE) minutes.set(at, calls / 60);
  }
  for (const [at, calls] of kept) if (at >= keptFrom) minutes.set(at, calls);
  const starts = [...minutes.keys()];
  let next = 0;
  let traffic: Traffic | undefined;
  return (now) => {
    while ((starts[next] ?? Infinity) < now) next++;
    const lastCallAt = (starts[next - 1] ?? -Infinity) + MINUTE - 1;
    if (next === 0 || now - lastCallAt < PAUSED_MS) return undefined;
    if (traffic?.lastCallAt === lastCallAt) return traffic;
    traffic = trafficUpTo(minutes, lastCallAt);
    if (!wasClosedByUser(lifetimes, lastCallAt))
      traffic.usual = usualTrafficAt({ hours, minutes }, traffic.perMinute, lastCallAt);
    return traffic;
  };
}

export interface Watched {
  serverId: number;
  lastCallAt: number | null;
  heardSince: number;
  /** How many calls it must have missed, or null if its rule is off. */
  minCount: number | null;
}

/** Remembers what it has read about each pause, and spreads the reads over rounds. */
export class TrafficCache {
  readonly #pauses = new Map<number, { traffic: Traffic; comparedAt?: number }>();
  readonly #histories = new Map<number, { history: TrafficHistory; to: number }>();

  constructor(private readonly db: Db) {}

  get(serverId: number, lastCallAt: number | null): Traffic | undefined {
    const { traffic } = this.#pauses.get(serverId) ?? {};
    return traffic?.lastCallAt === lastCallAt ? traffic : undefined;
  }

  async update(servers: readonly Watched[], now: number): Promise<void> {
    for (const [id, { traffic }] of this.#pauses)
      if (traffic.lastCallAt < now - MAX_SILENCE_MS) this.#pauses.delete(id);
    for (const [id, { to }] of this.#histories) if (to < now - HOUR) this.#histories.delete(id);
    const paused = servers
      .flatMap(({ lastCallAt, ...one }) =>
        lastCallAt !== null && lastCallAt >= now - MAX_SILENCE_MS && lastCallAt <= now - PAUSED_MS
          ? { ...one, lastCallAt }
          : [],
      )
      .toSorted((a, b) => b.lastCallAt - a.lastCallAt);

    const fresh = paused.filter(({ serverId, lastCallAt }) => !this.get(serverId, lastCallAt));
    const together = [...groupBy(fresh, ({ lastCallAt }) => floorTo(lastCallAt, 10 * MINUTE))];
    for (const [start, some] of together.slice(0, MAX_READS_PER_ROUND)) {
      const range = { from: start - HOUR, to: start + 10 * MINUTE };
      const minutesOf = await readCalls(
        this.db,
        some.map(({ serverId }) => serverId),
        MINUTES,
        range,
      );
      for (const { serverId, lastCallAt } of some)
        this.#pauses.set(serverId, { traffic: trafficUpTo(minutesOf(serverId), lastCallAt) });
    }

    let readsLeft = MAX_READS_PER_ROUND;
    for (const { serverId, lastCallAt, heardSince, minCount } of paused) {
      const pause = this.#pauses.get(serverId);
      const at = silentFrom(lastCallAt, heardSince);
      if (pause?.traffic.lastCallAt !== lastCallAt || pause.comparedAt === at) continue;
      pause.traffic.usual = undefined;
      if (minCount === null || !mayBeOverdue(pause.traffic, heardSince, minCount, now)) continue;
      let known = this.#histories.get(serverId);
      if (!known || known.to < at - HISTORY_FRESH_MS) {
        if (readsLeft-- <= 0) continue;
        known = { history: await readHistory(this.db, serverId, { from: at, to: at }), to: at };
        this.#histories.set(serverId, known);
      }
      const usual = usualTrafficAt(known.history, pause.traffic.perMinute, at);
      if (usual && !wasClosedByUser(await readLifetimes(this.db, serverId, now), lastCallAt))
        pause.traffic.usual = usual;
      pause.comparedAt = at;
    }
  }
}
