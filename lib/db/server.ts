import { drizzle } from 'drizzle-orm/postgres-js';
import { migrate } from 'drizzle-orm/postgres-js/migrator';
import postgres from 'postgres';
import type { Database } from './database';
import { LOCK } from './locks';

const OLDEST_VERSION = 15;

const OPTIONS = {
  onnotice: (): void => {},
  connect_timeout: 10,
  connection: { application_name: 'tailwatch', TimeZone: 'UTC', DateStyle: 'ISO' },
};

async function prepare(url: string, migrationsFolder: string): Promise<void> {
  // One connection, so that it holds the lock from the first statement to the last.
  const client = postgres(url, { ...OPTIONS, max: 1 });
  try {
    const [row] = await client<
      { major: number }[]
    >`select current_setting('server_version_num')::int / 10000 as major`;
    if (!row || row.major < OLDEST_VERSION) throw new Error(`Postgres ${OLDEST_VERSION} or later is needed`);
    await client`select pg_advisory_lock(${LOCK.migrations}::int, 0)`;
    await migrate(drizzle(client), { migrationsFolder });
  } finally {
    await client.end({ timeout: 1 });
  }
}

export async function openServer(url: string, migrationsFolder: string): Promise<Database> {
  const { host, pathname } = new URL(url);
  const description = `Postgres at ${host}${pathname}`;
  await prepare(url, migrationsFolder).catch((cause: unknown) => {
    throw new Error(`cannot use ${description}`, { cause });
  });
  const client = postgres(url, OPTIONS);
  return {
    db: drizzle(client),
    description,
    maintain: () => Promise.resolve(),
    close: () => client.end({ timeout: 5 }),
  };
}
