import { getTableColumns, getTableName, Param, SQL, sql, StringChunk } from 'drizzle-orm';
import type { PgColumn, PgTable } from 'drizzle-orm/pg-core';
import { pick } from '../../model/collections';
import type { Db } from './database';

const SPECIAL = /["\\]/g;

/** Postgres's own text form, which both drivers pass through unchanged. */
function element(value: unknown): string {
  if (typeof value === 'string') return `"${value.replace(SPECIAL, '\\$&')}"`;
  if (value instanceof Uint8Array) return `"\\\\x${Buffer.from(value).toString('hex')}"`;
  return typeof value === 'boolean' ? (value ? 't' : 'f') : String(value);
}

function arrayOf<Row>(rows: readonly Row[], key: keyof Row, column: PgColumn): string {
  const elements = Array<string>(rows.length);
  // Neighbouring rows mostly share their values, so the last text is reused.
  let last: unknown = null;
  let text = 'NULL';
  for (let at = 0; at < rows.length; at++) {
    const value = rows[at]![key] ?? null;
    if (value !== last) text = value === null ? 'NULL' : element(column.mapToDriverValue(value));
    last = value;
    elements[at] = text;
  }
  return `{${elements.join(',')}}`;
}

/** Rows as a table expression with one parameter a column, however many rows there are. */
export function unnest<Row>(columns: { [Key in keyof Row]?: PgColumn }, rows: readonly Row[]): SQL {
  // The chunks form one flat list, since Drizzle is slow over nested ones.
  const chunks = (Object.entries(columns) as [keyof Row, PgColumn][]).flatMap(([key, column], at) => [
    new StringChunk(at === 0 ? 'unnest(' : ', unnest('),
    new Param(arrayOf(rows, key, column)),
    new StringChunk(`::text::${column.getSQLType()}[]) as c${at}`),
  ]);
  // Citus mixes up the columns of `unnest(a, b)`.
  return sql`(select ${new SQL(chunks)})`;
}

/** Whole rows, for `insert(table).select(…)`. */
export function selectRows<Table extends PgTable>(table: Table, rows: readonly Table['$inferSelect'][]): SQL {
  return sql`select * from ${unnest<Record<string, unknown>>(getTableColumns(table), rows)} as given`;
}

/** Inserts the rows whose keys are not there yet. */
export async function insertMissing<Table extends PgTable>(
  tx: Db,
  table: Table,
  rows: readonly Table['$inferSelect'][],
): Promise<void> {
  if (rows.length > 0) await tx.insert(table).select(selectRows(table, rows)).onConflictDoNothing();
}

type Key<Table extends PgTable> = keyof Table['$inferSelect'] & string;
/** Writes the SQL of a column's next value, from the SQL of its stored value and of the given one. */
type Merge = (old: string, given: string) => string;

export const MERGE = {
  replace: (_old, given) => given,
  keep: (old) => old,
  unlessNull: (old, given) => `coalesce(${given}, ${old})`,
  sum: (old, given) => `${old} + ${given}`,
  least: (old, given) => `least(${old}, ${given})`,
  greatest: (old, given) => `greatest(${old}, ${given})`,
} satisfies Record<string, Merge>;

const columnsOf = (table: PgTable, keys: readonly string[]): Record<string, PgColumn> =>
  pick(getTableColumns(table), ...keys);
const namesOf = (table: PgTable, keys: readonly string[], prefix = ''): SQL =>
  sql.raw(
    Object.values(columnsOf(table, keys))
      .map(({ name }) => `${prefix}"${name}"`)
      .join(),
  );

/** Inserts the rows. Where one is stored already, `merges` gives its next values, and other columns are replaced. */
export async function upsertRows<Table extends PgTable>(
  tx: Db,
  table: Table,
  rows: readonly Table['$inferSelect'][],
  by: readonly Key<Table>[],
  merges: Partial<Record<Key<Table>, Merge>> = {},
  setWhere?: SQL,
): Promise<void> {
  if (rows.length === 0) return;
  const set: Record<string, SQL> = {};
  for (const [key, { name }] of Object.entries(getTableColumns(table))) {
    const merge = merges[key] ?? MERGE.replace;
    if (!by.includes(key))
      set[key] = sql.raw(merge(`${getTableName(table)}."${name}"`, `excluded."${name}"`));
  }
  const target = Object.values(columnsOf(table, by));
  await tx
    .insert<PgTable>(table)
    .select(selectRows(table, rows))
    .onConflictDoUpdate({ target, set, setWhere });
}

/** Updates the columns in `merges` with one statement. In its SQL, the rows are a table named `given`. */
export async function updateRows<Table extends PgTable, By extends Key<Table>, Changed extends Key<Table>>(
  tx: Db,
  table: Table,
  rows: readonly NoInfer<Record<By | Changed, unknown>>[],
  by: readonly By[],
  merges: Record<Changed, Merge>,
  where: SQL = sql`true`,
): Promise<void> {
  if (rows.length === 0) return;
  const [stored, keys] = [`${getTableName(table)}.`, [...by, ...Object.keys(merges)]];
  const columns = columnsOf(table, keys);
  const set = Object.entries<Merge>(merges).map(([key, merge]) => {
    const name = `"${columns[key]!.name}"`;
    return `${name} = ${merge(stored + name, `given.${name}`)}`;
  });
  await tx.execute(sql`
    update ${table} set ${sql.raw(set.join())}
    from ${unnest<Record<string, unknown>>(columns, rows)} as given(${namesOf(table, keys)})
    where (${namesOf(table, by, stored)}) = (${namesOf(table, by, 'given.')}) and (${where})`);
}

/** Selects the stored rows that agree with one of `rows` in these keys. */
export const hasKeyIn = <Row>(
  table: PgTable,
  keys: readonly (keyof Row & string)[],
  rows: readonly Row[],
): SQL =>
  sql`(${namesOf(table, keys)}) in ${unnest(columnsOf(table, keys) as Record<keyof Row, PgColumn>, rows)}`;

// The subquery has Postgres parse the list once, and not for each row.
const listOf = (column: PgColumn, ids: readonly (number | string)[]): SQL =>
  sql`(select ${`{${ids.map((id) => column.mapToDriverValue(id)).join()}}`}::text::${sql.raw(column.getSQLType())}[])`;

/** `inArray` with one parameter, however many ids there are. It suits an index. */
export const isAmong = (column: PgColumn, ids: readonly (number | string)[]): SQL =>
  sql`${column} = any(${listOf(column, ids)}::${sql.raw(column.getSQLType())}[])`;

/** `isAmong` for rows that have been found in another way. It uses a hash, and neither an index nor a join. */
export const isInSet = (column: PgColumn, ids: readonly (number | string)[]): SQL =>
  sql`(${column} in (select unnest(${listOf(column, ids)}))) is true`;
