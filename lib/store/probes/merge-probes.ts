import { and, eq, type SQL, sql } from 'drizzle-orm';
import type { ServerName } from '../../model/names';
import { type Objective, subjectOfObjective } from '../../model/objective';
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

type Settings = { objective?: Objective[] };

/** The kept server's settings win key by key, and its objectives tool by tool. */
function combine(moved: Settings, own: Settings = {}): Settings {
  if (!moved.objective || !own.objective?.length) return { ...moved, ...own };
  const byTool = new Map([...moved.objective, ...own.objective].map((one) => [subjectOfObjective(one), one]));
  return { ...moved, ...own, objective: [...byTool.values()] };
}

/** Moves a merged server's settings and results to the one that is kept. */
export async function mergeProbes(tx: Db, gone: Server, kept: Server): Promise<void> {
  await lock(tx, 'probes');
  const [moved] = await tx.delete(serverSettings).where(isEntryOf(gone)).returning();
  if (moved) {
    const [own] = await tx.delete(serverSettings).where(isEntryOf(kept)).returning();
    const value = combine(moved.value as Settings, own?.value as Settings | undefined);
    await tx.insert(serverSettings).values({ server: kept.name, environment: kept.environment, value });
  }
  await moveResults(tx, gone.id, kept.id);
}
