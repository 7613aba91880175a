import fs from 'node:fs';
import path from 'node:path';
import { PGlite } from '@electric-sql/pglite';
import { drizzle } from 'drizzle-orm/pglite';
import { migrate } from 'drizzle-orm/pglite/migrator';
import type { Database } from './database';
import { lockDirectory } from './directory-lock';

const MOUNT = '/pglite/data';

interface MountedStream {
  nfd?: number;
  path: string;
}

function syncPath(target: string): void {
  // Windows cannot sync a directory, and does not need to.
  if (process.platform === 'win32' && fs.statSync(target).isDirectory()) return;
  const descriptor = fs.openSync(target, process.platform === 'win32' ? 'r+' : 'r');
  try {
    fs.fsyncSync(descriptor);
  } finally {
    fs.closeSync(descriptor);
  }
}

/** PGlite's file system has no fsync, so without this a commit is only as safe as the page cache. */
function enableFsync(client: PGlite, directory: string): void {
  const node: object = client.Module.FS.lookupPath(MOUNT, {}).node;
  const { stream_ops: operations } = node as { stream_ops: { fsync?: (stream: MountedStream) => number } };
  operations.fsync = (stream) => {
    if (stream.nfd === undefined) syncPath(path.join(directory, path.posix.relative(MOUNT, stream.path)));
    else fs.fsyncSync(stream.nfd);
    return 0;
  };
}

/** Built aside and renamed, so that a first start that is cut short leaves no half of a database. */
async function createCluster(directory: string): Promise<void> {
  const draft = `${directory}.new`;
  fs.rmSync(draft, { recursive: true, force: true });
  await (await PGlite.create(draft)).close();
  for (const entry of fs.readdirSync(draft, { recursive: true, encoding: 'utf8' }))
    syncPath(path.join(draft, entry));
  syncPath(draft);
  fs.renameSync(draft, directory);
  syncPath(path.dirname(directory));
}

export async function openEmbedded(dataDirectory: string, migrationsFolder: string): Promise<Database> {
  const root = path.resolve(dataDirectory);
  fs.mkdirSync(root, { recursive: true, mode: 0o700 });
  const unlock = lockDirectory(root);
  try {
    const directory = path.join(root, 'postgres');
    if (!fs.existsSync(directory)) await createCluster(directory);
    const settings = ['wal_sync_method=fsync', 'timezone=UTC'].flatMap((setting) => ['-c', setting]);
    const startParams = [...PGlite.defaultStartParams.filter((flag) => flag !== '-F'), ...settings];
    const client = await PGlite.create(directory, { startParams });
    enableFsync(client, directory);
    const db = drizzle(client);
    await migrate(db, { migrationsFolder });
    return {
      db,
      description: `embedded Postgres in ${root}`,
      // It has no autovacuum and no checkpointer.
      async maintain() {
        await client.exec('select pg_stat_force_next_flush()');
        const { rows } = await client.query<{ name: string }>(
          `select relid::regclass::text as name from pg_stat_user_tables
           where n_dead_tup > 500 + n_live_tup / 10 or n_mod_since_analyze > 500 + n_live_tup / 5`,
        );
        for (const { name } of rows) await client.exec(`vacuum (analyze) ${name}`);
        await client.exec('checkpoint');
      },
      async close() {
        await client.close();
        unlock();
      },
    };
  } catch (error) {
    unlock();
    throw error;
  }
}
