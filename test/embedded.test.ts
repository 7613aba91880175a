import fs from 'node:fs';
import { sql } from 'drizzle-orm';
import { afterAll, beforeAll, expect, test, vi } from 'vitest';
import { openCluster } from '../lib/store/db/embedded/cluster';
import { openEmbedded } from '../lib/store/db/embedded/open';
import { scratch } from './support/store';

const directory = scratch();
let database;
const run = async (text) => (await database.db.execute(sql.raw(text))).rows;

beforeAll(async () => (database = await openEmbedded(directory)));
afterAll(async () => {
  await database.close();
  fs.rmSync(directory, { recursive: true });
});

test('every commit is synced to disk', async () => {
  const cluster = await openCluster(`${directory}/synced`);
  await cluster.query('create table probe (n int)');
  const fsync = vi.spyOn(fs, 'fsyncSync');
  for (let n = 0; n < 50; n++) await cluster.query(`insert into probe values (${n})`);
  expect(fsync.mock.calls.length).toBeGreaterThanOrEqual(50);
  fsync.mockRestore();
  await cluster.close();
});

test('housekeeping lets a table that is updated all the time stop growing', async () => {
  await run('create table churn as select n, 0 as hits from generate_series(1, 2000) n');
  const sizes = [];
  for (let round = 0; round < 6; round++) {
    await run('update churn set hits = hits + 1');
    await database.maintain();
    sizes.push((await run("select pg_relation_size('churn')::int as size"))[0].size);
  }
  expect(sizes.at(-1)).toBeLessThanOrEqual(sizes[0] * 1.2);
  const [{ vacuums }] = await run(
    "select vacuum_count::int as vacuums from pg_stat_user_tables where relname = 'churn'",
  );
  expect(vacuums).toBeGreaterThan(0);
});

test('the directory cannot be opened twice', async () => {
  await expect(openEmbedded(directory)).rejects.toThrow('another Tailwatch is using');
});
