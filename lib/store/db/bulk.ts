import { getTableColumns, Param, SQL, sql, StringChunk } from 'drizzle-orm';
import type { PgColumn, PgTable } from 'drizzle-orm/pg-core';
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

/** The `set` of an upsert that replaces the whole row. */
export function replaceAll(table: PgTable): Record<string, SQL> {
  const columns = Object.entries(getTableColumns(table));
  return Object.fromEntries(
    columns.map(([key, column]) => [key, sql`excluded.${sql.identifier(column.name)}`]),
  );
}

/** `inArray` with one parameter, however many ids there are. */
export const isAmong = (column: PgColumn, ids: readonly number[]): SQL =>
  sql`${column} = any(${`{${ids.join(',')}}`}::text::int[])`;
