import { Client } from '@modelcontextprotocol/sdk/client/index.js';
import { InMemoryTransport } from '@modelcontextprotocol/sdk/inMemory.js';
import { Server } from '@modelcontextprotocol/sdk/server/index.js';
import { CallToolRequestSchema } from '@modelcontextprotocol/sdk/types.js';
import { afterEach, describe, expect, test, vi } from 'vitest';
import { availability, instrumentClient, isUnavailable, onAvailability } from '../src/index';
import { startGateway } from './support/gateway';
import { cleanUp, connect, later, spawnHttpServer, start } from './support/harness';
import { startJobServer } from './support/job-harness';
import { startReceiver } from './support/receiver';

afterEach(cleanUp);

let count = 0;
const callerSpans = (receiver, name) => receiver.named(name).filter(({ kind }) => kind === 3);
const outcomes = (receiver, tool) =>
  callerSpans(receiver, `tools/call ${tool}`).map((span) => span.attributes['tailwatch.outcome']);

/** A name of its own for each test, since a process has one breaker a server. */
async function guarded(options) {
  const receiver = await startReceiver();
  const name = `server-${++count}`;
  const prepare = (client) => instrumentClient(client, { endpoint: receiver.endpoint, ...options });
  return { receiver, name, prepare, options: { endpoint: receiver.endpoint, name } };
}

/** Returns a function that stops the clock of the guard's deadlines, and in turn returns one that lets it run on. */
function holdableClock() {
  const real = performance.now.bind(performance);
  let heldAt;
  let lostMs = 0;
  const clock = vi.spyOn(performance, 'now').mockImplementation(() => (heldAt ?? real()) - lostMs);
  later(() => clock.mockRestore());
  const release = () => {
    lostMs += real() - heldAt;
    heldAt = undefined;
  };
  return () => {
    heldAt = real();
    return release;
  };
}

describe.each([
  { sdk: 1, transport: 'stateful' },
  { sdk: 2, transport: 'modern' },
])('SDK $sdk', (setup) => {
  test('spans name the server as it reports itself, parent its spans, and tell a timeout from an abort', async () => {
    const { receiver, name, prepare, options } = await guarded();
    const { call } = await start({ ...setup, prepare, options: { ...options, environment: 'eu' } });
    expect((await call('echo', { value: 'MARKER-ARGUMENT' }))._meta ?? {}).not.toHaveProperty(
      'tailwatch/identity',
    );
    await expect(call('act', { how: 'hang' }, { timeout: 200 })).rejects.toThrow(/timed out/);
    await expect(call('act', { how: 'hang' }, { signal: AbortSignal.timeout(200) })).rejects.toThrow(
      /timeout/i,
    );
    const stop = new AbortController();
    setTimeout(() => stop.abort(), 200);
    await expect(call('act', { how: 'hang' }, { signal: stop.signal })).rejects.toThrow(/abort/i);
    await call('act', { how: 'soft' });
    await call('act', {});
    await expect
      .poll(() => outcomes(receiver, 'act'))
      .toEqual(['client_timeout', 'client_timeout', 'cancelled', 'error', 'caller_error']);

    const last = callerSpans(receiver, 'tools/call act').at(-1);
    expect(last).toMatchObject({
      attributes: { 'tailwatch.server.name': name },
      resource: { 'service.name': 'test-agent', 'deployment.environment.name': 'eu' },
    });
    await expect
      .poll(() => receiver.spans().filter((span) => span.parentSpanId === last.spanId))
      .toMatchObject([{ kind: 2, traceId: last.traceId }]);
    expect(receiver.raw).not.toContain('MARKER');
  });

  test("a deadline returns a result, and the process's clients share a breaker that a planner can watch", async () => {
    const { receiver, name, prepare, options } = await guarded({
      tools: { act: { timeoutMs: 200 } },
      breaker: { failures: 2, cooldownMs: 3_000 },
    });
    const { url } = await spawnHttpServer({ ...setup, options });
    const [one, two] = [await connect({ ...setup, prepare }, url), await connect({ ...setup, prepare }, url)];
    await Promise.all([one.seen(), two.seen()]);
    const changes = [];
    later(onAvailability((change) => change.server === name && changes.push(change.available)));

    const [bystander, holdClock] = [await connect(setup, url), holdableClock()];
    for (const [at, { call }] of [one, two].entries()) {
      // A busy machine can take longer than the deadline to bring the call to its handler.
      const release = holdClock();
      const hanging = call('act', { how: 'hang' });
      await expect.poll(bystander.seen).toMatchObject({ started: at + 1 });
      release();
      expect(await hanging).toMatchObject({
        isError: true,
        content: [{ text: expect.stringContaining('timed out after 200 ms') }],
      });
    }
    const refused = await one.call('echo', { value: 'x' });
    expect([isUnavailable(refused), refused.content[0].text]).toEqual([
      true,
      expect.stringMatching(`^Server "${name}" is unavailable for \\d s .* try again in \\d s`),
    ]);
    expect(availability().find(({ server }) => server === name)).toMatchObject({
      available: false,
      state: 'open',
      cause: '2 failures in a row; last: timed out',
    });
    await expect
      .poll(() => receiver.named('tailwatch.circuit_change')[0]?.resource['tailwatch.caller'])
      .toBe('test-agent');

    await expect.poll(() => changes).toEqual([false, true]);
    expect(await two.seen()).toMatchObject({ runs: 2 });
    expect(availability().find(({ server }) => server === name)).toMatchObject({
      available: true,
      state: 'closed',
    });
  });

  test("a shimmed server's timeouts and refusals count, and its plain errors do not", async () => {
    const { receiver, prepare, options } = await guarded({ breaker: { failures: 2 } });
    const { call } = await start({
      ...setup,
      prepare,
      options: { ...options, tools: { act: { timeoutMs: 1_000, breaker: { failures: 1 } } } },
    });
    for (const how of ['soft', 'soft', 'hang', 'succeed']) await call('act', { how });
    expect((await call('seen')).content[0].text).toMatch(/^Server .* is unavailable/);
    await expect.poll(() => outcomes(receiver, 'act')).toEqual(['error', 'error', 'timeout', 'rejected']);
  });

  test("a gateway's 424 is recorded, on a call and on connecting, and opens the circuit", async () => {
    const { receiver, name, prepare } = await guarded({ breaker: { failures: 2 } });
    const backend = await spawnHttpServer({ ...setup, order: 'never' });
    const gateway = await startGateway(backend.url);
    const url = `${gateway.url}?key=MARKER`;
    const named = (client) =>
      instrumentClient(prepare(client), { endpoint: receiver.endpoint, name, breaker: { failures: 2 } });
    const { call } = await connect({ ...setup, prepare: named }, url);
    gateway.statuses.push(...Array(5).fill(424));
    await expect(call('seen')).rejects.toThrow(/POSTing/);
    await expect(connect({ ...setup, prepare: named }, url)).rejects.toThrow(/POSTing|424/);
    expect(isUnavailable(await call('seen'))).toBe(true);
    const failed = {
      attributes: {
        'tailwatch.outcome': 'error',
        'tailwatch.server.name': name,
        'tailwatch.upstream.status': 424,
      },
    };
    await expect
      .poll(() => [callerSpans(receiver, 'tools/call seen')[0], receiver.named('connect')[0]])
      .toMatchObject([failed, failed]);
    expect(receiver.raw).not.toContain('MARKER');
  });
});

test('the circuit of an address closes once its server has answered under its own name', async () => {
  const { prepare, name, options } = await guarded({ breaker: { failures: 1 } });
  const backend = await spawnHttpServer({ sdk: 1, transport: 'stateful', options });
  const gateway = await startGateway(backend.url);
  gateway.statuses.push(503);
  const { host } = new URL(gateway.url);
  const known = () =>
    availability().flatMap(({ server, state }) => ([host, name].includes(server) ? [[server, state]] : []));
  await expect(connect({ sdk: 1, transport: 'stateful', prepare }, gateway.url)).rejects.toThrow(/POSTing/);
  expect(known()).toEqual([[host, 'open']]);
  await connect({ sdk: 1, transport: 'stateful', prepare }, gateway.url);
  expect(known()).toEqual([[name, 'closed']]);
});

test("a JSON-RPC error is an answer, and opens no caller's circuit", async () => {
  const { prepare, name } = await guarded({ breaker: { failures: 1 } });
  const server = new Server({ name, version: '1' }, { capabilities: { tools: {} } });
  server.setRequestHandler(CallToolRequestSchema, () => Promise.reject(new Error('No such record')));
  const [near, far] = InMemoryTransport.createLinkedPair();
  const client = prepare(new Client({ name: 'c', version: '1' }));
  await Promise.all([server.connect(far), client.connect(near)]);
  for (const _ of [1, 2]) await expect(client.callTool({ name: 't' })).rejects.toThrow(/No such record/);
});

test('a server that never answered goes by its command', async () => {
  const { receiver, prepare } = await guarded();
  await expect(
    connect({ sdk: 1, transport: 'stdio', prepare, args: ['/no/such/notes.js', '--key', 'MARKER'] }),
  ).rejects.toThrow(/closed/);
  expect((await receiver.first('connect')).attributes).toMatchObject({
    'tailwatch.server.name': 'notes.js',
    'tailwatch.outcome': 'error',
  });
});

test("a job's wait is not cut by the short deadline, nor is a hand-written one once it is listed", async () => {
  const { prepare, options } = await guarded({ timeoutMs: 1_500, breaker: { failures: 1 } });
  const jobs = [{ name: 'own', start: 'echo', wait: 'act' }];
  const { job, call, client } = await startJobServer({ prepare, options: { ...options, jobs } });
  const { id } = await job('start_task', { gate: 'g' });
  expect(await job('wait_for_task', { id, timeout_seconds: 1.8 })).toMatchObject({ state: 'pending' });
  await client.listTools();
  expect((await call('act', { how: 'succeed', ms: 1_800 })).isError).toBeUndefined();
});
