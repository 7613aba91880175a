import { and, eq, gte, lt, type SQL, sql, type SQLWrapper } from 'drizzle-orm';
import type { PgColumn } from 'drizzle-orm/pg-core';
import type { Range } from '../../model/time';

export const within = (column: PgColumn, { from, to }: Range): SQL => and(gte(column, from), lt(column, to))!;

export const equalsIfGiven = (column: PgColumn, value: string | undefined): SQL | undefined =>
  value === undefined ? undefined : eq(column, value);

export const epochMs = (time: SQLWrapper): SQL<number> => sql`date_part('epoch', ${time}) * 1000`;
