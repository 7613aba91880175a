/** What the entries under `servers` add up to for one server. Probes have their own rules, in ./assign-probes.ts. */
import { sql } from 'drizzle-orm';
import { getOrAdd, groupBy } from '../../model/collections';
import type { ServerName } from '../../model/names';
import { type Objective, subjectOfObjective } from '../../model/objective';
import type { Db } from '../../store/db/database';
import { serverSettings } from '../../store/db/probe-schema';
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

const indexes = new WeakMap<readonly ServerEntry[], EntriesOf>();

/** The more exact entry wins, key by key. One from the browser names its server exactly, and comes after the file's. */
export function profilesOf(fromFile: readonly ServerEntry[], fromBrowser: readonly ServerEntry[]): ProfileOf {
  const entriesOf = indexes.get(fromFile) ?? indexOf(fromFile);
  indexes.set(fromFile, entriesOf);
  const stored = new Map(fromBrowser.map((entry) => [keyOf({ ...entry, name: entry.server }), entry]));
  return (server) => {
    const entries = entriesOf(server).concat(stored.get(keyOf(server)) ?? []);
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

export async function readProfiles(
  db: Db,
  { servers = NO_ENTRIES }: { servers?: readonly ServerEntry[] },
): Promise<ProfileOf> {
  const { server, environment, value } = serverSettings;
  const withoutProbe = sql`(${value} - 'probe')`;
  const rows = await db
    .select({ server, environment, settings: withoutProbe.mapWith(value) })
    .from(serverSettings)
    .where(sql`${withoutProbe} <> '{}'`);
  return profilesOf(
    servers,
    rows.map(({ settings, ...where }) => ({ ...(settings as ServerSettings), ...where, source: 'browser' })),
  );
}
