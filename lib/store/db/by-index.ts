/** Keeps plans from depending on statistics, which are wrong for a partition that began the day empty. */
import { type SQL, sql } from 'drizzle-orm';
import { type Db, rowsOf } from './database';

const FORBIDDEN = ['seqscan', 'bitmapscan', 'hashjoin', 'mergejoin'].map((plan) => `'enable_${plan}'`);

/** Until the transaction ends, rows are found through indexes, and one at a time, so that a limit stops the search. */
export const BY_INDEX: SQL = sql.raw(
  `select set_config(name, 'off', true) from unnest(array[${FORBIDDEN.join()}]) as name`,
);

/** Runs statements whose conditions suit only one index of each large table. */
export const byIndex = <Result>(db: Db, work: (tx: Db) => Promise<Result>): Promise<Result> =>
  db.transaction(async (tx) => {
    await tx.execute(BY_INDEX);
    return work(tx);
  });

export const rowsByIndex = <Row>(db: Db, statement: SQL): Promise<Row[]> =>
  byIndex(db, (tx) => rowsOf<Row>(tx, statement));
