import { sql } from 'drizzle-orm';
import { readMigrationFiles } from 'drizzle-orm/migrator';
import { packagePath } from '../../model/paths';
import { type Db, rowsOf } from './database';

/** Drizzle's default table is avoided, since another program in the same database would share it. */
export const MIGRATIONS = {
  migrationsFolder: packagePath('drizzle'),
  migrationsTable: 'tailwatch_migrations',
};

/** A version of the schema is how many migrations have run. */
export const programVersion = (): number => readMigrationFiles(MIGRATIONS).length;

export function refuseNewer(what: string, version: number): void {
  if (version <= programVersion()) return;
  throw new Error(
    `${what} is from a newer Tailwatch: its schema is version ${version}, and this program knows up to ${programVersion()}. Upgrade Tailwatch`,
  );
}

/** Returns 0 for a database that Tailwatch has never used, and refuses one from a newer Tailwatch. */
export async function storedVersion(db: Db): Promise<number> {
  const table = `drizzle.${MIGRATIONS.migrationsTable}`;
  const [exists] = await rowsOf(db, sql`select 1 where to_regclass(${table}::text) is not null`);
  const version = exists ? await db.$count(sql.raw(table)) : 0;
  refuseNewer('the database', version);
  return version;
}
