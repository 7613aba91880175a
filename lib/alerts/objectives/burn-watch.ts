/** Keeps the counts of every objective's windows current. It runs beside the alert rounds, which only look them up. */
import { max } from 'drizzle-orm';
import { groupBy, mapValues } from '../../model/collections';
import { ceilTo, MINUTE, SECOND } from '../../model/time';
import { alerts } from '../../store/db/alert-schema';
import { isAmong } from '../../store/db/bulk';
import type { Db } from '../../store/db/database';
import { countEach, windowBefore } from '../../store/rollups/good-calls';
import { finestWidth } from '../../store/rollups/grains';
import { readUnretired } from '../../store/servers/find-server';
import { readProfiles } from '../servers/profile';
import type { AlertConfig } from '../settings/setup';
import { type Burn, burnRateOf, isBurning, type Pair, type PairCounts, PAIRS } from './burn';
import { readObjectives, type ServerObjective } from './read-objectives';

export const REFRESH_EVERY_MS = 5 * SECOND;
// With more objectives than this, a pair is read only thirty times in the length of its short window.
const FEW = { objectives: 20, readsPerWindow: 30 };
const STALE_MS = 5 * MINUTE;

type Read = PairCounts & { at: number };

const keyOf = ({ serverId, tool, target, underMs }: ServerObjective): string =>
  JSON.stringify([serverId, tool, target, underMs]);

async function readLastEnds(db: Db, serverIds: number[]): Promise<Map<number, number | null>> {
  if (serverIds.length === 0) return new Map();
  const rows = await db
    .select({ serverId: alerts.serverId, at: max(alerts.resolvedAt) })
    .from(alerts)
    .where(isAmong(alerts.serverId, serverIds))
    .groupBy(alerts.serverId);
  return new Map(rows.map(({ serverId, at }) => [serverId, at]));
}

async function readPair(
  db: Db,
  all: readonly ServerObjective[],
  pair: Pair,
  now: number,
): Promise<Map<ServerObjective, PairCounts>> {
  const shortOf = await countEach(db, all, windowBefore(now, pair.shortMs, now));
  const counts = new Map(all.map((one): [ServerObjective, PairCounts] => [one, { short: shortOf(one) }]));
  const suspects = all.filter((one) => burnRateOf(one.target, shortOf(one)) > pair.factor);
  const window = windowBefore(now, pair.longMs, now);
  const longOf = await countEach(db, suspects, window);
  const burning = suspects.filter((one) =>
    isBurning(pair, one.target, { short: shortOf(one), long: longOf(one) }),
  );

  // The bad calls of an incident that is over have had their page, and would otherwise bring another for days.
  const ends = await readLastEnds(
    db,
    burning.map(({ serverId }) => serverId),
  );
  const endOf = ({ serverId }: ServerObjective): number => ends.get(serverId) ?? 0;
  const startOf = (one: ServerObjective): number =>
    Math.max(window.from, ceilTo(endOf(one), finestWidth(endOf(one), now)));
  for (const [from, alike] of groupBy(burning, startOf)) {
    const sinceOf = from === window.from ? longOf : await countEach(db, alike, { ...window, from });
    for (const one of alike) {
      const [short, { bad, slow }] = [shortOf(one), sinceOf(one)];
      counts.set(one, {
        short: { calls: short.calls, bad: Math.min(short.bad, bad) },
        long: { calls: longOf(one).calls, bad, slow },
        notBefore: endOf(one),
      });
    }
  }
  return counts;
}

export class BurnWatch {
  #reads = new Map<string, Read[]>();
  #byServer = new Map<number, Burn[]>();
  #refreshedAt = -Infinity;

  /** A server's objectives, or nothing while they are not known. */
  of(serverId: number, now: number): readonly Burn[] | undefined {
    return now - this.#refreshedAt < STALE_MS ? (this.#byServer.get(serverId) ?? []) : undefined;
  }

  async refresh(db: Db, config: Pick<AlertConfig, 'servers'>, now: number): Promise<void> {
    const all = await readObjectives(db, await readUnretired(db), await readProfiles(db, config));
    const reads = new Map(all.map((one) => [one, [...(this.#reads.get(keyOf(one)) ?? [])]]));
    for (const [at, pair] of PAIRS.entries()) {
      const everyMs = all.length > FEW.objectives ? pair.shortMs / FEW.readsPerWindow : 0;
      const due = all.filter((one) => Math.abs(now - (reads.get(one)![at]?.at ?? -Infinity)) >= everyMs);
      for (const [one, counts] of await readPair(db, due, pair, now))
        reads.get(one)![at] = { ...counts, at: now };
    }
    this.#reads = new Map(all.map((one) => [keyOf(one), reads.get(one)!]));
    this.#byServer = mapValues(
      groupBy(all, ({ serverId }) => serverId),
      (own) => own.map((one) => ({ ...one, key: keyOf(one), pairs: reads.get(one)! })),
    );
    this.#refreshedAt = now;
  }
}
