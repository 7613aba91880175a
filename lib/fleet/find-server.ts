import { eq, sql } from 'drizzle-orm';
import type { Db } from '../db/database';
import { servers } from '../db/schema';
import { RequestError } from '../errors';
import { cleanName } from '../ingest/names';

export type ServerRow = typeof servers.$inferSelect;

export function readServers(db: Db, environment?: string): Promise<ServerRow[]> {
  return db
    .select()
    .from(servers)
    .where(environment === undefined ? undefined : eq(servers.environment, environment));
}

/** The one that `server` names, or else all. */
export async function chooseServers(
  db: Db,
  query: { server?: string; environment?: string },
): Promise<ServerRow[]> {
  return query.server
    ? [await findServer(db, query.server, query.environment)]
    : readServers(db, query.environment);
}

/** Letter case matters only between servers that differ in nothing else. */
export async function findServer(db: Db, given: string, environment: string | undefined): Promise<ServerRow> {
  const name = cleanName(given) ?? '';
  const similar = await db
    .select()
    .from(servers)
    .where(sql`lower(${servers.name}) = lower(${name}::text)`)
    .orderBy(servers.environment, servers.name);
  const here = similar.filter((server) => environment === undefined || server.environment === environment);
  const exact = here.filter((server) => server.name === name);
  const matches = exact.length > 0 ? exact : here;

  const [first] = matches;
  if (!first) {
    const where = environment === undefined ? '' : ` in the environment "${environment}"`;
    throw new RequestError(404, `no server named "${name}" has reported${where}`);
  }
  if (matches.length === 1) return first;
  const environments = [...new Set(matches.map((server) => server.environment))];
  const message =
    environments.length > 1
      ? `"${name}" exists in several environments: set environment to one of ${environments.join(', ')}`
      : `"${name}" could be any of ${matches.map((server) => server.name).join(', ')}`;
  throw new RequestError(400, message, { environments });
}
