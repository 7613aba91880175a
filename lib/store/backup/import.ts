import { createInterface } from 'node:readline';
import { pipeline, type Readable } from 'node:stream';
import { createGunzip } from 'node:zlib';
import { getTableColumns, getTableName, sql } from 'drizzle-orm';
import type { PgTable } from 'drizzle-orm/pg-core';
import type { z } from 'zod';
import { parseJson } from '../../../protocol/fields';
import { auditEntries } from '../db/access-schema';
import { type Db, rowsOf } from '../db/database';
import { errorSightings } from '../db/error-schema';
import { lockAll } from '../db/locks';
import { createPartitions } from '../db/partitions';
import { PARTITIONED, storeRetention } from '../db/retention';
import { sources, storedSettings } from '../db/schema';
import { readSetting, storeSetting } from '../db/settings';
import { refuseNewer, tablesOfVersion } from '../db/versions';
import { cleanStoredTexts, markClean } from '../upgrades/clean-texts';
import { header, TABLES } from './format';

const damaged = (why: string): Error => new Error(`this is no whole backup of Tailwatch: ${why}`);

async function* linesOf(input: Readable): AsyncGenerator<string> {
  try {
    yield* createInterface({ input: pipeline(input, createGunzip(), () => {}), crlfDelay: Infinity });
  } catch (error) {
    const { code, message } = error as NodeJS.ErrnoException;
    throw code?.startsWith('Z_') ? damaged(`gzip says "${message}"`) : error;
  }
}

async function makeRoom(tx: Db, first: string): Promise<z.output<typeof header>> {
  const { data } = header.safeParse(parseJson(first));
  if (!data) throw damaged('it has no header');
  refuseNewer('the backup', data.schema);
  await lockAll(tx, 'partitions', 'catalog', 'trace', 'server');
  // An otherwise empty database may have counted refused spans, which nobody will miss.
  await tx.delete(sources);
  // The backup's own settings take their place.
  await tx.delete(storedSettings);
  for (const [name, table] of TABLES) {
    // Somebody may have signed in to the empty dashboard. That stays on record, beside the backup's entries.
    if (table === auditEntries) continue;
    const [row] = await rowsOf(tx, sql`select 1 from ${table} limit 1`);
    if (row)
      throw new Error(`the database already has ${name.replaceAll('_', ' ')}: import into an empty one`);
  }
  for (const layout of PARTITIONED)
    await createPartitions(tx, layout, (data.partitions[getTableName(layout.table)] ?? []).map(Date.parse));
  return data;
}

async function load(tx: Db, table: PgTable, line: string): Promise<number> {
  const rows = sql`json_populate_recordset(null::${table}, ${line}::text::json -> 'rows')`;
  const columns = Object.values(getTableColumns(table));
  const names = columns.map(({ name }) => sql.identifier(name));
  // An older backup lacks the columns that were added since, and they take their defaults.
  const values = columns.map((column, at) =>
    column.notNull && column.default !== undefined
      ? sql`coalesce(${names[at]}, ${sql`${sql.param(column.default, column)}`.inlineParams()})`
      : names[at]!,
  );
  const added = await rowsOf(
    tx,
    sql`insert into ${table} (${sql.join(names, sql`, `)}) overriding system value
      select ${sql.join(values, sql`, `)} from ${rows} returning 1`,
  );
  return added.length;
}

async function resumeIds(tx: Db, table: PgTable): Promise<void> {
  for (const { name, generatedIdentity } of Object.values(getTableColumns(table))) {
    if (!generatedIdentity) continue;
    const sequence = sql`pg_get_serial_sequence(${getTableName(table)}::text, ${name}::text)`;
    await tx.execute(
      sql`select setval(${sequence}, coalesce(max(${sql.identifier(name)}), 1)) from ${table}`,
    );
  }
}

/** Imports into an empty database in one transaction, and returns how many rows there were. */
export function importBackup(db: Db, input: Readable): Promise<number> {
  return db.transaction(async (tx) => {
    let head: z.output<typeof header> | undefined;
    let rows = 0;
    let last = '';
    // A dashboard stores the retention that it is started with, and that outranks the backup's.
    const retentionDays = await readSetting(tx, 'retention_days');
    for await (const line of linesOf(input)) {
      const table = TABLES.get(/^\{"table":"(\w+)"/.exec(line)?.[1] ?? '');
      head ??= await makeRoom(tx, line);
      if (table) rows += await load(tx, table, line);
      last = line;
    }
    if (last !== `{"end":${rows}}`) throw damaged('some of it is missing');
    if (retentionDays) await storeRetention(tx, retentionDays);
    for (const table of TABLES.values()) await resumeIds(tx, table);
    if (!head?.textsAreClean) await cleanStoredTexts(tx);
    if (!tablesOfVersion(head!.schema).includes(getTableName(errorSightings)))
      await storeSetting(tx, 'upgraded_at', Date.parse(head!.createdAt));
    await markClean(tx);
    return rows;
  });
}
