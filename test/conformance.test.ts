import { spawn } from 'node:child_process';
import { once } from 'node:events';
import path from 'node:path';
import { createInterface } from 'node:readline';
import { text } from 'node:stream/consumers';
import { afterEach, expect, test } from 'vitest';
import { cleanUp, later } from '../shim/test/support/harness';
import { stateDir } from '../shim/test/support/job-harness';
import { startReceiver } from '../shim/test/support/receiver';

afterEach(cleanUp);

const inRoot = (file) => path.resolve(import.meta.dirname, '..', file);

async function summaryOf(env) {
  const server = spawn(process.execPath, [inRoot('dist/examples/conformance.js')], {
    env: { PORT: '0', ...env },
    stdio: ['ignore', 'pipe', 'ignore'],
  });
  const exited = once(server, 'exit');
  later(() => server.kill('SIGKILL') && exited);
  const [url] = await once(createInterface(server.stdout), 'line');
  const suite = spawn(
    process.execPath,
    [inRoot('node_modules/@modelcontextprotocol/conformance/dist/index.js'), 'server', '--url', url],
    { cwd: stateDir(), env: {}, stdio: ['ignore', 'pipe', 'ignore'] },
  );
  return (await text(suite.stdout)).match(/^[✓✗] .*$/gm);
}

test('the conformance suite gives the same results with and without the shim', async () => {
  const receiver = await startReceiver();
  const [bare, shimmed] = await Promise.all([
    summaryOf({}),
    summaryOf({ SHIM: '1', TAILWATCH_ENDPOINT: receiver.endpoint }),
  ]);
  expect(shimmed).toEqual(bare);
  const exercised = [
    'server-initialize',
    'tools-call-error',
    'tools-call-with-progress',
    'tools-call-with-logging',
    'tools-call-sampling',
    'tools-call-elicitation',
  ];
  for (const scenario of exercised) expect(bare).toContainEqual(expect.stringContaining(`✓ ${scenario}:`));
  await expect.poll(() => receiver.outcomes('test_error_handling')).toEqual(['error']);
});
