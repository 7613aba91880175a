import { execFileSync } from 'node:child_process';
import { closeSync, mkdtempSync, openSync, readFileSync, rmSync, writeSync } from 'node:fs';
import { tmpdir } from 'node:os';
import path from 'node:path';
import { openEmbedded } from '../../lib/store/db/embedded/open';
import { openServer } from '../../lib/store/db/server';
import { later } from '../../shim/test/support/harness';
import { startDashboard } from './command';
import { freePort, startPostgres } from './postgres';

const asRoot = ([program, ...args]) =>
  process.getuid() === 0 ? execFileSync(program, args) : execFileSync('sudo', ['-n', program, ...args]);

/** A database of its own, and dashboards on it. `diskMb` puts it on a small disk, which takes root. */
export async function makeSite(engine, { diskMb, settings = [] } = {}) {
  const directory = mkdtempSync(path.join(tmpdir(), 'tailwatch-site-'));
  later(() => rmSync(directory, { recursive: true }));
  if (diskMb) {
    asRoot(['mount', '-t', 'tmpfs', '-o', `size=${diskMb}m`, 'tmpfs', directory]);
    later(() => asRoot(['umount', '--lazy', directory]));
  }
  const postgres = engine === 'postgres' ? await startPostgres(directory, ...settings) : undefined;
  later(() => postgres?.stop('SIGQUIT'));
  const url = postgres && `${postgres.url}/postgres`;
  const firstPort = await freePort();
  return {
    postgres,
    databaseUrl: url,
    async start(port = firstPort, env = {}) {
      const where = url ? [] : ['--data', directory];
      const dashboard = await startDashboard([...where, '--port', String(port)], {
        env: { DATABASE_URL: url, NODE_OPTIONS: process.env.DASHBOARD_NODE_OPTIONS, ...env },
        nodeFlags: [],
      });
      later(() => dashboard.stop('SIGKILL'));
      return dashboard;
    },
    async open() {
      const database = await (url ? openServer(url) : openEmbedded(directory));
      later(() => database.close());
      return database.db;
    },
    fillDisk() {
      const file = openSync(`${directory}/filler`, 'w');
      try {
        for (const block = Buffer.alloc(1 << 20); ;) writeSync(file, block);
      } catch (error) {
        if (error.code !== 'ENOSPC') throw error;
      } finally {
        closeSync(file);
      }
    },
    freeDisk: () => rmSync(`${directory}/filler`),
    directory,
  };
}

export const memoryMb = ({ child }) =>
  Number(/VmRSS:\s+(\d+)/.exec(readFileSync(`/proc/${child.pid}/status`, 'utf8'))[1]) / 1_024;
