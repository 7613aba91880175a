/** Decides which of a server's clients have rollups of their own, so that a session id in a name cannot add rows without end. */
import { and, eq, gte, ne, notInArray, or, type SQL, sql } from 'drizzle-orm';
import { getOrAdd, groupBy } from '../../model/collections';
import { LIMITS } from '../../model/limits';
import { OTHER } from '../../model/names';
import { DAY, floorTo } from '../../model/time';
import type { CallChange } from '../calls/store-spans';
import { hasKeyIn, isAmong, selectRows } from '../db/bulk';
import type { Db } from '../db/database';
import { type ClientName, clientNames } from '../db/tuning-schema';
import { type ClientSeries, clientSeriesId } from '../rollups/clients';

/** A client holds one of its server's places for this long after its last call. It keeps its name even then. */
const HOLDS_PLACE_MS = 7 * DAY;
const MAX_CACHED = 50_000;
const OTHERS = clientSeriesId(OTHER);
const NEED_NO_PLACE = [OTHERS, clientSeriesId('')];

/** Makes one of two rows for a client. The stored one must be called `old`. */
export const JOIN_CLIENT_NAMES: SQL = sql`on conflict (server_id, series_id) do update set last_at = greatest(old.last_at, excluded.last_at)`;

type Key = Pick<ClientName, 'serverId' | 'seriesId'>;
/** One client's calls in a batch. */
type Seen = Omit<ClientName, 'foldedUntil'>;

/** A client's id has 30 bits, so both ids fit in one number. */
const keyOf = (serverId: number, seriesId: number): number => serverId * 2 ** 31 + seriesId;
const keyOfRow = ({ serverId, seriesId }: Key): number => keyOf(serverId, seriesId);

function clientsIn(changes: readonly CallChange[]): Seen[] {
  const seen = new Map<number, Seen>();
  for (const { call } of changes) {
    const { serverId, caller, endedAt } = call;
    if (!caller) continue;
    const seriesId = clientSeriesId(caller.client);
    const own = getOrAdd(seen, keyOf(serverId, seriesId), () => ({
      serverId,
      seriesId,
      name: caller.client,
      lastAt: endedAt,
    }));
    own.lastAt = Math.max(own.lastAt, endedAt);
  }
  return [...seen.values()];
}

const lastOf = (all: readonly Seen[]): number => all.reduce((last, { lastAt }) => Math.max(last, lastAt), 0);

/** Gives each server's free places to its new clients, and notes that the rest were folded. */
async function placeNew(tx: Db, fresh: readonly Seen[], now: number): Promise<ClientName[]> {
  if (fresh.length === 0) return [];
  const byServer = groupBy(fresh, ({ serverId }) => serverId);
  const heldFrom = fresh.reduce((first, { lastAt }) => Math.min(first, lastAt), now) - HOLDS_PLACE_MS;
  const isOthers = eq(clientNames.seriesId, OTHERS);
  const stored = await tx
    .select({
      serverId: clientNames.serverId,
      taken: sql<number>`(count(*) filter (where ${notInArray(clientNames.seriesId, NEED_NO_PLACE)}))::int`,
      foldedUntil: sql`max(${clientNames.lastAt}) filter (where ${isOthers})`.mapWith(clientNames.lastAt),
    })
    .from(clientNames)
    .where(
      and(
        isAmong(clientNames.serverId, [...byServer.keys()]),
        or(isOthers, gte(clientNames.lastAt, heldFrom)),
      ),
    )
    .groupBy(clientNames.serverId);
  const storedOf = new Map(stored.map((row) => [row.serverId, row]));
  return [...byServer].flatMap(([serverId, own]) => {
    const { taken = 0, foldedUntil = null } = storedOf.get(serverId) ?? {};
    let free = LIMITS.clientsPerServer - taken;
    const [rows, folded]: [ClientName[], Seen[]] = [[], []];
    for (const one of own) {
      if (one.name === '') rows.push({ ...one, foldedUntil: null });
      else if (one.seriesId !== OTHERS && free-- > 0) rows.push({ ...one, foldedUntil });
      else folded.push(one);
    }
    // The database keeps whole milliseconds.
    const others = {
      serverId,
      seriesId: OTHERS,
      name: OTHER,
      lastAt: Math.ceil(lastOf(folded)),
      foldedUntil: null,
    };
    return folded.length > 0 ? [...rows, others] : rows;
  });
}

export class ClientNames {
  /** Only rows that were read are cached, since a write may be rolled back. */
  readonly #cached = new Map<number, ClientName>();

  /**
   * Stores the names in a batch, and says where each call is counted. A call gets the same answer when a later span takes
   * it back. A client that has called today costs no statement. The caller must hold the servers' locks.
   */
  async register(tx: Db, changes: readonly CallChange[], now: number): Promise<ClientSeries> {
    const seen = clientsIn(changes);
    // Another transaction may empty the cache while this one waits.
    const rows = new Map(seen.map((one) => [keyOfRow(one), this.#cached.get(keyOfRow(one))]));
    const isNews = (one: Seen): boolean =>
      (rows.get(keyOfRow(one))?.lastAt ?? -Infinity) < floorTo(one.lastAt, DAY);
    for (const row of await this.#read(tx, seen.filter(isNews))) rows.set(keyOfRow(row), row);

    const [changed, fresh]: [ClientName[], Seen[]] = [[], []];
    for (const one of seen.filter(isNews)) {
      const known = rows.get(keyOfRow(one));
      if (known) changed.push({ ...known, lastAt: one.lastAt });
      else fresh.push(one);
    }
    changed.push(...(await placeNew(tx, fresh, now)));
    for (const row of changed) rows.set(keyOfRow(row), row);
    if (changed.length > 0)
      await tx.execute(
        sql`insert into ${clientNames} as old ${selectRows(clientNames, changed)} ${JOIN_CLIENT_NAMES}`,
      );
    return (serverId, client, endedAt) => {
      const row = rows.get(keyOf(serverId, clientSeriesId(client)));
      return row && endedAt > (row.foldedUntil ?? -Infinity) ? row.seriesId : OTHERS;
    };
  }

  async #read(tx: Db, wanted: readonly Key[]): Promise<ClientName[]> {
    if (wanted.length === 0) return [];
    const stored = await tx
      .select()
      .from(clientNames)
      .where(and(hasKeyIn(clientNames, ['serverId', 'seriesId'], wanted), ne(clientNames.seriesId, OTHERS)));
    if (this.#cached.size > MAX_CACHED) this.#cached.clear();
    for (const row of stored) this.#cached.set(keyOfRow(row), row);
    return stored;
  }
}
