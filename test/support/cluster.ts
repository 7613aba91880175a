import { cpSync, existsSync, mkdirSync } from 'node:fs';
import { mkdtemp, rename, rm } from 'node:fs/promises';
import path from 'node:path';
import { openCluster } from '../../lib/store/db/embedded/cluster';

const CACHE = path.resolve(import.meta.dirname, '../../node_modules/.cache');
const TEMPLATE = path.join(CACHE, 'tailwatch-cluster');

/** Gives a new data directory an empty embedded cluster, since making one takes seconds. */
export async function seedCluster(directory) {
  if (existsSync(path.join(directory, 'postgres'))) return;
  if (!existsSync(TEMPLATE)) {
    mkdirSync(CACHE, { recursive: true });
    const draft = await mkdtemp(`${TEMPLATE}-`);
    await (await openCluster(`${draft}/postgres`)).close();
    // Another test may have got there first.
    await rename(draft, TEMPLATE).catch(() => rm(draft, { recursive: true }));
  }
  cpSync(TEMPLATE, directory, { recursive: true });
}
