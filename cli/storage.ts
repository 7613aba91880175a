import type { Database } from '../lib/store/db/database';
import type { Storage } from './config';

/** With `skipMigrations`, the database must exist already and is left unchanged. */
export async function openDatabase(
  storage: Storage,
  options?: { skipMigrations: boolean },
): Promise<Database> {
  if (storage.kind === 'server')
    return (await import('../lib/store/db/server')).openServer(storage.url, options);
  return (await import('../lib/store/db/embedded/open')).openEmbedded(storage.directory, options);
}
