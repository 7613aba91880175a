import type { Database } from '../lib/store/db/database';
import type { Storage } from './config';

/** `skipMigrations`: it is neither created nor migrated. */
export async function openDatabase(
  storage: Storage,
  options?: { skipMigrations: boolean },
): Promise<Database> {
  if (storage.kind === 'server')
    return (await import('../lib/store/db/server')).openServer(storage.url, options);
  return (await import('../lib/store/db/embedded/open')).openEmbedded(storage.directory, options);
}
