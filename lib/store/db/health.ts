import { sql } from 'drizzle-orm';
import type { Database, Db } from './database';
import { outage } from './outage';

const PING_AFTER_MS = 1_500;

/** Slow work is waited for, but only while the database shows that it is alive. */
export function unlessStalled<Result>(work: Promise<Result>, ping: Database['ping']): Promise<Result> {
  return new Promise((resolve, reject) => {
    const timer = setInterval(() => {
      ping().catch((error: Error) => {
        clearInterval(timer);
        reject(error);
      });
    }, PING_AFTER_MS).unref();
    void work.then(resolve, reject).finally(() => clearInterval(timer));
  });
}

export async function assertWritable(db: Db): Promise<void> {
  const [row] = await db
    .select({ readOnly: sql<string>`setting` })
    .from(sql`current_setting('transaction_read_only') as setting`);
  if (row?.readOnly !== 'off') throw outage('it is read-only');
}
