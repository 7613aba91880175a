import { spawn } from 'node:child_process';
import { once } from 'node:events';
import path from 'node:path';
import { seedCluster } from './cluster';
import { QUICK_START } from './quick-start';

const BUILT = path.resolve(import.meta.dirname, '../../dist/cli/main.js');

/** Runs the built command, with none of the developer's own settings, and never on the standard gRPC port. */
export function runCommand(args, { env, program = BUILT, cwd, nodeFlags = QUICK_START } = {}) {
  const child = spawn(process.execPath, [...nodeFlags, program, ...args], {
    env: { PATH: process.env.PATH, TAILWATCH_GRPC_PORT: '0', ...env },
    cwd,
  });
  const output = { stdout: '', stderr: '' };
  for (const name of ['stdout', 'stderr']) child[name].on('data', (chunk) => (output[name] += chunk));
  const closed = once(child, 'close');
  const stop = (signal = 'SIGTERM') => {
    child.kill(signal);
    return closed;
  };
  return { child, output, closed, stop };
}

export async function startDashboard(args, options) {
  if (args.includes('--data') && !options?.program) await seedCluster(args[args.indexOf('--data') + 1]);
  const command = runCommand(['--port', '0', ...args], options);
  const url = await new Promise((resolve, reject) => {
    command.child.stdout.on('data', () => {
      const found = /Tailwatch is at (\S+)\n/.exec(command.output.stdout);
      if (found) resolve(found[1]);
    });
    void command.closed.then(() => reject(new Error(`Tailwatch did not start: ${command.output.stderr}`)));
  });
  const get = async (route) => (await fetch(url + route)).json();
  const send = (body, route = '/v1/traces') =>
    fetch(url + route, {
      method: 'POST',
      redirect: 'error',
      headers: { 'content-type': 'application/json' },
      body: JSON.stringify(body),
    });
  return { ...command, url, get, send };
}
