import { and, eq, type SQL, sql } from 'drizzle-orm';
import type { ServerName } from '../../model/names';
import type { Db } from '../db/database';
import { lock } from '../db/locks';
import { serverSettings } from '../db/probe-schema';
import { moveResults } from './results';

type Server = ServerName & { id: number };

/** Selects the settings that the browser made for just this server. */
export const isEntryOf = ({ name, environment }: ServerName): SQL =>
  and(
    sql`lower(${serverSettings.server}) = lower(${name}::text)`,
    eq(serverSettings.environment, environment),
  )!;

/** Moves a merged server's settings and results to the one that is kept, whose own settings win key by key. */
export async function mergeProbes(tx: Db, gone: Server, kept: Server): Promise<void> {
  await lock(tx, 'probes');
  const [moved] = await tx.delete(serverSettings).where(isEntryOf(gone)).returning();
  if (moved) {
    const [own] = await tx.delete(serverSettings).where(isEntryOf(kept)).returning();
    const value = { ...(moved.value as object), ...(own?.value as object | undefined) };
    await tx.insert(serverSettings).values({ server: kept.name, environment: kept.environment, value });
  }
  await moveResults(tx, gone.id, kept.id);
}
