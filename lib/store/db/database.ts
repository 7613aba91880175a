import type { SQL } from 'drizzle-orm';
import type { PgDatabase, PgQueryResultHKT } from 'drizzle-orm/pg-core';
import { innermost } from '../../model/errors';
import type { Lane } from './turns';

/** A connection or a transaction, on either engine. */
export type Db = PgDatabase<PgQueryResultHKT>;

export interface Database {
  /** For people's requests. */
  db: Db;
  /** Ingest has its own connection, so that it and the pages cannot starve each other. */
  ingestDb: Db;
  /** A connection in any lane. Once `signal` has aborted, it runs no further statement. */
  dbIn: (lane: Lane, signal?: AbortSignal) => Db;
  /** This connection has no time limit, for work that may take minutes. */
  slowDb: Db;
  /** Where the data lives, without credentials. */
  description: string;
  /** How much more the disk can take, where Tailwatch can see that. */
  freeBytes?: () => number;
  /** Fails if the database has stopped answering, however busy its other connections are. */
  ping: () => Promise<void>;
  /** Does the housekeeping that a Postgres server does for itself. */
  maintain(): Promise<void>;
  close: () => Promise<void>;
}

/** The two drivers give a raw statement's rows differently. */
export async function rowsOf<Row>(db: Db, statement: SQL): Promise<Row[]> {
  const result = (await db.execute(statement)) as Row[] | { rows: Row[] };
  return Array.isArray(result) ? result : result.rows;
}

/** Like `Promise.all`, but waits for every statement even if one fails, so that none runs after the rollback. */
export async function awaitAll(...steps: Promise<unknown>[]): Promise<void> {
  const results = await Promise.allSettled(steps);
  const errors = results.flatMap((result) =>
    result.status === 'rejected' ? [result.reason as unknown] : [],
  );
  // After one statement fails, the rest fail with 25P02, which must not hide the cause.
  const isCause = (error: unknown): boolean => (innermost(error) as { code?: unknown }).code !== '25P02';
  if (errors.length > 0) throw errors.find(isCause) ?? errors[0];
}
