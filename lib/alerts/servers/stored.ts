/** Servers' settings: those of the configuration, and those that were set in the browser. */
import { eq, not, sql } from 'drizzle-orm';
import { pick } from '../../model/collections';
import { RequestError } from '../../model/errors';
import { InputError } from '../../model/input';
import { FLEET_FULL, LIMITS } from '../../model/limits';
import { cleanName, DEFAULT_ENVIRONMENT, type ServerName } from '../../model/names';
import { isAmong } from '../../store/db/bulk';
import type { Db } from '../../store/db/database';
import { lock } from '../../store/db/locks';
import { probes, serverSettings } from '../../store/db/probe-schema';
import { aliases, servers } from '../../store/db/schema';
import { isEntryOf } from '../../store/probes/merge-probes';
import { findServer, isRetired } from '../../store/servers/find-server';
import { restore } from '../../store/servers/retire-and-merge';
import type { AlertConfig } from '../settings/setup';
import { type AssignedProbe, assignProbes, type KnownName } from './assign-probes';
import {
  applyChange,
  NEEDS_EXACT_NAME,
  type ServerEntry,
  type ServerSettings,
  type SettingsChange,
} from './entry';

type Config = Pick<AlertConfig, 'servers'>;

async function readEntries(db: Db, config: Config): Promise<ServerEntry[]> {
  const rows = await db.select().from(serverSettings).orderBy(serverSettings.server);
  const stored = rows.map(({ value, ...where }): ServerEntry => ({
    ...(value as ServerSettings),
    ...where,
    source: 'browser',
  }));
  return [...config.servers, ...stored];
}

function readKnownNames(db: Db): Promise<KnownName[]> {
  const columns = (table: typeof servers | typeof aliases) => ({
    ...pick(table, 'name', 'environment'),
    serverId: servers.id,
    isAlias: sql<boolean>`${sql.raw(String(table === aliases))}`,
    hasReported: sql<boolean>`${servers.lastSeenAt} is not null`,
    retired: sql<boolean>`${isRetired}`,
  });
  return db
    .select(columns(servers))
    .from(servers)
    .unionAll(db.select(columns(aliases)).from(aliases).innerJoin(servers, eq(servers.id, aliases.serverId)));
}

async function assign(db: Db, config: Config): Promise<ReturnType<typeof assignProbes>> {
  const entries = await readEntries(db, config);
  return assignProbes(entries, entries.length > 0 ? await readKnownNames(db) : []);
}

export const readProbeOf = async (db: Db, config: Config, id: number): Promise<AssignedProbe | undefined> =>
  (await assign(db, config)).assigned.get(id);

const roomInFleet = async (db: Db): Promise<number> =>
  Math.max(0, LIMITS.servers - (await db.$count(servers, not(isRetired))));

/** The caller must hold the locks on the catalog and on probes. */
async function register(tx: Db, config: Config): Promise<Map<number, AssignedProbe>> {
  const fitting = (await assign(tx, config)).missing.slice(0, await roomInFleet(tx));
  if (fitting.length > 0) await tx.insert(servers).values(fitting).onConflictDoNothing();
  const { assigned } = await assign(tx, config);
  const rows = Array.from(assigned.keys(), (serverId) => ({ serverId }));
  await tx.delete(probes).where(not(isAmong(probes.serverId, [...assigned.keys()])));
  if (rows.length > 0) await tx.insert(probes).values(rows).onConflictDoNothing();
  return assigned;
}

const locked = <Result>(db: Db, work: (tx: Db) => Promise<Result>): Promise<Result> =>
  db.transaction(async (tx) => {
    await lock(tx, 'catalog');
    await lock(tx, 'probes');
    return work(tx);
  });

/** Whether any server has a probe, or had one until now. */
export const hasProbes = async (db: Db, config: Config): Promise<boolean> =>
  config.servers.some(({ probe }) => probe) || (await db.$count(probes)) > 0;

/** Returns the probes by server, having made sure that just these servers are known to have one. */
export async function syncProbes(
  db: Db,
  config: Config,
  report: (problem: string) => void,
): Promise<Map<number, AssignedProbe>> {
  const { assigned, missing } = await assign(db, config);
  const rows = await db.select({ serverId: probes.serverId }).from(probes);
  const hasRoom = missing.length > 0 && (await roomInFleet(db)) > 0;
  if (missing.length > 0 && !hasRoom) report(`a probe does not run, since ${FLEET_FULL}`);
  const agrees = rows.length === assigned.size && rows.every(({ serverId }) => assigned.has(serverId));
  return agrees && !hasRoom ? assigned : locked(db, (tx) => register(tx, config));
}

/** A server that is known, or the name of one that is to be added. */
async function findOrName(
  db: Db,
  given: string,
  environment?: string,
): Promise<ServerName & { id?: number }> {
  try {
    return await findServer(db, given, environment);
  } catch (error) {
    if ((error as RequestError).status !== 404) throw error;
    const name = cleanName(given);
    if (!name) throw new InputError(['name'], `must have from 1 to ${LIMITS.nameLength} characters`);
    return { name, environment: environment ?? DEFAULT_ENVIRONMENT };
  }
}

/** Which server a request is about, and the settings that it has now. */
export async function readSettings(
  db: Db,
  config: Config,
  name: string,
  environment: string | undefined,
): Promise<{ server: ServerName & { id?: number }; stored: ServerSettings; probe?: AssignedProbe }> {
  const server = await findOrName(db, name, environment);
  const [row] = await db.select().from(serverSettings).where(isEntryOf(server));
  const probe = server.id === undefined ? undefined : await readProbeOf(db, config, server.id);
  return { server, stored: (row?.value ?? {}) as ServerSettings, probe };
}

/** Changes a server's settings. A probe adds its server to the fleet, and brings back one that was retired. */
export function changeSettings(
  db: Db,
  config: Config,
  where: { name: string; environment?: string },
  given: SettingsChange | ((stored: ServerSettings) => SettingsChange),
): Promise<ServerName> {
  return locked(db, async (tx) => {
    const { server, stored, probe } = await readSettings(tx, config, where.name, where.environment);
    const { name, environment } = server;
    const change = typeof given === 'function' ? given(stored) : given;
    if (change.probe !== undefined && probe?.source === 'file')
      throw new RequestError(409, 'this probe comes from the configuration, and can only be changed there');
    if (change.probe && name.includes('*')) throw new InputError(['name'], NEEDS_EXACT_NAME);
    if (change.probe && environment.includes('*')) throw new InputError(['environment'], NEEDS_EXACT_NAME);
    if (change.probe && server.id === undefined && (await roomInFleet(tx)) === 0)
      throw new RequestError(409, FLEET_FULL);

    const value = applyChange(change, stored);
    // Under a mistyped name, an owner or an objective would be kept where no page shows it.
    if (server.id === undefined && !value.probe && Object.values(change).some(Boolean))
      await findServer(tx, where.name, where.environment);
    await tx.delete(serverSettings).where(isEntryOf(server));
    if (Object.values(value).some((setting) => setting !== undefined))
      await tx.insert(serverSettings).values({ server: name, environment, value });
    if (change.probe && server.id !== undefined) await restore(tx, { id: server.id });
    if (change.probe !== undefined) await register(tx, config);
    return { name, environment };
  });
}
