import { sql } from 'drizzle-orm';
import { type MigrationMeta, readMigrationFiles } from 'drizzle-orm/migrator';
import { packagePath } from '../../model/paths';
import { type Db, rowsOf } from './database';

/** The table that lists the migrations that have run. Drizzle's default name is avoided, since another program would share it. */
export const JOURNAL = 'tailwatch_migrations';
/** Where the journal is for tables in `public`. For tables in any other schema, it stands beside them. */
export const JOURNAL_SCHEMA = 'drizzle';

const readMigrations = (): MigrationMeta[] =>
  readMigrationFiles({ migrationsFolder: packagePath('drizzle') });

/** A version of the schema is how many migrations have run. */
export const programVersion = (): number => readMigrations().length;

/** The tables that the migrations up to a version create. */
export const tablesOfVersion = (version: number): string[] =>
  readMigrations()
    .slice(0, version)
    .flatMap((migration) => migration.sql.join('').match(/(?<=CREATE TABLE ")\w+/gi) ?? []);

export function refuseNewer(what: string, version: number): void {
  if (version <= programVersion()) return;
  throw new Error(
    `${what} is from a newer Tailwatch: its schema is version ${version}, and this program knows up to ${programVersion()}. Upgrade Tailwatch`,
  );
}

/** Returns 0 for a database that Tailwatch has never used, and refuses one from a newer Tailwatch. */
export async function storedVersion(db: Db, journalSchema?: string): Promise<number> {
  const inSchema = sql`to_regclass(format('%I.%I', ${journalSchema ?? JOURNAL_SCHEMA}::text, ${JOURNAL}::text))`;
  const journal = journalSchema ? inSchema : sql`coalesce(to_regclass(${JOURNAL}::text), ${inSchema})`;
  const [row] = await rowsOf<{ name: string | null }>(db, sql`select ${journal}::text as name`);
  const version = row?.name ? await db.$count(sql.raw(row.name)) : 0;
  refuseNewer('the database', version);
  return version;
}

/** `if not exists` would not do, since it needs the right to create a schema even where there is one. */
export async function ensureSchema(db: Db, name: string): Promise<void> {
  const [exists] = await rowsOf(db, sql`select 1 from pg_namespace where nspname = ${name}::text`);
  if (!exists) await db.execute(sql`create schema ${sql.identifier(name)}`);
}

/**
 * Runs the migrations after `version`, in the caller's transaction. Drizzle Kit writes `"public".` before some names.
 * That is taken out, so that the search path alone decides where everything goes.
 */
export async function migrate(tx: Db, journalSchema: string, version: number): Promise<void> {
  const journal = sql`${sql.identifier(journalSchema)}.${sql.identifier(JOURNAL)}`;
  if (version === 0) {
    await ensureSchema(tx, journalSchema);
    await tx.execute(
      sql`create table if not exists ${journal} (id serial primary key, hash text not null, created_at bigint)`,
    );
  }
  for (const { sql: statements, hash, folderMillis } of readMigrations().slice(version)) {
    for (const statement of statements) await tx.execute(sql.raw(statement.replaceAll('"public".', '')));
    await tx.execute(sql`insert into ${journal} (hash, created_at) values (${hash}, ${folderMillis})`);
  }
}
