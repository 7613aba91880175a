import fs from 'node:fs';
import path from 'node:path';
import { PGlite } from '@electric-sql/pglite';

const MOUNT = '/pglite/data';
// Everything waits while a table is analysed, so its sample is a tenth of the usual one.
const SETTINGS = ['wal_sync_method=fsync', 'timezone=UTC', 'default_statistics_target=10'];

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

/** The database is built under another name and renamed, so that an interrupted first start leaves nothing half made. */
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

export async function openCluster(directory: string): Promise<PGlite> {
  if (!fs.existsSync(directory)) await createCluster(directory);
  const settings = SETTINGS.flatMap((setting) => ['-c', setting]);
  const startParams = [...PGlite.defaultStartParams.filter((flag) => flag !== '-F'), ...settings];
  const client = await PGlite.create(directory, { startParams });
  enableFsync(client, directory);
  return client;
}
