/** Runs a stdio server behind the relay, so that the host cannot tell the difference. */
import { spawn as spawnPlain } from 'node:child_process';
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import spawn from 'cross-spawn';
import { nameOfCommand } from '../address.js';
import type { InstrumentOptions } from '../core/options.js';
import { STOP_SIGNALS } from '../exit.js';
import { warn } from '../warn.js';
import { linesOf, MAX_LINE_BYTES, roomIn } from './lines.js';
import { Relay } from './relay.js';

const OTHER_SIGNALS = ['SIGQUIT', 'SIGUSR2'] as const;
const POSIX = process.platform !== 'win32';
const LINGER_MS = 5_000;

export type ProcessExit = { code: number } | { signal: NodeJS.Signals };

/** The watchdog's pipe closes when this process ends, even by kill -9, and it then ends the server's process group. */
function startWatchdog(group: number): void {
  const script = 'read _; kill -s TERM -- "-$1" && sleep 1 && kill -s KILL -- "-$1"';
  const watchdog = spawnPlain('/bin/sh', ['-c', script, 'tailwatch-mcp', String(group)], {
    stdio: ['pipe', 'ignore', 'ignore'],
    detached: true,
  });
  watchdog.on('error', () => {}).unref();
}

export async function wrapCommand(
  command: string,
  args: string[],
  options: InstrumentOptions,
): Promise<ProcessExit> {
  // The server may be a third party's, so it does not get the dashboard's token.
  const { TAILWATCH_TOKEN: _token, ...env } = process.env;
  if (options.environment?.trim()) env.TAILWATCH_ENVIRONMENT = options.environment;
  // The server gets its own process group, so that a launcher's children get the signals too.
  const child = spawn(command, args, { stdio: ['pipe', 'pipe', 'inherit'], env, detached: POSIX });
  const [stdin, stdout] = [child.stdin!, child.stdout!];
  const relay = new Relay(options, nameOfCommand(command, args), (line) => void stdin.write(line), true);
  const exited = once(child, 'exit') as Promise<[number | null, NodeJS.Signals | null]>;
  const send = (signal: NodeJS.Signals): void => {
    try {
      if (POSIX && child.pid) process.kill(-child.pid, signal);
      else child.kill(signal);
    } catch {
      // The group has gone already.
    }
  };
  if (POSIX && child.pid) startWatchdog(child.pid);
  let wasStopped = false;
  for (const signal of STOP_SIGNALS)
    process.on(signal, () => {
      wasStopped = true;
      relay.abandonHandshake();
    });
  for (const signal of [...STOP_SIGNALS, ...(POSIX ? OTHER_SIGNALS : [])])
    process.on(signal, () => send(signal));
  stdin.on('error', () => {});
  process.stdout.on('error', () => stdout.destroy());

  const replies = (async () => {
    for await (const line of linesOf(stdout)) {
      relay.fromServer(line);
      await roomIn(process.stdout);
    }
  })().catch(() => {});
  void (async () => {
    const host = process.ppid;
    for await (const line of linesOf(process.stdin)) {
      relay.fromHost(line);
      // Reading goes on while the server's input is full, so that calls to a stuck server still time out.
      if (stdin.writableLength > MAX_LINE_BYTES) await roomIn(stdin);
    }
    wasStopped = true;
    relay.hostLeft();
    stdin.end();
    // A host that has died sends no signal to a server that ignores the end of its input.
    while (process.ppid === host) await sleep(1_000);
    for (const signal of ['SIGTERM', 'SIGKILL'] as const) await sleep(LINGER_MS / 2).then(() => send(signal));
  })().catch(() => {});

  try {
    const [code, signal] = await exited;
    send('SIGTERM');
    // A process that the server left behind may hold its output open, so this waits on only while the host is reading.
    for (let done = false; !done;) {
      done =
        (await Promise.race([replies.then(() => true), sleep(1_000, false)])) ||
        !process.stdout.writableNeedDrain;
    }
    await relay.connection?.repliesSent();
    if (!wasStopped && code !== 0)
      relay.serverFailed(new Error(`The server ended with ${signal ?? `exit code ${code}`}`));
    return signal ? { signal } : { code: code ?? 1 };
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    const reason = code === 'ENOENT' ? 'there is no such command' : (code ?? 'it failed');
    warn(`cannot start ${command}: ${reason}`);
    relay.serverFailed(new Error(`Cannot start the server: ${reason}`));
    // These are the codes that a shell uses.
    return { code: code === 'ENOENT' ? 127 : 126 };
  }
}
