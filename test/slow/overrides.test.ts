/** Overrides from the built dashboard to real servers, wrappers, proxies and agents. */
import { spawn } from 'node:child_process';
import { subscribe, unsubscribe } from 'node:diagnostics_channel';
import { once } from 'node:events';
import { rmSync } from 'node:fs';
import { createServer } from 'node:http';
import { connect as connectTcp } from 'node:net';
import { buffer } from 'node:stream/consumers';
import { afterAll, afterEach, beforeAll, expect, test } from 'vitest';
import { availability, instrumentClient } from '../../shim/src';
import { OverridePoll } from '../../shim/src/core/control/poll';
import {
  cleanUp,
  connect,
  later,
  rawStdio,
  spawnHttpServer,
  start,
  WRAPPER,
} from '../../shim/test/support/harness';
import { configFile, startProxy } from '../../shim/test/support/proxy';
import { startDashboard } from '../support/command';
import { scratch } from '../support/store';

const data = scratch();
const HTTP = { sdk: 2, transport: 'stateless' };
const BARE = { order: 'never' };
let dashboard, endpoint;

beforeAll(async () => {
  dashboard = await startDashboard(['--data', data]);
  endpoint = dashboard.url;
});
afterEach(cleanUp);
afterAll(async () => {
  await dashboard.stop();
  rmSync(data, { recursive: true });
});

const post = (server, body, query = '') =>
  dashboard.send(body, `/api/v1/servers/${server}/overrides${query}`);
const listed = (server, query = '') => dashboard.get(`/api/v1/servers/${server}/overrides${query}`);
const undo = ({ id }) => fetch(`${endpoint}/api/v1/overrides/${id}`, { method: 'DELETE' });
const outcomeOf = async (result) => (await result)._meta?.['tailwatch/outcome'] ?? 'ok';
const act = (peer, how = 'ok', more = {}) => outcomeOf(peer.call('act', { how, ...more }));

async function obeying(server, count = 1, query = '') {
  await expect
    .poll(async () => {
      const { control } = await listed(server, query);
      return control && control.instances + control.callers;
    })
    .toBe(count);
}

/** Resolves once a process says that it is in force. */
async function override(server, body, query = '') {
  const added = await (await post(server, { minutes: 10, reason: 'a test', ...body }, query)).json();
  const current = async () => (await listed(server, query)).overrides.find(({ id }) => id === added.id);
  await expect.poll(async () => (await current()).reach).not.toMatch(/^In force on 0/);
  return current();
}

const guarded = (options) => (client) => instrumentClient(client, { endpoint, ...options });
const BREAKER = { failures: 1, cooldownMs: 600_000 };
const FLAGS = ['--control', '--breaker-failures', '1', '--breaker-cooldown-ms', '600000'];
const wrapped = (name, flags = FLAGS) =>
  start({
    sdk: 1,
    transport: 'stdio',
    ...BARE,
    through: [WRAPPER, 'wrap', '--name', name, '--endpoint', endpoint, ...flags, '--', process.execPath],
  });

const SIDES = {
  shim: (name) => start({ ...HTTP, options: { endpoint, name, control: true, breaker: BREAKER } }),
  wrapper: wrapped,
  async proxy(name) {
    const { url } = await spawnHttpServer({ ...HTTP, ...BARE });
    return connect(HTTP, (await startProxy(url, ['--name', name, ...FLAGS], { endpoint })).url);
  },
  guard: (name) => start({ ...HTTP, ...BARE, prepare: guarded({ name, control: true, breaker: BREAKER }) }),
};

test.for(Object.keys(SIDES))(
  'the %s opens a circuit, changes a timeout and closes a circuit',
  async (side) => {
    const peer = await SIDES[side](side);
    expect(await act(peer)).toBe('ok');
    await obeying(side);
    await expect.poll(async () => (await dashboard.get(`/api/v1/servers/${side}`)).calls).toBe(1);

    const opened = await override(side, { tool: ' ACT ', circuit: 'Open', reason: 'MARKER-REASON' });
    expect(opened).toMatchObject({
      tool: 'act',
      reach: side === 'guard' ? 'In force on 1 caller' : 'In force on 1 of 1 instance',
    });
    const refusal = await peer.call('act', { how: 'ok' });
    expect(refusal.content[0].text).toMatch(
      /^Tool "act" has been turned off by its operators for up to 10 min/,
    );
    expect(JSON.stringify(refusal)).not.toContain('MARKER-REASON');
    expect((await peer.seen()).runs).toBe(1);
    expect((await dashboard.get(`/api/v1/servers/${side}`)).status).toMatchObject({
      kind: 'circuit_open',
      reason: 'The circuit of act is held open by hand: MARKER-REASON',
    });
    await undo(opened);
    await expect.poll(() => act(peer)).toBe('ok');

    const shortened = await override(side, { tool: 'act', timeoutMs: 150 });
    expect((await peer.call('act', { how: 'hang' })).content[0].text).toContain('timed out after 150 ms');
    expect(await act(peer)).toBe('rejected');

    await override(side, { circuit: 'closed' });
    expect(await act(peer, 'hang')).toMatch(/timeout/);
    expect(await act(peer, 'hang')).toMatch(/timeout/);
    await undo(shortened);
    await expect.poll(() => act(peer, 'ok', { ms: 200 })).toBe('ok');
    await expect
      .poll(async () =>
        (await dashboard.get(`/api/v1/servers/${side}`)).toolCircuits.map(({ state }) => state),
      )
      .not.toContain('open');
  },
);

test('a process that starts later refuses its very first call, and one that has not opted in refuses none', async () => {
  const options = { endpoint, name: 'later' };
  const plain = await start({ sdk: 2, transport: 'stdio', options });
  await expect.poll(async () => (await listed('later')).control?.ofInstances).toBe(1);
  const preview = await dashboard.get('/api/v1/servers/later/overrides/preview?circuit=open');
  expect(preview.warnings).toEqual([expect.stringMatching(/^No running process of this server obeys/)]);
  await post('later', { tool: 'act', circuit: 'open', minutes: 5, reason: 'a test' });

  const peers = [
    await start({ sdk: 1, transport: 'stdio', options: { ...options, control: true } }),
    await wrapped('later'),
  ];
  const guard = await start({ ...HTTP, ...BARE, prepare: guarded({ name: 'later', control: true }) });
  for (const peer of [guard, ...peers]) expect(await act(peer)).toBe('rejected');
  expect(await act(plain)).toBe('ok');
  await expect
    .poll(async () => (await listed('later')).overrides[0].reach)
    .toBe('In force on 2 of 3 instances and 1 caller; 1 does not have control turned on');
});

test("a file's bounds hold under --control, and the preview and the list say so", async () => {
  const bounds = configFile({ timeoutMs: 5_000, control: { minTimeoutMs: 300, allow: ['timeout'] } });
  const peer = await wrapped('bounded', ['--control', '--config', bounds]);
  await obeying('bounded');
  const asked = { timeoutMs: 1, circuit: 'open' };
  expect(
    (await dashboard.get(`/api/v1/servers/bounded/overrides/preview?${new URLSearchParams(asked)}`)).warnings,
  ).toEqual([
    "The server's bounds do not allow opening the circuit",
    "The server's bounds would hold the timeout at 300 ms",
  ]);
  expect((await override('bounded', asked)).reach).toContain(
    "the server's bounds hold the timeout at 300 ms",
  );
  expect((await peer.call('act', { how: 'hang' })).content[0].text).toContain('timed out after 300 ms');
});

test("an override stays in its environment, and one tool's refusals do not open a caller's breaker", async () => {
  const serverIn = (environment, prepare?) =>
    start({ ...HTTP, prepare, options: { endpoint, name: 'twin', environment, control: true } });
  const [staging, production] = [
    await serverIn('Staging', guarded({ breaker: BREAKER })),
    await serverIn('production'),
  ];
  for (const environment of ['staging', 'production'])
    await obeying('twin', 1, `?environment=${environment}`);
  expect((await (await post('twin', { circuit: 'open', minutes: 1, reason: 'x' })).json()).error).toMatch(
    /exists in several environments/,
  );
  await override('twin', { tool: 'act', circuit: 'open' }, '?environment=staging');
  expect([await act(staging), await act(production)]).toEqual(['rejected', 'ok']);
  expect(await outcomeOf(staging.call('echo', { value: 'x' }))).toBe('ok');
});

test("another environment's override does not reach a guard's first call, before any reply has named its own", async () => {
  const options = { endpoint, name: 'roaming' };
  const wrapper = [
    WRAPPER,
    'wrap',
    '--name',
    'roaming',
    '--endpoint',
    endpoint,
    '--environment',
    'production',
  ];
  const setups = [
    { sdk: 2, transport: 'modern', options: { ...options, environment: 'production' } },
    { sdk: 1, transport: 'stdio', ...BARE, through: [...wrapper, '--', process.execPath] },
  ];
  await start({ ...HTTP, options: { ...options, control: true } });
  await obeying('roaming');
  await override('roaming', { circuit: 'open' });
  for (const setup of setups)
    expect(await act(await start({ ...setup, prepare: guarded({ name: 'roaming', control: true }) }))).toBe(
      'ok',
    );
});

test("a guard's availability follows the whole server's circuit", async () => {
  await start({ ...HTTP, ...BARE, prepare: guarded({ name: 'whole', control: true }) }).then(act);
  await obeying('whole');
  const own = () => availability().find(({ server }) => server === 'whole');
  const opened = await override('whole', { circuit: 'open' });
  expect(own()).toMatchObject({ available: false, cause: 'opened by hand' });
  await undo(opened);
  await expect.poll(() => own().available).toBe(true);
});

test('a probe of a tool that is turned off says so', async () => {
  const { url } = await start({ ...HTTP, options: { endpoint, name: 'probed', control: true } });
  await obeying('probed');
  await override('probed', { tool: 'seen', circuit: 'open' });
  const tried = await dashboard.send({ probe: { url, tool: 'seen' } }, '/api/v1/servers/probed/probes/test');
  expect((await tried.json()).failure).toEqual({
    kind: 'overridden',
    reason: 'the circuit of the tool seen is open by hand',
  });
});

/** Passes on spans as a collector does. With `withControl`, it passes on every request. */
async function startRelay(withControl) {
  const server = createServer(async (request, response) => {
    if (request.method === 'GET' && !withControl) return response.writeHead(404).end();
    const left = new AbortController();
    response.on('close', () => left.abort());
    const body = request.method === 'POST' ? await buffer(request) : undefined;
    const headers = { 'content-type': 'application/json' };
    await fetch(endpoint + request.url, { method: request.method, headers, body, signal: left.signal }).then(
      async (answer) => response.writeHead(answer.status, headers).end(await answer.text()),
      () => response.destroy(),
    );
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const close = () => server.close().closeAllConnections();
  later(close);
  return { url: `http://127.0.0.1:${server.address().port}`, close };
}

test('behind a collector, a process asks the dashboard itself, or says that it cannot', async () => {
  const options = { endpoint: (await startRelay(false)).url, name: 'collected', control: true };
  const lost = await start({ ...HTTP, options });
  await expect.poll(() => lost.output.stderr).toMatch(/gives no overrides \(HTTP 404\).*set adviceEndpoint/);
  const found = await start({ ...HTTP, options: { ...options, adviceEndpoint: endpoint } });
  await obeying('collected', 2);
  expect((await override('collected', { circuit: 'open' })).reach).toBe('In force on 1 of 2 instances');
  expect([await act(found), await act(lost)]).toEqual(['rejected', 'ok']);
});

test('it ends on time with the dashboard gone, in a process whose clock is an hour behind', async () => {
  const relay = await startRelay(true);
  const peer = await start({
    ...HTTP,
    application: 'const { now } = Date; Date.now = () => now() - 3_600_000;',
    options: { endpoint: relay.url, name: 'skewed', control: true },
  });
  await obeying('skewed');
  const { expiresAt } = await (await post('skewed', { circuit: 'open', minutes: 0.05, reason: 'x' })).json();
  await expect.poll(() => act(peer)).toBe('rejected');
  relay.close();
  await expect.poll(() => act(peer), { interval: 200 }).toBe('ok');
  // It counts from when the process asked, which is a moment before the dashboard heard that.
  expect(Date.now()).toBeGreaterThan(Date.parse(expiresAt) - 1_000);
});

test('waiting for overrides keeps no process alive', async () => {
  const server = await rawStdio({ sdk: 1, options: { endpoint, name: 'brief', control: true } });
  await obeying('brief');
  await override('brief', { timeoutMs: 500 });
  server.child.stdin.end();
  expect(await server.closed).toEqual([0, null]);
});

test('where packets are dropped, the poll gives up connecting, and tries again only once there is a call', async () => {
  // A listener that is stopped, and whose backlog is full, lets no connection through.
  const listen =
    "const s = require('net').createServer().listen(0, '127.0.0.1', 1, () => console.log(`${s.address().port}`))";
  const listener = spawn(process.execPath, ['-e', listen]);
  later(() => listener.kill('SIGKILL'));
  const port = Number((await once(listener.stdout, 'data'))[0]);
  listener.kill('SIGSTOP');
  const fillers = [1, 2, 3, 4].map(() => connectTcp(port, '127.0.0.1').on('error', () => {}));
  later(() => fillers.map((socket) => socket.destroy()));
  await once(fillers[0], 'connect');

  let attempts = 0;
  const count = ({ request }) => request.path.includes('server=dropped') && attempts++;
  subscribe('http.client.request.start', count);
  later(() => unsubscribe('http.client.request.start', count));
  const destination = { url: `http://127.0.0.1:${port}/v1/traces`, headers: {} };
  let looks = 0;
  const poll = new OverridePoll(
    destination,
    { server: 'dropped', environment: 'default' },
    () => {},
    () => (looks++, 0),
  );
  later(() => poll.stop());
  poll.start();
  await expect.poll(() => looks).toBe(2);
  expect(attempts).toBe(1);
  poll.start();
  await expect.poll(() => attempts).toBe(2);
});

test.for([
  [{ reason: ' ' }, 'reason is missing'],
  [{ minutes: undefined }, 'minutes is missing'],
  [{ minutes: 1_441 }, 'minutes must be at most 1440'],
  [{ minutes: 0 }, 'minutes must be at least 0.01'],
  [{ circuit: 'half_open' }, 'circuit must be one of open, closed'],
  [{ circuit: undefined }, 'timeoutMs is missing, and so is circuit: give at least one'],
  [{ timeoutMs: 0 }, 'timeoutMs must be at least 1'],
  [{ breaker: false }, 'breaker is not a setting'],
])('bad input is refused: %$', async ([change, error]) => {
  const answer = await post('shim', { circuit: 'open', minutes: 5, reason: 'x', ...change });
  expect([answer.status, (await answer.json()).error]).toEqual([400, error]);
});
