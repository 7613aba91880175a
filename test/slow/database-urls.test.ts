/** Each URL that works in psql or in a provider's guide works here, or is refused with the cause. */
import {
  chmodSync,
  chownSync,
  createReadStream,
  createWriteStream,
  readFileSync,
  rmSync,
  writeFileSync,
} from 'node:fs';
import { gunzipSync } from 'node:zlib';
import { sql } from 'drizzle-orm';
import postgres from 'postgres';
import { afterAll, afterEach, beforeAll, describe, expect, test } from 'vitest';
import { parseCommand } from '../../cli/config';
import { Ingest } from '../../lib/ingest/queue';
import { rootCause } from '../../lib/model/errors';
import { exportBackup } from '../../lib/store/backup/export';
import { importBackup } from '../../lib/store/backup/import';
import { rowsOf } from '../../lib/store/db/database';
import { openServer } from '../../lib/store/db/server';
import { cleanUp, later } from '../../shim/test/support/harness';
import { readFacts } from '../stored/facts';
import { makeCertificate } from '../support/certificate';
import { hasPgBouncer, startPgBouncer } from '../support/pgbouncer';
import { postTo } from '../support/post';
import { startPostgres } from '../support/postgres';
import { id, request, span } from '../support/spans';
import { scratch } from '../support/store';

const released = (name) => new URL(`../stored/0.1.0/${name}`, import.meta.url);
const { now, token, facts } = JSON.parse(readFileSync(released('expected.json')));
const DUMP = gunzipSync(readFileSync(released('database.sql.gz'))).toString();

const directory = scratch();
let server;

async function run(url, text) {
  const client = postgres(url, { max: 1, onnotice() {} });
  return client.unsafe(text).finally(() => client.end());
}

beforeAll(async () => {
  const pem = makeCertificate(directory, 'db.test');
  chmodSync(pem, 0o600);
  if (process.getuid() === 0) chownSync(pem, 65_534, 65_534);
  const rules = [
    'hostssl all tls_only 127.0.0.1/32 trust',
    'hostnossl all plain_only 127.0.0.1/32 trust',
    'host all test,tenant 127.0.0.1/32 trust',
    'local all all trust',
  ];
  writeFileSync(`${directory}/hba`, rules.join('\n'));
  const settings = {
    fsync: 'off',
    ssl: 'on',
    ssl_cert_file: pem,
    ssl_key_file: pem,
    hba_file: `${directory}/hba`,
    unix_socket_directories: directory,
  };
  server = await startPostgres(directory, ...Object.entries(settings).map((pair) => pair.join('=')));
  await run(
    `${server.url}/postgres`,
    'create user tls_only superuser; create user plain_only superuser; create user tenant',
  );
});
afterEach(cleanUp);
afterAll(async () => {
  await server.stop();
  rmSync(directory, { recursive: true });
});

async function createDatabase(...setup) {
  const url = `${server.url}/db_${id(4)}`;
  await run(`${server.url}/postgres`, `create database ${url.split('/').at(-1)}`);
  for (const statements of setup) await run(url, statements);
  return url;
}

const as = (user) => (url) => url.replace('test@', `${user}@`);
const plus = (query) => (url) => `${url}?${query}`;

async function open(url, options) {
  const database = await openServer(parseCommand(['export'], { DATABASE_URL: url }).storage.url, options);
  later(database.close);
  return database;
}
const refusalOf = (url) => open(url).then(() => 'it opened', rootCause);

const schemasIn = async (url) =>
  (
    await run(
      url,
      `select distinct nspname from pg_type join pg_namespace n on n.oid = typnamespace where nspname !~ '^(pg_|information_)' order by 1`,
    )
  ).map(({ nspname }) => nspname);

async function storeSpan(database) {
  const ingest = new Ingest(database, Date.now, console.error);
  const body = JSON.stringify(request([span({ end: Date.now() })]));
  expect((await postTo(ingest, body, {}, Date.now)).status).toBe(200);
}

async function exportFrom(url) {
  const file = `${directory}/${id(4)}.gz`;
  const { slowDb, close } = await open(url, { skipMigrations: true });
  const rows = await exportBackup(slowDb, createWriteStream(file), now);
  await close();
  return { file, rows };
}

/** Imports, reads, exports, and stores a span after a restart. */
async function expectWorking(url) {
  const first = await open(url);
  const rows = await importBackup(first.slowDb, createReadStream(released('backup.gz')));
  expect(await readFacts(first.db, now, token)).toMatchObject(facts);
  await first.close();
  // The one more row notes since when clients and errors are counted.
  expect((await exportFrom(url)).rows).toBe(rows + 1);
  const second = await open(url);
  await storeSpan(second);
  const settings = sql`select current_setting('jit') as jit, current_setting('lock_timeout') as locks, current_setting('TimeZone') as zone`;
  expect([...(await rowsOf(second.ingestDb, settings))]).toEqual([{ jit: 'off', locks: '5s', zone: 'UTC' }]);
}

const USUAL = ['drizzle', 'public'];
const overSocket = (url) =>
  `postgres://test@${new URL(url).pathname}?host=${directory}&port=${new URL(url).port}&sslmode=require`;

test.each([
  ['a server that takes only TLS', as('tls_only'), [], USUAL],
  ['a server that offers TLS, but not to this role', as('plain_only'), [], USUAL],
  ['a socket', overSocket, [], USUAL],
  [
    "other clients' parameters",
    plus('pgbouncer=true&supa=base-pooler.x&gssencmode=disable&schema=public'),
    [],
    USUAL,
  ],
  [
    'a schema that does not exist yet',
    plus(`schema=${encodeURIComponent(`Tail "wat'ch\\`)}`),
    [],
    [`Tail "wat'ch\\`],
  ],
  [
    'a role with rights on one schema',
    as('tenant'),
    ['create schema own; grant usage, create on schema own to tenant'],
    ['own'],
  ],
  [
    'a role with rights on public alone',
    as('tenant'),
    ['grant create on schema public to tenant'],
    ['public'],
  ],
  ['another search path', plus('options=-c%20search_path%3Dapp'), ['create schema app'], ['app']],
  [
    "a schema beside another program's tables and migrations",
    plus('search_path=app,public'),
    [
      'create schema app; create table alerts (); create table probes (); create schema drizzle; create table drizzle.__drizzle_migrations as select 9e12 as created_at',
    ],
    ['app', ...USUAL],
  ],
])('%s works', async (_, change, setup, schemas) => {
  const url = await createDatabase(...setup);
  await expectWorking(change(url));
  expect(await schemasIn(url)).toEqual(schemas);
});

test('a clash, a role without rights and a refusal of TLS are each refused with the cause, and nothing is made', async () => {
  const url = await createDatabase('create table jobs ()');
  expect(await refusalOf(url)).toMatch(/another program.*"jobs" already exists.*\?schema=tailwatch/);
  expect(await refusalOf(as('tenant')(url))).toMatch(/may create tables in no schema/);
  expect(await refusalOf(`${as('plain_only')(url)}?sslmode=require`)).toMatch(/no pg_hba.conf entry/);
  expect(await refusalOf(`${url}?sslmode=verify-full`)).toMatch(/self.signed certificate/);
  expect(await schemasIn(url)).toEqual(['public']);
});

test('two schemas of one database are two dashboards', async () => {
  const url = await createDatabase();
  await storeSpan(await open(`${url}?schema=one`));
  expect(await rowsOf((await open(`${url}?schema=two`)).db, sql`select from spans`)).toHaveLength(0);
});

test.each(['options=-csearch_path%3Dapp,public', 'schema=app'])(
  "0.1.0's tables stay where they are with ?%s",
  async (query) => {
    const url = await createDatabase(DUMP, 'create schema app');
    const database = await open(`${url}?${query}`);
    expect(await readFacts(database.db, now, token)).toMatchObject(facts);
    await storeSpan(database);
    expect(await schemasIn(url)).toEqual(USUAL);
  },
);

test("0.1.0's database opens beside another program that has the names of newer tables", async () => {
  const url = await createDatabase(
    DUMP,
    `create table sessions as select 'theirs' as whose; create table probes as table sessions`,
  );
  expect(gunzipSync(readFileSync((await exportFrom(url)).file)).toString()).not.toContain('theirs');
  await (await open(url)).close();
  const { db } = await open(url);
  expect(await readFacts(db, now, token)).toMatchObject(facts);
  await db.execute(sql`delete from sessions`);
  expect([...(await run(url, 'table sessions'))]).toEqual([{ whose: 'theirs' }]);
});

describe.runIf(hasPgBouncer)('PgBouncer', () => {
  test('works in session mode, also with a schema', async () => {
    const url = await createDatabase();
    await expectWorking(
      `${await startPgBouncer(directory, url, 'pool_mode = session')}?pgbouncer=true&schema=app`,
    );
    expect(await schemasIn(url)).toEqual(['app']);
  });

  test.each([
    ['transaction', 0],
    ['transaction', 1],
    ['statement', 0],
  ])('is refused in %s mode, with round robin %d, and keeps no setting', async (mode, roundRobin) => {
    const url = await createDatabase();
    const pooled = await startPgBouncer(
      directory,
      url,
      `pool_mode = ${mode}`,
      `server_round_robin = ${roundRobin}`,
    );
    await Promise.all([1, 2].map(() => run(pooled, 'select pg_sleep(0.1)')));
    expect(await refusalOf(pooled)).toContain('pooler in transaction or statement mode');
    expect([...(await run(pooled, 'show jit'))]).toEqual([{ jit: 'on' }]);
    expect(await schemasIn(url)).toEqual([]);
  });
});
