import { sql } from 'drizzle-orm';
import { type Db, rowsOf } from './database';

/** Says which transactions have committed. While it stays the same, so does all that is stored, whichever replica writes. */
export async function readStateMark(db: Db): Promise<string> {
  return (await rowsOf<{ mark: string }>(db, sql`select pg_current_snapshot()::text as mark`))[0]!.mark;
}
