import { getTableColumns, type SQL, sql } from 'drizzle-orm';
import type { PgColumn, PgTable } from 'drizzle-orm/pg-core';

/** Postgres's own text form, which both drivers pass through unchanged. */
function element(value: unknown): string {
  if (typeof value === 'string') return `"${value.replace(/["\\]/g, '\\$&')}"`;
  if (value instanceof Uint8Array) return `"\\\\x${Buffer.from(value).toString('hex')}"`;
  return typeof value === 'number' || typeof value === 'boolean' ? String(value) : 'NULL';
}

/** Rows as a table expression with one parameter a column, however many rows there are. */
export function unnest<Row>(columns: { [Key in keyof Row]?: PgColumn }, rows: readonly Row[]): SQL {
  const arrays = (Object.entries(columns) as [keyof Row, PgColumn][]).map(([key, column]) => {
    const values = rows.map(({ [key]: value }) =>
      element(value === null || value === undefined ? null : column.mapToDriverValue(value)),
    );
    return sql`${`{${values.join(',')}}`}::text::${sql.raw(column.getSQLType())}[]`;
  });
  return sql`unnest(${sql.join(arrays, sql`, `)})`;
}

/** Whole rows, for `insert(table).select(…)`. */
export function allOf<Table extends PgTable>(table: Table, rows: readonly Table['$inferSelect'][]): SQL {
  return sql`select * from ${unnest<Record<string, unknown>>(getTableColumns(table), rows)}`;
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
