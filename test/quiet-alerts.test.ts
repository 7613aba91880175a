/** Everyday events in real server processes, which must page no one; and a crash, which must. */
import { afterEach, expect, test } from 'vitest';
import { cleanUp, start } from '../shim/test/support/harness';
import { listenFor } from './support/live-store';
import { ENGINES, occurred, useStore } from './support/store';
import { watch } from './support/watch';

const store = useStore(ENGINES.at(-1));
afterEach(cleanUp);

async function setUp() {
  const { endpoint, close } = await listenFor(store);

  /** A server process with five calls that hang. */
  async function busy({ options, ...setup }, signal) {
    const peer = await start({ ...setup, options: { endpoint, name: 'docs', ...options } });
    for (let call = 0; call < 5; call++) peer.call('act', { how: 'hang' }, { signal }).catch(() => {});
    await expect.poll(async () => (await peer.seen()).started).toBe(5);
    return peer;
  }
  /** Waits for the outcomes, then lets the clock run with nothing more arriving. */
  async function alertsAfter(outcomes, seconds) {
    await expect.poll(async () => occurred(await store.server())).toMatchObject(outcomes);
    await close();
    const watching = watch(store);
    await watching.pass(seconds);
    return watching.alerts();
  }
  return { busy, alertsAfter };
}

const four = (make) => Promise.all([1, 2, 3, 4].map(make));
const HTTP = { sdk: 2, transport: 'modern' };

test('one user aborting several calls', async () => {
  const { busy, alertsAfter } = await setUp();
  const stop = new AbortController();
  await busy(HTTP, stop.signal);
  stop.abort();
  expect(await alertsAfter({ disconnected: 5 }, 10)).toEqual([]);
});

test('stdio processes that exit', async () => {
  const { busy, alertsAfter } = await setUp();
  await four(async () => (await busy({ sdk: 1, transport: 'stdio' })).client.close());
  expect(await alertsAfter({ disconnected: 20 }, 300)).toEqual([]);
});

test('Ctrl-C on a stdio server, which is not failing for the calls that it lost', async () => {
  const { busy, alertsAfter } = await setUp();
  const { client } = await busy({ sdk: 1, transport: 'stdio' });
  process.kill(client.transport.pid, 'SIGINT');
  expect(await alertsAfter({ lost: 5 }, 10)).toEqual([]);
  expect((await store.server()).status.kind).toBe('healthy');
});

test('a rolling deploy', async () => {
  const { busy, alertsAfter } = await setUp();
  for (const { child, closed } of await four(() => busy(HTTP))) {
    child.kill('SIGTERM');
    await closed;
  }
  expect(await alertsAfter({ lost: 20 }, 120)).toEqual([]);
});

test('but the last instance of a busy server does page when it gets SIGTERM', async () => {
  const { busy, alertsAfter } = await setUp();
  const { child, closed, call } = await busy(HTTP);
  await Promise.all(Array.from({ length: 20 }, () => call('act', { how: 'ok' })));
  child.kill('SIGTERM');
  await closed;
  expect(await alertsAfter({ lost: 5 }, 150)).toMatchObject([{ rules: ['server_stopped'] }]);
});

test('a serverless function at rest', async () => {
  const { busy, alertsAfter } = await setUp();
  const { child } = await busy({ ...HTTP, options: { ephemeral: true } });
  await expect
    .poll(
      async () => (await store.rows('select 1 from instances where jsonb_array_length(calls) = 5')).length,
    )
    .toBe(1);
  child.kill('SIGSTOP');
  expect(await alertsAfter({}, 120)).toEqual([]);
});

test('but processes that crash do page', async () => {
  const { busy, alertsAfter } = await setUp();
  const application = "process.on('SIGUSR2', () => { throw new Error('crash'); })";
  for (const { child, closed } of await four(() => busy({ ...HTTP, application }))) {
    child.kill('SIGUSR2');
    await closed;
  }
  expect(await alertsAfter({ lost: 20 }, 40)).toMatchObject([
    { rules: expect.arrayContaining(['server_silent']) },
  ]);
});
