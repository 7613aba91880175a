import { and, eq, not, type SQL, sql } from 'drizzle-orm';
import { OUTCOMES } from '../../../protocol/conventions';
import { RequestError } from '../../model/errors';
import { cleanName } from '../../model/names';
import { isAmong } from '../db/bulk';
import { equalsIfGiven } from '../db/conditions';
import type { Db } from '../db/database';
import { probes } from '../db/probe-schema';
import { aliases, servers } from '../db/schema';
import { dayRollups, totals } from '../db/rollup-schema';

export type ServerRow = typeof servers.$inferSelect;
export type NamedServer = Pick<ServerRow, 'id' | 'name' | 'environment'>;

export const isRetired: SQL = sql`coalesce(${servers.retiredAt} >= coalesce(${servers.lastSeenAt}, '-infinity'), false)`;

export const hasRetired = ({ retiredAt, lastSeenAt }: ServerRow): boolean =>
  (retiredAt ?? -1) >= (lastSeenAt ?? 0);

/** Leaves out servers with no data and no probe. Those arise when a call moves from the name that a caller or proxy gave to the server's own. */
async function readServersWithData(db: Db, where: SQL | undefined): Promise<ServerRow[]> {
  const rows = await db
    .select({
      server: servers,
      isSure: sql<boolean>`servers.reports
        or exists (select from ${probes} where server_id = servers.id)
        or exists (select from ${totals} where server_id = servers.id and series_id > 0 and value > 0)`,
    })
    .from(servers)
    .where(where)
    .orderBy(servers.environment, servers.name);
  const doubtful = rows.flatMap(({ server, isSure }) => (isSure ? [] : server.id));
  // Totals count only tool calls.
  const others =
    doubtful.length === 0
      ? []
      : await db
          .selectDistinct({ id: dayRollups.serverId })
          .from(dayRollups)
          .where(and(isAmong(dayRollups.serverId, doubtful), sql.raw(`${OUTCOMES.join(' + ')} > 0`)));
  return rows.flatMap(({ server, isSure }) =>
    isSure || others.some(({ id }) => id === server.id) ? server : [],
  );
}

export const readUnretired = (db: Db): Promise<ServerRow[]> =>
  db.select().from(servers).where(not(isRetired));

export function readServers(db: Db, environment?: string): Promise<ServerRow[]> {
  return readServersWithData(db, and(not(isRetired), equalsIfGiven(servers.environment, environment)));
}

export const readRetired = (db: Db, environment?: string): Promise<ServerRow[]> =>
  readServersWithData(db, and(isRetired, equalsIfGiven(servers.environment, environment)));

export async function readEnvironments(db: Db): Promise<string[]> {
  return [...new Set((await readServers(db)).map(({ environment }) => environment))].toSorted();
}

async function findAlias(db: Db, name: string, environment?: string): Promise<ServerRow | undefined> {
  const [found] = await db
    .select({ server: servers })
    .from(aliases)
    .innerJoin(servers, eq(servers.id, aliases.serverId))
    .where(
      and(
        sql`lower(${aliases.name}) = lower(${name}::text)`,
        equalsIfGiven(aliases.environment, environment),
      ),
    );
  return found?.server;
}

/** Returns the server that the query names, or else the fleet. A trace is also looked for on retired servers. */
export async function chooseServers(
  db: Db,
  { server, environment, trace }: { server?: string; environment?: string; trace?: string },
): Promise<ServerRow[]> {
  if (server) return [await findServer(db, server, environment)];
  return trace
    ? readServersWithData(db, equalsIfGiven(servers.environment, environment))
    : readServers(db, environment);
}

/** Letter case matters only between servers that differ in nothing else. */
export async function findServer(db: Db, given: string, environment: string | undefined): Promise<ServerRow> {
  const name = cleanName(given) ?? '';
  const similar = await readServersWithData(db, sql`lower(${servers.name}) = lower(${name}::text)`);
  const here = similar.filter((server) => environment === undefined || server.environment === environment);
  const exact = here.filter((server) => server.name === name);
  const matches = exact.length > 0 ? exact : here;

  const first = matches[0] ?? (await findAlias(db, name, environment));
  if (!first) {
    const where = environment === undefined ? '' : ` in the environment "${environment}"`;
    throw new RequestError(404, `no server named "${name}" has reported${where}`);
  }
  if (matches.length <= 1) return first;
  const environments = [...new Set(matches.map((server) => server.environment))];
  const message =
    environments.length > 1
      ? `"${name}" exists in several environments: set environment to one of ${environments.join(', ')}`
      : `"${name}" could be any of ${matches.map((server) => server.name).join(', ')}`;
  throw new RequestError(400, message, { environments });
}
