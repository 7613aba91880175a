/** Checks a Postgres server and brings its tables up to date, before any pool is opened. */
import { sql } from 'drizzle-orm';
import { drizzle } from 'drizzle-orm/postgres-js';
import type { Sql } from 'postgres';
import { innermost, rootCause } from '../../../model/errors';
import { distribute } from '../citus';
import type { Db } from '../database';
import { LOCK } from '../locks';
import { ensureSchema, migrate, storedVersion } from '../versions';
import { annexOf, findPlace, type Place, searchPathOf } from './place';

const OLDEST_VERSION = 15;
/** A table, an index or a type of that name exists. */
const NAME_TAKEN = ['42P07', '42710'];

/**
 * Two clients that take turns each keep one backend, unless a pooler lends those by the transaction. Such a pooler gives
 * both the same backend, or one client several. Nothing is set here, since that would reach other programs' sessions.
 */
export async function checkServer(one: Sql, other: Sql): Promise<void> {
  const turns = [one, one, other, other, one, other];
  const backends = new Map<number, Sql>();
  for (const client of turns) {
    const [row] = await client<
      { pid: number; major: number }[]
    >`select pg_backend_pid() as pid, current_setting('server_version_num')::int / 10000 as major`.simple();
    if (!row || row.major < OLDEST_VERSION) throw new Error(`Postgres ${OLDEST_VERSION} or later is needed`);
    const isShared = (backends.get(row.pid) ?? client) !== client;
    if (isShared || (!backends.has(row.pid) && [...backends.values()].includes(client)))
      throw new Error(
        "it is behind a pooler in transaction or statement mode, which would lose Tailwatch's locks and settings. Use the server's direct address, or a pooler in session mode",
      );
    backends.set(row.pid, client);
  }
}

const enterPlace = (db: Db, place: Place): Promise<unknown> =>
  db.execute(sql`select set_config('search_path', ${searchPathOf(place)}, false)`);

const isNameTaken = (error: unknown): boolean =>
  NAME_TAKEN.includes((innermost(error) as { code?: string }).code ?? '');

/** Returns the place, which has gained an annex if that was needed. */
async function migrateAt(db: Db, place: Place, version: number): Promise<Place> {
  try {
    await db.transaction(async (tx) => {
      await ensureSchema(tx, place.hasAnnex ? annexOf(place.schema) : place.schema);
      await enterPlace(tx, place);
      await migrate(tx, place.journal, version);
    });
    return place;
  } catch (error) {
    if (!isNameTaken(error)) throw error;
    // Stored data must still open, so an upgrade is not refused for a name that it happens to want.
    if (version > 0 && !place.hasAnnex) return migrateAt(db, { ...place, hasAnnex: true }, version);
    throw new Error(
      `another program has a name that Tailwatch needs in the schema ${place.schema} (${rootCause(error)}), and nothing was changed. Give Tailwatch a schema of its own, with ?schema=tailwatch in DATABASE_URL`,
    );
  }
}

/** The client must have one connection, so that it holds the lock from the first statement to the last. */
export async function prepare(
  client: Sql,
  named: string | undefined,
  skipMigrations: boolean,
): Promise<Place> {
  await client`select pg_advisory_lock(${LOCK.migrations}::int, 0)`;
  const db = drizzle(client);
  const found = await findPlace(db, named);
  const version = await storedVersion(db, found.journal);
  if (skipMigrations && version === 0) throw new Error('it holds no data of Tailwatch');
  if (skipMigrations) return found;
  const place = await migrateAt(db, found, version);
  await distribute(db);
  return place;
}
