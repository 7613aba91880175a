import { spawn } from 'node:child_process';
import { once } from 'node:events';
import path from 'node:path';
import { createInterface } from 'node:readline';
import { text } from 'node:stream/consumers';
import { later } from '../../shim/test/support/harness';
import { stateDir } from '../../shim/test/support/job-harness';

const inRoot = (file) => path.resolve(import.meta.dirname, '../..', file);

/** Runs the suite against the example server, at the address that `through` makes of the server's own. */
export async function summaryOf(env, through = async (url) => url) {
  const server = spawn(process.execPath, [inRoot('dist/examples/conformance.js')], {
    env: { PORT: '0', ...env },
    stdio: ['ignore', 'pipe', 'ignore'],
  });
  const exited = once(server, 'exit');
  later(() => server.kill('SIGKILL') && exited);
  const [url] = await once(createInterface(server.stdout), 'line');
  const suite = spawn(
    process.execPath,
    [
      inRoot('node_modules/@modelcontextprotocol/conformance/dist/index.js'),
      'server',
      '--url',
      await through(url),
    ],
    { cwd: stateDir(), env: {}, stdio: ['ignore', 'pipe', 'ignore'] },
  );
  return (await text(suite.stdout)).match(/^[✓✗] .*$/gm);
}
