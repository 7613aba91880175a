/** What the entries under `servers` add up to for one server. Probes have their own rules, in ./assign-probes.ts. */
import { eq, sql } from 'drizzle-orm';
import { getOrAdd, groupBy } from '../../model/collections';
import type { ServerName } from '../../model/names';
import { type Objective, subjectOfObjective } from '../../model/objective';
import type { Db } from '../../store/db/database';
import { serverSettings } from '../../store/db/probe-schema';
import { aliases, servers } from '../../store/db/schema';
import { byExactness, matchesServer } from '../state/server-pattern';
import type { ServerEntry, ServerSettings } from './entry';
import type { Ownership } from './ownership';

export interface SetObjective extends Objective {
  source: ServerEntry['source'];
  /** A pattern of servers set it, and not the server's own name. */
  byPattern: boolean;
}

export interface Profile extends Ownership {
  objectives: SetObjective[];
  /** Where the owner and the runbook were set. */
  sources: Record<keyof Ownership, ServerEntry['source'] | null>;
}

export type ProfileOf = (server: ServerName) => Profile;

type EntriesOf = (server: ServerName) => ServerEntry[];

const keyOf = ({ name, environment }: ServerName): string => `${environment}\n${name.toLowerCase()}`;

/** Finds a server's entries, the least exact first. Each round asks for the whole fleet's, so the answers are kept. */
function indexOf(entries: readonly ServerEntry[]): EntriesOf {
  const ANY = '*';
  const byName = groupBy(entries.entries(), ([, { server }]) =>
    /[*,]/.test(server) ? ANY : server.toLowerCase(),
  );
  const found = new Map<string, ServerEntry[]>();
  return (server) =>
    getOrAdd(found, keyOf(server), () =>
      [...new Set([ANY, server.name.toLowerCase()])]
        .flatMap((name) => byName.get(name) ?? [])
        .filter(([, entry]) => matchesServer(entry, server))
        .toSorted(([aAt, a], [bAt, b]) => byExactness(server)(a, b) || aAt - bAt)
        .map(([, entry]) => entry),
    );
}

/** Objectives compete only if they are for the same tool, as thresholds do. */
function objectivesIn(entries: readonly ServerEntry[]): SetObjective[] {
  const winners = new Map<string, SetObjective>();
  for (const { objective, source, server } of entries) {
    if (objective?.length === 0) winners.clear();
    const byPattern = source === 'file' && server.includes('*');
    for (const one of objective ?? []) winners.set(subjectOfObjective(one), { ...one, source, byPattern });
  }
  return [...winners.values()];
}

/** A name that was merged into a server. */
type Alias = ServerName & { alias: string };

const isForAll = ({ server }: ServerEntry): boolean => server === '*';

/** What the file says of a merged name fills the gaps of the server that is kept, so that a rename does not orphan it. */
function withAliases(own: readonly ServerEntry[], ofAliases: readonly ServerEntry[]): ServerEntry[] {
  const inherited = ofAliases
    .filter((entry) => !own.includes(entry))
    // `none` spared only the old name.
    .map((entry) => (entry.objective?.length === 0 ? { ...entry, objective: undefined } : entry));
  return [...own.filter(isForAll), ...inherited, ...own.filter((entry) => !isForAll(entry))];
}

const indexes = new WeakMap<readonly ServerEntry[], EntriesOf>();

/** The more exact entry wins, key by key. One from the browser names its server exactly, and comes after the file's. */
export function profilesOf(
  fromFile: readonly ServerEntry[],
  fromBrowser: readonly ServerEntry[],
  merged: readonly Alias[] = [],
): ProfileOf {
  const entriesOf = indexes.get(fromFile) ?? indexOf(fromFile);
  indexes.set(fromFile, entriesOf);
  const stored = new Map(fromBrowser.map((entry) => [keyOf({ ...entry, name: entry.server }), entry]));
  const aliasesOf = groupBy(merged, keyOf);
  return (server) => {
    const ofAliases = aliasesOf
      .get(keyOf(server))
      ?.flatMap(({ alias }) => entriesOf({ ...server, name: alias }));
    const own = entriesOf(server);
    const entries = (ofAliases ? withAliases(own, ofAliases) : own).concat(stored.get(keyOf(server)) ?? []);
    const [owner, runbook] = [entries.findLast((one) => one.owner), entries.findLast((one) => one.runbook)];
    return {
      owner: owner?.owner ?? null,
      runbook: runbook?.runbook ?? null,
      objectives: objectivesIn(entries),
      sources: { owner: owner?.source ?? null, runbook: runbook?.source ?? null },
    };
  };
}

const NO_ENTRIES: ServerEntry[] = [];

const readAliases = (db: Db): Promise<Alias[]> =>
  db
    .select({ name: servers.name, environment: servers.environment, alias: aliases.name })
    .from(aliases)
    .innerJoin(servers, eq(servers.id, aliases.serverId))
    .orderBy(aliases.id);

export async function readProfiles(
  db: Db,
  { servers: fromFile = NO_ENTRIES }: { servers?: readonly ServerEntry[] },
): Promise<ProfileOf> {
  const { server, environment, value } = serverSettings;
  const withoutProbe = sql`(${value} - 'probe')`;
  const rows = await db
    .select({ server, environment, settings: withoutProbe.mapWith(value) })
    .from(serverSettings)
    .where(sql`${withoutProbe} <> '{}'`);
  return profilesOf(
    fromFile,
    rows.map(({ settings, ...where }) => ({ ...(settings as ServerSettings), ...where, source: 'browser' })),
    fromFile.length > 0 ? await readAliases(db) : [],
  );
}
