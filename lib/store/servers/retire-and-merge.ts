/** What an operator can do to the list of servers: retire one, or make two names one. */
import { eq, sql } from 'drizzle-orm';
import { z } from 'zod';
import { RequestError } from '../../model/errors';
import { field, text } from '../../model/input';
import { cleanEnvironment } from '../../model/names';
import { alerts } from '../db/alert-schema';
import type { Db } from '../db/database';
import { lock, lockAll } from '../db/locks';
import { aliases, catalogChanges, pendingMerges, series, servers } from '../db/schema';
import { endOverridesOf, mergeOverrides } from '../overrides/change-overrides';
import { mergeProbes } from '../probes/merge-probes';
import { endAlertsOf } from './end-alerts';
import { findServer, hasRetired, type ServerRow } from './find-server';
import { finishMerges } from './move-history';

/** A retired server leaves the fleet's pages and alerts until it reports again. Its history stays. */
export function retire(db: Db, server: ServerRow, now: number): Promise<void> {
  return db.transaction(async (tx) => {
    await lock(tx, 'server', [server.id]);
    await tx.update(servers).set({ retiredAt: now }).where(eq(servers.id, server.id));
    await endAlertsOf(tx, server.id, now);
    await endOverridesOf(tx, server.id, now);
  });
}

export async function restore(db: Db, server: Pick<ServerRow, 'id'>): Promise<void> {
  await db.update(servers).set({ retiredAt: null }).where(eq(servers.id, server.id));
}

/** Makes every process forget the ids that it has remembered. */
const recordCatalogChange = (tx: Db, now: number): Promise<unknown> =>
  tx.insert(catalogChanges).values({ at: now });

async function copySeries(tx: Db, from: number, to: number): Promise<void> {
  await tx.execute(sql`
    insert into ${series} (server_id, kind, name, wait, limit_ms, budget_ms, auto, declared_at, hold_ms, poll_interval_ms, wait_tool)
    select ${to}::int, kind, name, wait, limit_ms, budget_ms, auto, declared_at, hold_ms, poll_interval_ms, wait_tool from ${series} where server_id = ${from}
    on conflict do nothing`);
}

export const mergeSchema = z.strictObject({
  into: field(text(200)),
  environment: field(text(200).optional()),
});

/** Does at once what makes two servers one. Their history is left to `finishMerges`. */
export async function beginMerge(
  db: Db,
  source: ServerRow,
  { into, environment }: z.output<typeof mergeSchema>,
  now: number,
): Promise<void> {
  const { id: to } = await findServer(
    db,
    into,
    environment === undefined ? source.environment : cleanEnvironment(environment),
  );
  if (to === source.id) throw new RequestError(400, 'into must name another server', { parameter: 'into' });
  await db.transaction(async (tx) => {
    await lockAll(tx, 'catalog', 'trace', 'server');
    const [[gone], [kept]] = [
      await tx.delete(servers).where(eq(servers.id, source.id)).returning(),
      await tx.select().from(servers).where(eq(servers.id, to)),
    ];
    if (!gone || !kept)
      throw new RequestError(409, 'one of the two servers has just been merged into another');
    await endAlertsOf(tx, gone.id, now);
    await copySeries(tx, gone.id, to);
    await tx.update(alerts).set({ serverId: to }).where(eq(alerts.serverId, gone.id));
    await tx.update(aliases).set({ serverId: to }).where(eq(aliases.serverId, gone.id));
    await tx.update(pendingMerges).set({ toId: to }).where(eq(pendingMerges.toId, gone.id));
    await tx.insert(pendingMerges).values({ fromId: gone.id, toId: to });
    await mergeProbes(tx, gone, kept);
    await mergeOverrides(tx, gone.id, to, now);
    const later = (key: 'lastSeenAt' | 'lastCallAt' | 'syntheticUntil' | 'retiredAt'): number | null =>
      Math.max(gone[key] ?? 0, kept[key] ?? 0) || null;
    await tx
      .update(servers)
      .set({
        lastSeenAt: later('lastSeenAt'),
        lastCallAt: later('lastCallAt'),
        syntheticUntil: later('syntheticUntil'),
        // A merge must not hide a server that is in the fleet.
        retiredAt: [gone, kept].every(hasRetired) ? later('retiredAt') : null,
        reports: gone.reports || kept.reports,
        version: kept.version ?? gone.version,
      })
      .where(eq(servers.id, to));
    await tx.insert(aliases).values({ name: gone.name, environment: gone.environment, serverId: to });
    await recordCatalogChange(tx, now);
  });
}

/** Moves a server's whole history into another, and sends whatever comes under its name there too. */
export async function merge(...[db, source, into, now]: Parameters<typeof beginMerge>): Promise<void> {
  await beginMerge(db, source, into, now);
  await finishMerges(db, now);
}

/** Makes the name a server of its own again. What was merged stays merged. */
export function removeAlias(db: Db, id: string, now: number): Promise<void> {
  if (!/^\d{1,9}$/.test(id)) throw new RequestError(404, 'there is no alias with this id');
  return db.transaction(async (tx) => {
    await lockAll(tx, 'catalog', 'trace', 'server');
    await tx.delete(aliases).where(eq(aliases.id, Number(id)));
    await recordCatalogChange(tx, now);
  });
}
