import { setTimeout as sleep } from 'node:timers/promises';
import { sql } from 'drizzle-orm';
import type { Db } from './database';

const PATIENCE_MS = 3_000;

/** Throws unless the database answers promptly and takes writes. */
export async function checkHealth(db: Db): Promise<void> {
  const query = db
    .select({ readOnly: sql<string>`setting` })
    .from(sql`current_setting('transaction_read_only') as setting`);
  const rows = await Promise.race([query, sleep(PATIENCE_MS, undefined, { ref: false })]);
  if (!rows) throw new Error(`no answer within ${PATIENCE_MS / 1_000} s`);
  if (rows[0]?.readOnly !== 'off') throw new Error('it is read-only');
}
