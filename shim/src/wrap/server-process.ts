/** A server as this process's child, which never outlives it. */
import { type ChildProcess, spawn as spawnPlain } from 'node:child_process';
import { once } from 'node:events';
import spawn from 'cross-spawn';
import type { InstrumentOptions } from '../core/options.js';
import { warn } from '../warn.js';

const POSIX = process.platform !== 'win32';
/** The signals that go straight to the server. The caller of `startServer` decides on those that stop it. */
const PASSED_SIGNALS = POSIX ? (['SIGQUIT', 'SIGUSR2'] as const) : [];

export type ProcessExit = { code: number } | { signal: NodeJS.Signals };

export interface ServerProcess {
  child: ChildProcess;
  /** Rejects if the command cannot be started. */
  exited: Promise<ProcessExit>;
  send: (signal: NodeJS.Signals) => void;
}

/** The watchdog's pipe closes when this process ends, even by kill -9, and it then ends the server's process group. */
function startWatchdog(group: number): void {
  const script = 'read _; kill -s TERM -- "-$1" && sleep 1 && kill -s KILL -- "-$1"';
  const watchdog = spawnPlain('/bin/sh', ['-c', script, 'tailwatch-mcp', String(group)], {
    stdio: ['pipe', 'ignore', 'ignore'],
    detached: true,
  });
  watchdog.on('error', () => {}).unref();
}

export function startServer(
  command: string,
  args: string[],
  options: InstrumentOptions,
  stdout: 'pipe' | 'inherit',
): ServerProcess {
  // The server may be a third party's, so it does not get the dashboard's token.
  const { TAILWATCH_TOKEN: _token, ...env } = process.env;
  if (options.environment?.trim()) env.TAILWATCH_ENVIRONMENT = options.environment;
  // The server gets its own process group, so that a launcher's children get the signals too.
  const child = spawn(command, args, { stdio: ['pipe', stdout, 'inherit'], env, detached: POSIX });
  const exited = (once(child, 'exit') as Promise<[number | null, NodeJS.Signals | null]>).then(
    ([code, signal]) => (signal ? { signal } : { code: code ?? 1 }),
  );
  const send = (signal: NodeJS.Signals): void => {
    try {
      if (POSIX && child.pid) process.kill(-child.pid, signal);
      else child.kill(signal);
    } catch {
      // The group has gone already.
    }
  };
  if (POSIX && child.pid) startWatchdog(child.pid);
  for (const signal of PASSED_SIGNALS) process.on(signal, () => send(signal));
  return { child, exited, send };
}

export function failureOf(exit: ProcessExit): Error | undefined {
  if ('signal' in exit) return new Error(`The server ended with ${exit.signal}`);
  return exit.code === 0 ? undefined : new Error(`The server ended with exit code ${exit.code}`);
}

/** Says on stderr why a command could not be started. */
export function failedStart(command: string, error: unknown): { exit: ProcessExit; failure: Error } {
  const { code } = error as NodeJS.ErrnoException;
  const reason = code === 'ENOENT' ? 'there is no such command' : (code ?? 'it failed');
  warn(`cannot start ${command}: ${reason}`);
  // These are the codes that a shell uses.
  return {
    exit: { code: code === 'ENOENT' ? 127 : 126 },
    failure: new Error(`Cannot start the server: ${reason}`),
  };
}
