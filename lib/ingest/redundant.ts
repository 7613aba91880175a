/** Some producers' spans cannot be tied to the shim's or the wrapper's, and would count each call a second time. */
import { groupBy } from '../model/collections';
import type { Db } from '../store/db/database';
import { readCoverage } from '../store/servers/instances';
import type { Catalog } from './catalog';
import type { IngestItem } from './item';

export const REDUNDANT = "the shim or the wrapper reports this server's calls";

/** Finds the unlinked requests that ended while an instance of their server was sending heartbeats. */
export async function findRedundant(
  db: Db,
  catalog: Catalog,
  items: readonly IngestItem[],
): Promise<Set<IngestItem>> {
  const unlinked = items.filter((item) => item.type === 'request').filter(({ isUnlinked }) => isUnlinked);
  const redundant = new Set<IngestItem>();
  for (const [serverId, own] of groupBy(unlinked, ({ origin }) => catalog.serverId(origin))) {
    if (!serverId) continue;
    const earliest = own.reduce((time, { origin }) => Math.min(time, origin.at), Infinity);
    const covered = await readCoverage(db, serverId, earliest);
    for (const item of own)
      if (covered.some(({ from, to }) => from <= item.origin.at && item.origin.at <= to)) redundant.add(item);
  }
  return redundant;
}
