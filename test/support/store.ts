import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import path from 'node:path';
import { sql } from 'drizzle-orm';
import postgres from 'postgres';
import { afterAll, beforeAll, beforeEach, inject } from 'vitest';
import { parseQuery } from '../../lib/api/query';
import { Ingest } from '../../lib/ingest/queue';
import { TABLES as BACKED_UP } from '../../lib/store/backup/format';
import { openEmbedded } from '../../lib/store/db/embedded/open';
import { openServer } from '../../lib/store/db/server';
import { findServer } from '../../lib/store/servers/find-server';
import { listServers } from '../../lib/views/fleet/list-servers';
import { describeServer } from '../../lib/views/server/describe-server';
import { seedCluster } from './cluster';
import { postTo } from './post';
import { id, request } from './spans';

export const ENGINES = inject('postgresUrl') ? ['pglite', 'postgres'] : ['pglite'];
/** The day on which the samples were recorded. */
export const NOW = Date.parse('2026-12-31T12:30:20Z');

export const scratch = () => mkdtempSync(path.join(tmpdir(), 'tailwatch-test-'));

async function run(url, ...statements) {
  const client = postgres(url, { max: 1, onnotice() {} });
  let rows;
  for (const statement of statements) rows = await client.unsafe(statement);
  await client.end();
  return rows;
}

const withPath = (url, pathname, more) => Object.assign(new URL(url), { pathname, ...more }).href;

/** Citus keeps a cluster for each database, so every node gets a new one. */
async function createOnCitus(url, name) {
  const nodes = await run(url, 'select nodename, nodeport, groupid from pg_dist_node order by groupid');
  for (const { nodename: hostname, nodeport: port } of nodes) {
    await run(withPath(url, 'postgres', { hostname, port }), `create database ${name}`);
    await run(withPath(url, name, { hostname, port }), 'create extension citus');
  }
  const joins = nodes.map(
    ({ nodename, nodeport, groupid }) =>
      `select ${groupid === 0 ? 'citus_set_coordinator_host' : 'citus_add_node'}('${nodename}', ${nodeport})`,
  );
  await run(withPath(url, name), ...joins);
}

export async function createDatabase() {
  const [url, name] = [inject('postgresUrl'), `test_${id(6)}`];
  await (process.env.CITUS_URL
    ? createOnCitus(url, name)
    : run(withPath(url, 'postgres'), `create database ${name}`));
  return withPath(url, name);
}

const TABLES = [...BACKED_UP.keys()].join(', ');

/** Each table, partition and index takes its time to truncate, so those that hold nothing are left out. */
const TRUNCATE_USED = `do $$
  declare used text := (
    select string_agg(oid::regclass::text, ', ') from pg_class
    where relkind = 'r' and coalesce(pg_partition_root(oid), oid) = any('{${TABLES}}'::regclass[])
      and pg_relation_size(oid) > 0);
  begin if used is not null then execute 'truncate ' || used || ' cascade'; end if; end $$`;

/** An empty database for each test, with ingest and the queries on a clock that the test sets. */
export function useStore(engine) {
  let database;
  let directory;
  const store = {
    now: NOW,
    errors: [],
    newIngest: () =>
      new Ingest(
        database,
        () => store.now,
        (error) => store.errors.push(error),
      ),
    post: (body, headers = {}, ingest = store.ingest) => postTo(ingest, body, headers, () => store.now),
    async send(...args) {
      const response = await store.post(JSON.stringify(request(...args)));
      if (response.status !== 200) throw store.errors[0] ?? new Error(await response.text());
      return response.json();
    },
    query: (text) => parseQuery(new URLSearchParams(text), store.now),
    fleet: (query = '') => listServers(store.db, store.query(query), store.now),
    find: (name = 'docs', query = '') => findServer(store.db, name, store.query(query).environment),
    server: async (name = 'docs', query = '') =>
      describeServer(store.db, await store.find(name, query), store.query(query).range, store.now),
    async rows(text) {
      const result = await store.db.execute(sql.raw(text));
      return result.rows ?? [...result];
    },
    async clear() {
      // Citus keeps the rows on other nodes.
      await store.rows(process.env.CITUS_URL ? `truncate ${TABLES}` : TRUNCATE_USED);
      Object.assign(store, { now: NOW, errors: [], ingest: store.newIngest() });
    },
    /** Every stored row, as text. */
    dump: async () =>
      JSON.stringify(
        await store.rows(
          TABLES.split(', ')
            .map((table) => `select t::text from ${table} t`)
            .join(' union all '),
        ),
      ),
  };

  beforeAll(async () => {
    directory = scratch();
    if (engine === 'pglite') await seedCluster(directory);
    database = engine === 'pglite' ? await openEmbedded(directory) : await openServer(await createDatabase());
    Object.assign(store, { db: database.db, dbIn: database.dbIn });
  });
  beforeEach(() => store.clear());
  afterAll(async () => {
    await database.close();
    rmSync(directory, { recursive: true });
  });
  return store;
}

/** The outcomes that occurred. */
export const occurred = ({ outcomes }) =>
  Object.fromEntries(Object.entries(outcomes).filter(([, count]) => count !== 0));
