/** What is known of each way that a call can end, with and without the caller's shim. docs/callers.md has the table. */
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import path from 'node:path';
import { createInterface } from 'node:readline';
import { afterEach, expect, test } from 'vitest';
import { SilenceWatch } from '../../lib/ingest/silence';
import { cleanUp, later, SERVER, spawnHttpServer } from '../../shim/test/support/harness';
import { listenFor } from '../support/live-store';
import { ENGINES, occurred, useStore } from '../support/store';

const store = useStore(ENGINES.at(-1));
afterEach(cleanUp);

const CALLER = path.resolve(import.meta.dirname, '../../shim/test/support/caller.mjs');
const TOLD = {
  deadline: 'timeout',
  timeout: 'client_timeout',
  abort: 'cancelled',
  client_killed: 'disconnected',
  server_killed: 'lost',
};

const MATRIX = [
  // What differs from TOLD without the caller's shim, and with it.
  [1, 'stdio', {}, {}],
  [2, 'stdio', {}, {}],
  [1, 'stateful', {}, {}],
  [2, 'stateful', {}, {}],
  [1, 'stateless', { timeout: 'ok', abort: 'ok' }, {}],
  [2, 'stateless', { timeout: 'ok', abort: 'ok' }, {}],
  [2, 'modern', { timeout: 'disconnected', abort: 'disconnected' }, {}],
].flatMap(([sdk, transport, bare, shimmed]) => [
  { sdk, transport, shim: false, expected: { ...TOLD, ...bare } },
  { sdk, transport, shim: true, expected: { ...TOLD, ...shimmed } },
]);

async function startCaller(setup, url, guard) {
  const order = { ...setup, url, guard, args: [SERVER, JSON.stringify(setup)] };
  const child = spawn(process.execPath, [CALLER, JSON.stringify(order)], {
    env: {},
    stdio: ['pipe', 'pipe', 'ignore'],
  });
  const closed = once(child, 'close');
  const kill = () => child.kill('SIGKILL') && closed;
  later(kill);
  const lines = createInterface(child.stdout)[Symbol.asyncIterator]();
  const serverPid = Number((await lines.next()).value);
  const ask = (given) => {
    child.stdin.write(`${JSON.stringify(given)}\n`);
    return lines.next();
  };
  return { ask, kill, serverPid };
}

test.each(MATRIX)(
  'SDK $sdk over $transport, caller shimmed: $shim',
  async ({ sdk, transport, shim, expected }) => {
    const { endpoint, close } = await listenFor(store);
    const setup = {
      sdk,
      transport,
      gated: Object.keys(TOLD),
      options: { endpoint, name: 'docs', tools: { deadline: { timeoutMs: 500 } } },
    };
    const http = transport === 'stdio' ? undefined : await spawnHttpServer(setup);
    const guard = shim ? { endpoint } : undefined;
    const [first, second] = await Promise.all([
      startCaller(setup, http?.url, guard),
      startCaller(setup, http?.url, guard),
    ]);
    const outcomes = async () => {
      const { tools } = await store.server();
      return Object.fromEntries(
        tools
          .filter(({ name, calls }) => name in TOLD && calls > 0)
          .map((tool) => [tool.name, occurred(tool)]),
      );
    };
    const onceEach = (...names) => Object.fromEntries(names.map((name) => [name, { [expected[name]]: 1 }]));

    const heard = transport !== 'stateless';
    await first.ask({ tool: 'deadline' });
    await first.ask({ tool: 'timeout', timeout: 700, heard });
    await first.ask({ tool: 'abort', next: 'abort', heard });
    await first.ask({ tool: 'client_killed', next: 'leave' });
    await expect.poll(outcomes).toEqual(onceEach('deadline', 'timeout', 'abort'));
    await first.kill();
    // This server is not told, and finds out only when its reply cannot be written.
    if (sdk === 1 && transport === 'stateful') await second.ask({ tool: 'client_killed', next: 'open' });
    await expect.poll(outcomes).toEqual(onceEach('deadline', 'timeout', 'abort', 'client_killed'));

    await second.ask({ tool: 'server_killed', next: 'leave' });
    await expect
      .poll(() => store.rows("select 1 from instances where calls::text like '%server_killed%'"))
      .toHaveLength(1);
    process.kill(http?.child.pid ?? second.serverPid, 'SIGKILL');
    if (shim && transport === 'stdio') await expect.poll(outcomes).toHaveProperty('server_killed');
    await close();
    const watch = new SilenceWatch(store.db, store.ingest);
    for (let step = 0; step < 5; step++) await watch.check((store.now += 4_000));
    expect(await outcomes()).toEqual(onceEach(...Object.keys(TOLD)));
    expect((await store.fleet()).servers.map(({ name }) => name)).toEqual(['docs']);
  },
);
