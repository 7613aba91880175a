import type { Writable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { createGzip } from 'node:zlib';
import { getTableName, sql } from 'drizzle-orm';
import { iso } from '../../model/time';
import { type Db, rowsOf } from '../db/database';
import { readPartitions } from '../db/partitions';
import { PARTITIONED } from '../db/retention';
import { storedVersion, tablesOfVersion } from '../db/versions';
import { needsCleaning } from '../upgrades/clean-texts';
import { FORMAT, TABLES } from './format';

const CHUNK_ROWS = 1_000;

/** A database that has not been upgraded yet lacks the newer tables, and a table of such a name is another program's. */
async function storedTables(db: Db): Promise<typeof TABLES> {
  const own = tablesOfVersion(await storedVersion(db));
  return new Map([...TABLES].filter(([name]) => own.includes(name)));
}

async function* linesOf(
  tx: Db,
  tables: typeof TABLES,
  now: number,
  count: { rows: number },
): AsyncGenerator<string> {
  const partitions: Record<string, string[]> = {};
  for (const layout of PARTITIONED)
    partitions[getTableName(layout.table)] = (await readPartitions(tx, layout)).map(iso);
  const schema = await storedVersion(tx);
  const textsAreClean = schema > 1 && !(await needsCleaning(tx));
  yield `${JSON.stringify({ format: FORMAT, schema, createdAt: iso(now), textsAreClean, partitions })}\n`;

  for (const [name, table] of tables) {
    await tx.execute(
      sql`declare backup no scroll cursor for select to_json(one)::text as json from ${table} one`,
    );
    for (;;) {
      const rows = await rowsOf<{ json: string }>(tx, sql.raw(`fetch ${CHUNK_ROWS} from backup`));
      if (rows.length === 0) break;
      count.rows += rows.length;
      // Rows are never parsed here, where a 64-bit id would lose digits.
      yield `{"table":"${name}","rows":[${rows.map(({ json }) => json).join(',')}]}\n`;
    }
    await tx.execute(sql`close backup`);
  }
  yield `{"end":${count.rows}}\n`;
}

/** Writes the database as it stood at one moment, and returns how many rows that was. */
export async function exportBackup(db: Db, output: Writable, now: number): Promise<number> {
  const count = { rows: 0 };
  const tables = await storedTables(db);
  await db.transaction(
    async (tx) => {
      // The lock is taken before the snapshot, so that no partition is added or dropped under it.
      await tx.execute(sql`lock ${sql.join([...tables.values()], sql`, `)} in access share mode`);
      await pipeline(linesOf(tx, tables, now, count), createGzip(), output);
    },
    { isolationLevel: 'repeatable read', accessMode: 'read only' },
  );
  return count.rows;
}
