import { and, eq, ne, notInArray, type SQL, sql } from 'drizzle-orm';
import { z } from 'zod';
import { idsOf } from '../../model/collections';
import { OTHER } from '../../model/names';
import { flag, object, text, where } from '../../model/shapes';
import { isAmong } from '../../store/db/bulk';
import type { Db } from '../../store/db/database';
import { series, servers } from '../../store/db/schema';
import { clientNames } from '../../store/db/tuning-schema';
import { isRetired, readRetired, readServers } from '../../store/servers/find-server';

const MAX_MATCHES = 12;
const MAX_WORDS = 5;

export const matchSchema = object({
  kind: z.enum(['server', 'tool', 'job', 'client']),
  name: text,
  ...where,
  server: text.describe('For a client, one of the servers that it calls.'),
  retired: flag,
});
export type Match = z.infer<typeof matchSchema>;

const has = (text: SQL, word: string): SQL => sql`strpos(lower(${text}), lower(${word}::text))`;

function findClients(db: Db, serverIds: number[], words: readonly string[]): Promise<Match[]> {
  const name = sql<string>`min(${clientNames.name})`;
  return db
    .select({
      kind: sql<'client'>`'client'`,
      name,
      server: sql<string>`min(${servers.name})`,
      environment: servers.environment,
      retired: sql<boolean>`false`,
    })
    .from(clientNames)
    .innerJoin(servers, eq(servers.id, clientNames.serverId))
    .where(
      and(
        isAmong(clientNames.serverId, serverIds),
        notInArray(clientNames.name, ['', OTHER]),
        ...words.map(
          (word) => sql`${has(sql`concat_ws(' ', ${clientNames.name}, ${servers.environment})`, word)} > 0`,
        ),
      ),
    )
    .groupBy(servers.environment, sql`lower(${clientNames.name})`)
    .orderBy(name, servers.environment)
    .limit(MAX_MATCHES);
}

/** Servers, tools, jobs and clients that have every word in their names. A name that begins with the text comes first, and what is retired last. */
export async function search(
  db: Db,
  { q = '', environment }: { q?: string; environment?: string },
): Promise<{ matches: Match[] }> {
  const words = q.normalize().toLowerCase().split(/\s+/).filter(Boolean).slice(0, MAX_WORDS);
  const [active, retired] = await Promise.all([readServers(db, environment), readRetired(db, environment)]);
  const all = [...active, ...retired];
  const clients = words.length === 0 ? [] : await findClients(db, idsOf(active), words);
  const tools =
    words.length === 0
      ? []
      : await db
          .select({
            kind: sql<Match['kind']>`${series.kind}`,
            name: series.name,
            server: servers.name,
            environment: servers.environment,
            retired: sql<boolean>`${isRetired}`,
          })
          .from(series)
          .innerJoin(servers, eq(servers.id, series.serverId))
          .where(
            and(
              isAmong(
                series.serverId,
                all.map(({ id }) => id),
              ),
              ne(series.kind, 'method'),
              ...words.map(
                (word) =>
                  sql`${has(sql`concat_ws(' ', ${series.name}, ${servers.name}, ${servers.environment})`, word)} > 0`,
              ),
            ),
          )
          .orderBy(
            isRetired,
            sql`${has(sql`${series.name}`, words[0]!)} <> 1`,
            servers.name,
            series.name,
            series.id,
          )
          .limit(MAX_MATCHES);
  const own = all
    .filter((server) =>
      words.every((word) => `${server.name} ${server.environment}`.toLowerCase().includes(word)),
    )
    .map((server): Match => ({
      kind: 'server',
      name: server.name,
      server: server.name,
      environment: server.environment,
      retired: retired.includes(server),
    }))
    .toSorted((a, b) => a.name.localeCompare(b.name));
  const leads = ({ name }: Match): number => Number(name.toLowerCase().startsWith(words[0] ?? ''));
  const best = [...own, ...clients, ...tools].toSorted(
    (a, b) => Number(a.retired) - Number(b.retired) || leads(b) - leads(a),
  );
  return { matches: best.slice(0, MAX_MATCHES) };
}
