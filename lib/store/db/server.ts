import { drizzle } from 'drizzle-orm/postgres-js';
import postgres, { type Options, type Sql, type TransactionSql } from 'postgres';
import type { Database } from './database';
import { sharingMemory } from './memory';
import { outage } from './outage';
import { type Place, searchPathOf } from './postgres/place';
import { checkServer, prepare } from './postgres/prepare';
import { type SessionSettings, sessionsWith } from './postgres/session';
import { readServerUrl, type ServerUrl } from './postgres/url';
import { RightOfWay } from './right-of-way';
import { type TakeTurn, Turns } from './turns';

const PING_S = 2;
const CONNECTIONS = { general: 6, urgent: 4 };

type Settings = Options<Record<string, never>>;

// JIT is off, since compiling takes longer than any of these queries.
// A cached plan would outlive the empty table that it was made for.
const SESSION: SessionSettings = { jit: 'off', plan_cache_mode: 'force_custom_plan' };
const SHORT_QUERIES: Settings = { query_timeout: 20, cancel_timeout: 2 };
/** The limit on idling frees the locks of a process that froze, or whose machine is gone. */
const SHORT_WAITS: SessionSettings = { lock_timeout: '5s', idle_in_transaction_session_timeout: '15s' };

const pool = (url: string, settings: Settings, session: SessionSettings = {}): Sql =>
  postgres(url, {
    onnotice: (): void => {},
    connect_timeout: 5,
    // The driver's default backoff grows to 20 s, and recovery would wait that long.
    backoff: 0.25,
    // These are the start-up parameters that poolers pass on.
    connection: { application_name: 'tailwatch', TimeZone: 'UTC', DateStyle: 'ISO' },
    ...sessionsWith(session),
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

/** Statements wait here and not in the driver, which could neither reorder nor drop them. */
function inTurns(client: Sql, take: TakeTurn): Sql {
  const unsafe = (text: string, values?: never[]): object => ({
    values: () => take(() => client.unsafe(text, values).values()),
    // oxlint-disable-next-line unicorn/no-thenable -- Drizzle awaits the driver's own query in this way
    then: (...handlers: Parameters<Promise<unknown>['then']>) =>
      take(() => client.unsafe(text, values)).then(...handlers),
  });
  const begin = (work: (tx: TransactionSql) => unknown): Promise<unknown> => take(() => client.begin(work));
  return { options: client.options, unsafe, begin } as unknown as Sql;
}

function withRightOfWay(client: Sql, rightOfWay: RightOfWay): Sql {
  const { begin } = { ...client } as { begin: Sql['begin'] };
  return Object.assign(client, {
    begin: (work: (tx: TransactionSql) => unknown) => rightOfWay.take(() => begin(work)),
  });
}

async function withPool<Result>(client: Sql, work: (client: Sql) => Promise<Result>): Promise<Result> {
  try {
    return await work(client);
  } finally {
    await client.end({ timeout: 1 });
  }
}

async function setUp({ url, schema, searchPath }: ServerUrl, skipMigrations: boolean): Promise<Place> {
  const bare = (): Sql => pool(url, { ...SHORT_QUERIES, max: 1, fetch_types: false });
  await withPool(bare(), (one) => withPool(bare(), (other) => checkServer(one, other)));
  const session = { ...SESSION, ...(searchPath && { search_path: searchPath }) };
  return withPool(pool(url, { max: 1 }, session), (client) => prepare(client, schema, skipMigrations));
}

/** Names the server as the driver understands the URL, without credentials. */
function describe(url: string): string {
  const { path, host, port, database } = postgres(url).options;
  const servers = host.map((name, at) => `${name.includes(':') ? `[${name}]` : name}:${port[at]}`);
  return `Postgres at ${path || servers.join()}/${database}`;
}

export async function openServer(given: string, { skipMigrations = false } = {}): Promise<Database> {
  const target = readServerUrl(given, process.env);
  const { url } = target;
  const server = describe(url);
  const place = await setUp(target, skipMigrations).catch((cause: unknown) => {
    throw new Error(`cannot use ${server}`, { cause });
  });
  const instead = target.schema && target.schema !== place.schema ? ', where its tables already were' : '';
  const description =
    place.schema === 'public' && !instead ? server : `${server}, schema ${place.schema}${instead}`;
  const session = { ...SESSION, search_path: searchPathOf(place) };
  const pools = {
    general: pool(url, { ...SHORT_QUERIES, max: CONNECTIONS.general }, { ...session, ...SHORT_WAITS }),
    urgent: pool(url, { ...SHORT_QUERIES, max: CONNECTIONS.urgent }, { ...session, ...SHORT_WAITS }),
    ingest: pool(url, { ...SHORT_QUERIES, max: 1 }, { ...session, ...SHORT_WAITS }),
    slow: pool(url, { max: 1, idle_timeout: 10 }, session),
    ping: pool(url, { max: 1, query_timeout: PING_S, cancel_timeout: 0.1, connect_timeout: PING_S }),
  };
  let pinging: Promise<void> | undefined;
  const ping = async (): Promise<void> => {
    await pools.ping`select`.catch((error: Error & { code?: string }) => {
      throw error.code?.endsWith('TIMEOUT') ? outage(`it gave no answer within ${PING_S} s`) : error;
    });
  };
  const withMemory = sharingMemory();
  const turns = { general: new Turns(CONNECTIONS.general), urgent: new Turns(CONNECTIONS.urgent) };
  const prepared = {
    general: withPreparedStatements(pools.general),
    urgent: withPreparedStatements(pools.urgent),
  };
  const rightOfWay = new RightOfWay();
  const dbIn: Database['dbIn'] = (lane, signal) => {
    const name = lane === 'urgent' ? lane : 'general';
    const take = turns[name].in(lane, signal);
    return withMemory(
      drizzle({ client: inTurns(prepared[name], lane === 'urgent' ? take : rightOfWay.giveWay(take)) }),
    );
  };
  return {
    db: dbIn('people'),
    dbIn,
    ingestDb: drizzle(withRightOfWay(withPreparedStatements(pools.ingest), rightOfWay)),
    slowDb: withMemory(drizzle(pools.slow)),
    description,
    ping: () => (pinging ??= ping().finally(() => (pinging = undefined))),
    maintain: () => Promise.resolve(),
    async close() {
      await Promise.all(Object.values(pools).map((client) => client.end({ timeout: 2 })));
    },
  };
}
