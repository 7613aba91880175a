/** The whole fleet's advice takes seconds to work out, so it is kept, and renewed for the servers that have changed. */
import { gt, sql } from 'drizzle-orm';
import { getOrAdd } from '../model/collections';
import { floorTo, MINUTE } from '../model/time';
import { alerts } from '../store/db/alert-schema';
import type { Db } from '../store/db/database';
import { inMemory } from '../store/db/memory';
import { overrides } from '../store/db/override-schema';
import { series } from '../store/db/schema';
import { inBatches } from '../store/db/steps';
import { readChanges, type ServerRevision } from '../store/rollups/changes';
import { readServers, type ServerRow } from '../store/servers/find-server';
import { adviseServers, type ToolAdvice } from './advise-server';

// Old calls age out, so advice can change while nothing else does.
const AGES_AFTER_MS = 10 * MINUTE;
const RENEWING_MS = 150;
// Whoever asks renews the rest.
const LEFT_ALONE_MS = MINUTE;

interface Kept extends ServerRevision {
  /** Set once it has been worked out. `stamp` stands for all that it was worked out from. */
  last?: { advice: ToolAdvice[]; stamp: string; at: number };
}

interface Memory {
  servers: Map<number, Kept>;
  /** Batches take turns, so that two readers do not work out the same servers. */
  turn: Promise<unknown>;
}

/** Beside its calls, a server's advice rests on its declared limits, its incidents and the overrides in force. */
async function readOtherFacts(db: Db, now: number): Promise<(serverId: number) => string> {
  const [limits, incidents, inForce] = await Promise.all([
    db
      .select({
        id: series.serverId,
        text: sql<string>`concat(count(*), max(declared_at), count(wait_tool))`,
      })
      .from(series)
      .groupBy(series.serverId),
    db
      .select({ id: alerts.serverId, text: sql<string>`concat(count(*), max(since), max(resolved_at))` })
      .from(alerts)
      .groupBy(alerts.serverId),
    db
      .select({
        id: overrides.serverId,
        text: sql<string>`concat(count(*), max(created_at), count(obeyed_at))`,
      })
      .from(overrides)
      .where(gt(overrides.endsAt, now))
      .groupBy(overrides.serverId),
  ]);
  const maps = [limits, incidents, inForce].map((rows) => new Map(rows.map(({ id, text }) => [id, text])));
  return (serverId) => maps.map((map) => map.get(serverId)).join();
}

/**
 * Renews for a bounded time, the oldest first, though a server that has no advice yet always gets it. `asOf` is when the
 * advice that is left outdated was worked out.
 */
export async function readKeptAdvice(
  db: Db,
  servers: readonly ServerRow[],
  now: number,
  leftAloneMs = 0,
): Promise<{ advice: ToolAdvice[][]; asOf: number }> {
  const memory = inMemory(db, 'advice', (): Memory => ({ servers: new Map(), turn: Promise.resolve() }));
  const keptOf = (serverId: number): Kept =>
    getOrAdd(memory.servers, serverId, () => ({ serverId, revision: 0 }));
  const [changes, factsOf] = await Promise.all([
    readChanges(
      db,
      servers.map(({ id }) => keptOf(id)),
    ),
    readOtherFacts(db, now),
  ]);
  for (const { serverId, revision } of changes) keptOf(serverId).revision = revision;
  const all = servers.map((server) => {
    const kept = keptOf(server.id);
    const stamp = `${kept.revision} ${server.version} ${factsOf(server.id)} ${floorTo(now, AGES_AFTER_MS)}`;
    return { server, kept, stamp };
  });
  const isOutdated = ({ kept, stamp }: (typeof all)[number]): boolean => kept.last?.stamp !== stamp;
  const madeAt = ({ kept }: (typeof all)[number]): number => kept.last?.at ?? -Infinity;
  const due = all.filter((one) => isOutdated(one) && Math.abs(now - madeAt(one)) >= leftAloneMs);

  const until = performance.now() + RENEWING_MS;
  const renew = async (batch: typeof all): Promise<void> => {
    const wanted = batch.filter((one) => isOutdated(one) && (!one.kept.last || performance.now() < until));
    if (wanted.length === 0) return;
    const lists = await adviseServers(
      db,
      wanted.map(({ server }) => server),
      now,
    );
    wanted.forEach(({ kept, stamp }, at) => (kept.last = { advice: lists[at]!, stamp, at: now }));
  };
  await inBatches(
    due.toSorted((a, b) => madeAt(a) - madeAt(b) || 0),
    (batch) => {
      const done = memory.turn.then(() => renew(batch));
      memory.turn = done.catch(() => {});
      return done;
    },
    // A server's advice can take a whole step by itself.
    { firstSize: 1 },
  );
  return {
    advice: all.map(({ kept }) => kept.last!.advice),
    asOf: all.filter(isOutdated).reduce((oldest, one) => Math.min(oldest, madeAt(one)), now),
  };
}

/** Run now and then, so that nobody has to wait for the whole fleet. */
export async function renewAdvice(db: Db, now: number): Promise<void> {
  await readKeptAdvice(db, await readServers(db), now, LEFT_ALONE_MS);
}
