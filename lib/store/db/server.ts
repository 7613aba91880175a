import { drizzle } from 'drizzle-orm/postgres-js';
import { migrate } from 'drizzle-orm/postgres-js/migrator';
import postgres, { type Options, type Sql, type TransactionSql } from 'postgres';
import { distribute } from './citus';
import type { Database } from './database';
import { LOCK } from './locks';
import { outage } from './outage';
import { MIGRATIONS, storedVersion } from './versions';

const OLDEST_VERSION = 15;
const PING_S = 2;

type Settings = Options<Record<string, never>>;

/** The limit on idling frees the locks of a process that froze, or whose machine is gone. */
const SHORT_TIMEOUTS: Settings = {
  query_timeout: 20,
  cancel_timeout: 2,
  connection: { lock_timeout: 5_000, idle_in_transaction_session_timeout: 15_000 },
};

const pool = (url: string, { connection, ...settings }: Settings): Sql =>
  postgres(url, {
    onnotice: (): void => {},
    connect_timeout: 5,
    // The driver's default backoff grows to 20 s, and recovery would wait that long.
    backoff: 0.25,
    // JIT is off, since compiling takes longer than any of these queries.
    connection: {
      application_name: 'tailwatch',
      TimeZone: 'UTC',
      DateStyle: 'ISO',
      jit: 'off',
      ...connection,
    },
    ...settings,
  });

/** Drizzle prepares no statement. The driver would then spend a round trip describing each, and send nothing meanwhile. */
function withPreparedStatements<Client extends Sql | TransactionSql>(client: Client): Client {
  const { unsafe, begin } = { ...client } as { unsafe: Sql['unsafe']; begin: Sql['begin'] };
  return Object.assign(client, {
    unsafe: (text: string, values?: never[]) => unsafe(text, values, { prepare: true }),
    begin: (work: (tx: TransactionSql) => unknown) => begin((tx) => work(withPreparedStatements(tx))),
  });
}

async function prepare(url: string, skipMigrations: boolean): Promise<void> {
  // There is one connection, so that it holds the lock from the first statement to the last.
  const client = pool(url, { max: 1 });
  try {
    const [row] = await client<
      { major: number }[]
    >`select current_setting('server_version_num')::int / 10000 as major`;
    if (!row || row.major < OLDEST_VERSION) throw new Error(`Postgres ${OLDEST_VERSION} or later is needed`);
    await client`select pg_advisory_lock(${LOCK.migrations}::int, 0)`;
    const db = drizzle(client);
    const version = await storedVersion(db);
    if (skipMigrations && version === 0) throw new Error('it holds no data of Tailwatch');
    if (skipMigrations) return;
    await migrate(db, MIGRATIONS);
    await distribute(db);
  } finally {
    await client.end({ timeout: 1 });
  }
}

export async function openServer(url: string, { skipMigrations = false } = {}): Promise<Database> {
  const { host, pathname } = new URL(url);
  const description = `Postgres at ${host}${pathname}`;
  await prepare(url, skipMigrations).catch((cause: unknown) => {
    throw new Error(`cannot use ${description}`, { cause });
  });
  const pools = {
    general: pool(url, { ...SHORT_TIMEOUTS, max: 10 }),
    // A cached plan would outlive the empty table that it was made for.
    ingest: pool(url, {
      ...SHORT_TIMEOUTS,
      max: 1,
      connection: { ...SHORT_TIMEOUTS.connection, plan_cache_mode: 'force_custom_plan' },
    }),
    slow: pool(url, { max: 1, idle_timeout: 10 }),
    ping: pool(url, { max: 1, query_timeout: PING_S, cancel_timeout: 0.1, connect_timeout: PING_S }),
  };
  let pinging: Promise<void> | undefined;
  const ping = async (): Promise<void> => {
    await pools.ping`select`.catch((error: Error & { code?: string }) => {
      throw error.code?.endsWith('TIMEOUT') ? outage(`it gave no answer within ${PING_S} s`) : error;
    });
  };
  return {
    db: drizzle(pools.general),
    ingestDb: drizzle(withPreparedStatements(pools.ingest)),
    slowDb: drizzle(pools.slow),
    description,
    ping: () => (pinging ??= ping().finally(() => (pinging = undefined))),
    maintain: () => Promise.resolve(),
    async close() {
      await Promise.all(Object.values(pools).map((client) => client.end({ timeout: 2 })));
    },
  };
}
