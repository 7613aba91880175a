import { inArray, not, sql } from 'drizzle-orm';
import { getOrAdd, pick } from '../model/collections';
import { LIMITS } from '../model/limits';
import { OTHER, type ServerName } from '../model/names';
import { unnest } from '../store/db/bulk';
import type { Db } from '../store/db/database';
import { lock } from '../store/db/locks';
import { aliases, catalogChanges, series, servers } from '../store/db/schema';
import { isRetired } from '../store/servers/find-server';
import type { IngestItem, Subject } from './item';

type Named = Pick<Subject, 'kind' | 'name'>;
type SeriesName = Named & { serverId: number };
/** The name is added only while its server has fewer than `maxNames` of its kind. */
type WantedSeries = SeriesName & { maxNames: number };

const serverKey = ({ environment, name }: ServerName): string => `${environment}\n${name}`;
const KINDS = { tool: 0, method: 1, job: 2 };
const groupKey = (serverId: number, kind: Subject['kind']): number => 3 * serverId + KINDS[kind];

function maxNamesFor({ subject, span }: Extract<IngestItem, { type: 'request' }>): number {
  if (span.outcome === 'caller_error' && !subject.registered) return 0;
  if (subject.kind === 'method') return LIMITS.methodsPerServer;
  return span.outcome === 'error' && !subject.registered ? LIMITS.toolsNamedByErrors : LIMITS.toolsPerServer;
}

/** Thrown to roll back a transaction that used outdated ids. */
export const STALE = new Error('the catalog has changed');

/** Maps the names of servers and their tools to ids. Each process caches them until an alias changes. */
export class Catalog {
  /** By environment, and then by name. */
  readonly #servers = new Map<string, Map<string, number>>();
  readonly #series = new Map<number, Map<string, number>>();

  #changes = 0;

  /** Throws `STALE` if aliases have changed. Call it under a server's lock, which keeps them from changing meanwhile. */
  async assertCurrent(tx: Db): Promise<void> {
    const changes = await tx.$count(catalogChanges);
    if (changes === this.#changes) return;
    this.#changes = changes;
    this.#servers.clear();
    this.#series.clear();
    throw STALE;
  }

  /** Returns `undefined` for a server that the fleet had no room for. */
  serverId(server: ServerName): number | undefined {
    return this.#servers.get(server.environment)?.get(server.name);
  }

  seriesId(serverId: number, { kind, name }: Named): number | undefined {
    const names = this.#series.get(groupKey(serverId, kind));
    return names?.get(name) ?? names?.get(OTHER);
  }

  /** Registers the names that are new, as far as the limits allow. */
  async register(db: Db, items: readonly IngestItem[]): Promise<void> {
    const origins = items.flatMap((item) =>
      'origin' in item && !this.serverId(item.origin) ? item.origin : [],
    );
    if (origins.length > 0) await this.#registerServers(db, origins);

    const unnamed: WantedSeries[] = [];
    const want = (serverId: number, { kind, name }: Named, maxNames: number): void => {
      if (!this.#series.get(groupKey(serverId, kind))?.has(name))
        unnamed.push({ serverId, kind, name, maxNames });
    };
    for (const item of items) {
      const serverId = 'origin' in item && this.serverId(item.origin);
      if (!serverId) continue;
      if (item.type === 'request') want(serverId, item.subject, maxNamesFor(item));
      if ('job' in item && item.job)
        want(serverId, { kind: 'job', name: item.job.name }, LIMITS.jobKindsPerServer);
    }
    if (unnamed.length > 0) await this.#registerSeries(db, unnamed);
  }

  async #registerServers(db: Db, wanted: ServerName[]): Promise<void> {
    const columns = pick(servers, 'id', 'environment', 'name');
    const rows = await db.transaction(async (tx) => {
      await lock(tx, 'catalog');
      const active = await tx.$count(servers, not(isRetired));
      const renamed = await tx
        .select({ id: aliases.serverId, environment: aliases.environment, name: aliases.name })
        .from(aliases);
      const known = [...(await tx.select(columns).from(servers)), ...renamed];
      const missing = new Map(
        wanted.map((server) => [serverKey(server), pick(server, 'environment', 'name')]),
      );
      for (const server of known) missing.delete(serverKey(server));
      const fitting = [...missing.values()].slice(0, Math.max(0, LIMITS.servers - active));
      return fitting.length > 0
        ? [...known, ...(await tx.insert(servers).values(fitting).returning(columns))]
        : known;
    });
    for (const { id, environment, name } of rows)
      getOrAdd(this.#servers, environment, () => new Map()).set(name, id);
  }

  async #registerSeries(db: Db, wanted: WantedSeries[]): Promise<void> {
    const serverIds = [...new Set(wanted.map(({ serverId }) => serverId))];
    const read = (tx: Db): Promise<(SeriesName & { id: number })[]> =>
      tx
        .select(pick(series, 'id', 'serverId', 'kind', 'name'))
        .from(series)
        .where(inArray(series.serverId, serverIds));

    const rows = await db.transaction(async (tx) => {
      await lock(tx, 'catalog');
      const known = await read(tx);
      const added = namesToAdd(known, wanted);
      if (added.length === 0) return known;
      const values = unnest(pick(series, 'serverId', 'kind', 'name'), added);
      await tx.execute(sql`insert into ${series} (server_id, kind, name) ${values}`);
      return read(tx);
    });
    for (const { id, serverId, kind, name } of rows)
      getOrAdd(this.#series, groupKey(serverId, kind), () => new Map()).set(name, id);
  }
}

function namesToAdd(known: SeriesName[], wanted: WantedSeries[]): SeriesName[] {
  const groups = new Map<number, Set<string>>();
  const namesOf = (serverId: number, kind: Subject['kind']): Set<string> =>
    getOrAdd(groups, groupKey(serverId, kind), () => new Set());
  for (const { serverId, kind, name } of known) namesOf(serverId, kind).add(name);

  const added: SeriesName[] = [];
  // The names that are most likely to be real get the free places first.
  for (const { serverId, kind, name: own, maxNames } of wanted.toSorted((a, b) => b.maxNames - a.maxNames)) {
    const names = namesOf(serverId, kind);
    const name = names.has(own) || names.size - Number(names.has(OTHER)) < maxNames ? own : OTHER;
    if (!names.has(name)) added.push({ serverId, kind, name });
    names.add(name);
  }
  return added;
}
