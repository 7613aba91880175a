/** Decides which schema holds Tailwatch's tables. Tables that exist stay where they are. */
import { type SQL, sql } from 'drizzle-orm';
import { type Db, rowsOf } from '../database';
import { JOURNAL, JOURNAL_SCHEMA } from '../versions';

export interface Place {
  schema: string;
  /** The schema of the table that lists the migrations. */
  journal: string;
  /** The other schemas in which a name is looked for. Under another search path, 0.1.0 put its partitions there. */
  others: string[];
  /** Whether the tables that were added later are in the annex. */
  hasAnnex: boolean;
}

interface Schema {
  name: string;
  /** Where it stands in the role's search path, if it does. */
  rank: number | null;
  canCreate: boolean;
  hasJournal: boolean;
  hasTables: boolean;
}

const DEFAULT_PATH = '"$user", public';
// No other program is likely to have a table of this name, and every version of Tailwatch has.
const OWN_TABLE = 'tick_rollups';

/** The schema for the tables that an upgrade adds, if another program has one of their names. */
export const annexOf = (schema: string): string => `${schema.slice(0, 50)}_tailwatch`;

/** New tables go to the first schema of the path. */
export function searchPathOf({ schema, journal, others, hasAnnex }: Place): string {
  const names = new Set([...(hasAnnex ? [annexOf(schema)] : []), schema, journal, ...others]);
  return Array.from(names, (name) => `"${name.replaceAll('"', '""')}"`).join(', ');
}

function readSchemas(db: Db): Promise<Schema[]> {
  const has = (table: string): SQL =>
    sql`exists (select from pg_class c where relnamespace = n.oid and relname = ${table} and has_table_privilege(c.oid, 'select'))`;
  return rowsOf<Schema>(
    db,
    sql`select nspname::text as name, array_position(current_schemas(false), nspname) as rank,
      has_schema_privilege(n.oid, 'create') as "canCreate", ${has(JOURNAL)} as "hasJournal", ${has(OWN_TABLE)} as "hasTables"
      from pg_namespace n where has_schema_privilege(n.oid, 'usage') and nspname !~ '^(pg_|information_schema$)' order by 2, 1`,
  );
}

const only = <Item>(items: Item[]): Item | undefined => (items.length === 1 ? items[0] : undefined);

/** `named` is the schema that the URL asks for. */
export async function findPlace(db: Db, named: string | undefined): Promise<Place> {
  const schemas = await readSchemas(db);
  const [role] = await rowsOf<{ path: string; canCreate: boolean }>(
    db,
    sql`select current_setting('search_path') as path, has_database_privilege(current_database(), 'create') as "canCreate"`,
  );
  const find = (wanted: string): Schema | undefined => schemas.find(({ name }) => name === wanted);
  const onPath = schemas.filter(({ rank }) => rank !== null);
  const placeAt = (schema: string, journal: string): Place => ({
    schema,
    journal,
    others: [...onPath.map(({ name }) => name), 'public'],
    hasAnnex: !!find(annexOf(schema)),
  });
  const isWanted = ({ name, rank }: Schema): boolean => (named ? name === named : rank !== null);
  // Where nobody has chosen a schema, a role that has only one can mean no other.
  const isUnchosen = !named && role?.path === DEFAULT_PATH;

  const shared = find(JOURNAL_SCHEMA);
  const used = schemas.filter(({ hasTables, hasJournal }) => hasTables && (hasJournal || shared?.hasJournal));
  const existing =
    used.find(isWanted) ??
    used.find(({ hasJournal }) => !hasJournal) ??
    (isUnchosen ? only(used) : undefined);
  if (existing) return placeAt(existing.name, existing.hasJournal ? existing.name : JOURNAL_SCHEMA);

  const open = schemas.filter(({ canCreate }) => canCreate);
  const schema = named ?? (open.find(isWanted) ?? (isUnchosen ? only(open) : undefined))?.name;
  if (!schema)
    throw new Error(
      `its role may create tables in no schema of its search path (${role?.path}). Name one with ?schema=NAME in DATABASE_URL`,
    );
  const mayShare = shared ? shared.canCreate && !shared.hasJournal : role?.canCreate;
  return placeAt(schema, schema === 'public' && mayShare ? JOURNAL_SCHEMA : schema);
}
