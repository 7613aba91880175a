import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, writeFileSync } from 'node:fs';
import path from 'node:path';
import { createInterface } from 'node:readline';
import { later } from '../../shim/test/support/harness';
import { freePort } from './postgres';

const PROGRAM = ['/usr/sbin', ...process.env.PATH.split(path.delimiter)]
  .map((place) => path.join(place, 'pgbouncer'))
  .find(existsSync);

export const hasPgBouncer = Boolean(PROGRAM ?? process.env.TAILWATCH_TEST_ALL);

/** Puts PgBouncer in front of a database, and returns the database's URL through it. */
export async function startPgBouncer(directory, url, ...settings) {
  const [server, port] = [new URL(url), await freePort()];
  const file = path.join(directory, `pgbouncer-${port}.ini`);
  const lines = [
    '[databases]',
    `${server.pathname.slice(1)} = host=127.0.0.1 port=${server.port} user=${server.username}`,
    '[pgbouncer]',
    'listen_addr = 127.0.0.1',
    `listen_port = ${port}`,
    'unix_socket_dir =',
    'auth_type = any',
    ...settings,
  ];
  writeFileSync(file, lines.join('\n'));
  // PgBouncer refuses to run as root.
  const args = [...(process.getuid?.() === 0 ? ['--user', 'nobody'] : []), file];
  const child = spawn(PROGRAM ?? 'pgbouncer', args, { stdio: ['ignore', 'ignore', 'pipe'] });
  const exited = once(child, 'exit');
  later(() => child.kill('SIGKILL') && exited);
  await new Promise((resolve, reject) => {
    createInterface(child.stderr).on('line', (line) => line.includes('process up') && resolve());
    exited.then(() => reject(new Error('PgBouncer did not start')), reject);
  });
  return Object.assign(server, { port }).href;
}
