import fs from 'node:fs';
import path from 'node:path';
import type { PGlite } from '@electric-sql/pglite';
import { sql } from 'drizzle-orm';
import { drizzle } from 'drizzle-orm/pglite';
import { type Database, type Db, rowsOf } from '../database';
import { sharingMemory } from '../memory';
import { outage } from '../outage';
import { JOURNAL_SCHEMA, migrate, storedVersion } from '../versions';
import { type Client, Connection } from './connection';
import { lockDirectory } from './directory-lock';

/** Ingest stops short of a full disk, so that pages, alerts and the dropping of old data go on. */
const FREE_MIB = { toIngest: 64, toStart: 20 };

function freeBytesIn(directory: string): number {
  const { bavail, bsize } = fs.statfsSync(directory);
  return bavail * bsize;
}

function checkRoom(directory: string, mib: number): void {
  if (freeBytesIn(directory) < mib * 2 ** 20) throw outage(`the disk is full: it has under ${mib} MiB free`);
}

/** PGlite has no autovacuum and no checkpointer, so this does their work. */
async function maintain(db: Db): Promise<void> {
  await db.execute(sql`select pg_stat_force_next_flush()`);
  const worn = await rowsOf<{ name: string }>(
    db,
    sql`select relid::regclass::text as name from pg_stat_user_tables
      where n_dead_tup > 500 + n_live_tup / 10 or n_mod_since_analyze > 500 + n_live_tup / 5`,
  );
  for (const { name } of worn) await db.execute(sql.raw(`vacuum (analyze) ${name}`));
  await db.execute(sql`checkpoint`);
}

export async function openEmbedded(
  dataDirectory: string,
  { skipMigrations = false } = {},
): Promise<Database> {
  const root = path.resolve(dataDirectory);
  const directory = path.join(root, 'postgres');
  if (skipMigrations && !fs.existsSync(directory)) throw new Error(`there is no database in ${root}`);
  fs.mkdirSync(root, { recursive: true, mode: 0o700 });
  const unlock = lockDirectory(root);
  const connection = new Connection(directory, () => checkRoom(root, FREE_MIB.toStart));
  const close = (): Promise<void> => connection.close().then(unlock);
  const withMemory = sharingMemory();
  const dbOn = (client: Client): Db => withMemory(drizzle({ client: client as unknown as PGlite }));
  const dbIn: Database['dbIn'] = (lane, signal) => dbOn(connection.clientFor(lane, signal));
  const urgent = connection.clientFor('urgent');
  const forIngest: Client = {
    query: urgent.query,
    async transaction(work) {
      checkRoom(root, FREE_MIB.toIngest);
      return urgent.transaction(work);
    },
  };
  const [db, slowDb] = [dbIn('people'), dbIn('background')];
  try {
    const version = await storedVersion(db);
    if (!skipMigrations) await db.transaction((tx) => migrate(tx, JOURNAL_SCHEMA, version));
  } catch (error) {
    await close();
    throw error;
  }
  return {
    db,
    ingestDb: dbOn(forIngest),
    dbIn,
    slowDb,
    description: `embedded Postgres in ${root}`,
    freeBytes: () => Math.max(0, freeBytesIn(root) - FREE_MIB.toIngest * 2 ** 20),
    ping: () => Promise.resolve(),
    maintain: () => maintain(slowDb),
    close,
  };
}
