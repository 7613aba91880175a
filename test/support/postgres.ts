/** Starts a throwaway Postgres server for the run, wherever its binaries exist. */
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { chownSync, existsSync, mkdtempSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import path from 'node:path';
import { createInterface } from 'node:readline';

const DEBIAN = '/usr/lib/postgresql';

function findBinaries() {
  const debian = existsSync(DEBIAN)
    ? readdirSync(DEBIAN).map((version) => path.join(DEBIAN, version, 'bin'))
    : [];
  const places = [
    process.env.POSTGRES_BIN,
    ...debian.toSorted().toReversed(),
    ...process.env.PATH.split(path.delimiter),
  ];
  return places.find(
    (place) => place && ['initdb', 'postgres'].every((name) => existsSync(path.join(place, name))),
  );
}

export async function freePort() {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address();
  await once(server.close(), 'close');
  return port;
}

/** A server of its own, in a directory that the caller removes. */
export async function startPostgres(directory, ...more) {
  const binaries = findBinaries();
  // Postgres refuses to run as root.
  const nobody = process.getuid?.() === 0 ? { uid: 65_534, gid: 65_534 } : {};
  if (nobody.uid) chownSync(directory, nobody.uid, nobody.gid);
  const options = { ...nobody, cwd: directory, env: { LC_ALL: 'C' } };
  const data = path.join(directory, 'cluster');
  execFileSync(
    path.join(binaries, 'initdb'),
    ['-D', data, '-U', 'test', '-A', 'trust', '-E', 'UTF8', '--no-sync'],
    options,
  );

  const port = await freePort();
  // Not UTC, so that nothing can lean on the server's zone.
  const settings = [
    'listen_addresses=127.0.0.1',
    'unix_socket_directories=',
    'timezone=Asia/Kathmandu',
    ...more,
  ];
  const args = ['-D', data, '-p', String(port), ...settings.flatMap((setting) => ['-c', setting])];
  let server, exited;
  const start = () =>
    new Promise((resolve, reject) => {
      server = spawn(path.join(binaries, 'postgres'), args, {
        ...options,
        stdio: ['ignore', 'ignore', 'pipe'],
      });
      exited = once(server, 'exit');
      createInterface(server.stderr).on(
        'line',
        (line) => line.includes('ready to accept connections') && resolve(),
      );
      void exited.then(() => reject(new Error('Postgres did not start')));
    });
  await start();
  return {
    url: `postgres://test@127.0.0.1:${port}`,
    start,
    pid: () => server.pid,
    isRunning: () => server.exitCode === null && server.signalCode === null,
    /** To the server and each of its children. Linux only. */
    signalAll(signal) {
      server.kill(signal);
      const children = readFileSync(`/proc/${server.pid}/task/${server.pid}/children`, 'utf8');
      for (const pid of children.match(/\d+/g) ?? []) {
        try {
          process.kill(Number(pid), signal);
        } catch (error) {
          // A connection's process can end between the listing and the signal.
          if (error.code !== 'ESRCH') throw error;
        }
      }
    },
    stop(signal = 'SIGINT') {
      server.kill(signal);
      return exited;
    },
  };
}

export default async function setup(project) {
  if (process.env.CITUS_URL) return project.provide('postgresUrl', process.env.CITUS_URL);
  if (!findBinaries()) {
    if (process.env.TAILWATCH_TEST_ALL)
      throw new Error('TAILWATCH_TEST_ALL is set, but no Postgres binaries were found');
    console.warn('No Postgres binaries on PATH or in POSTGRES_BIN: the database tests run on PGlite only.');
    return undefined;
  }
  const directory = mkdtempSync(path.join(tmpdir(), 'tailwatch-postgres-'));
  const server = await startPostgres(directory, 'fsync=off');
  project.provide('postgresUrl', server.url);
  return async () => {
    await server.stop();
    rmSync(directory, { recursive: true });
  };
}
