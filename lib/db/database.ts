import type { PgDatabase, PgQueryResultHKT } from 'drizzle-orm/pg-core';

/** A connection or a transaction, on either engine. */
export type Db = PgDatabase<PgQueryResultHKT>;

export interface Database {
  db: Db;
  /** Where the data lives, without credentials. */
  description: string;
  /** Housekeeping that a Postgres server does for itself. */
  maintain(): Promise<void>;
  close(): Promise<void>;
}
