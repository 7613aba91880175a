/** What a probed server reports about its probes counts as nothing. */
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { rmSync } from 'node:fs';
import { createServer } from 'node:http';
import { createInterface } from 'node:readline';
import { StdioClientTransport } from '@modelcontextprotocol/client/stdio';
import { NodeStreamableHTTPServerTransport } from '@modelcontextprotocol/node';
import { afterEach, expect, test } from 'vitest';
import { runProbe } from '../lib/ingest/probes/run-probe';
import { listRunning } from '../lib/store/live/running';
import { probeTraceId } from '../protocol/probe-mark';
import {
  cleanUp,
  connect,
  later,
  SERVER,
  SETUPS,
  spawnHttpServer,
  WRAPPER,
} from '../shim/test/support/harness';
import { listen } from '../shim/test/support/remote';
import { listenFor } from './support/live-store';
import { probeOf } from './support/probed';
import { hasPython, PYTHON, PYTHON_ENV } from './support/python';
import { heartbeat, id, job, many, span } from './support/spans';
import { ENGINES, occurred, scratch, useStore } from './support/store';

afterEach(cleanUp);
const store = useStore(ENGINES.at(-1));

const countOf = async (table) => Number((await store.rows(`select count(*) as n from ${table}`))[0].n);
const ignored = async () => Number((await store.rows('select sum(ignored) as n from sources'))[0].n);
const act = (args) => ({ tool: 'act', arguments: JSON.stringify(args) });

test.for(SETUPS.filter(({ transport }) => !transport.endsWith('stdio')))(
  'the shim on SDK $sdk over $transport HTTP: only the caller counts, even under the probe’s name',
  async (setup) => {
    const { endpoint } = await listenFor(store);
    const { url } = await spawnHttpServer({ ...setup, options: { endpoint } });
    expect((await runProbe(probeOf(url, act({ how: 'ok' })))).failure).toBeUndefined();
    expect((await runProbe(probeOf(url, act({ how: 'throw' })))).failure.kind).toBe('tool_error');
    // The handshake, the list and the call of each.
    await expect.poll(ignored).toBeGreaterThanOrEqual(4);
    await expect
      .poll(async () => Number((await store.rows('select probe_calls from instances'))[0]?.probe_calls))
      .toBe(2);
    for (const table of ['spans', 'series', 'minute_rollups', 'callers'])
      expect(await countOf(table)).toBe(0);

    const { call } = await connect({ ...setup, clientName: 'tailwatch-probe' }, url);
    await call('act', { how: 'soft' });
    await expect.poll(async () => occurred(await store.server('fixture'))).toEqual({ error: 1 });
  },
);

test('probes neither keep a circuit closed nor open one, and are refused while it is open', async () => {
  const { endpoint } = await listenFor(store);
  const setup = { sdk: 2, transport: 'modern' };
  const breaker = { failures: 2, cooldownMs: 600_000 };
  const { url } = await spawnHttpServer({ ...setup, options: { endpoint, breaker } });
  const { call } = await connect(setup, url);
  const probe = async (how) => (await runProbe(probeOf(url, act({ how })))).failure?.kind;
  expect([await probe('throw'), await probe('throw'), await probe('ok')]).toEqual([
    'tool_error',
    'tool_error',
    undefined,
  ]);
  await call('act', { how: 'throw' });
  await probe('ok');
  await call('act', { how: 'throw' });
  expect(await probe('ok')).toBe('tool_error');
});

test('a wrapper behind an HTTP bridge reports neither the handshake nor the call', async () => {
  const { endpoint } = await listenFor(store);
  const inner = JSON.stringify({ sdk: 1, transport: 'stdio', order: 'never' });
  const wrapped = new StdioClientTransport({
    command: process.execPath,
    args: [WRAPPER, 'wrap', '--endpoint', endpoint, '--', process.execPath, SERVER, inner],
  });
  const bridge = new NodeStreamableHTTPServerTransport({ sessionIdGenerator: () => 'one' });
  bridge.onmessage = (message) => wrapped.send(message);
  wrapped.onmessage = (message) => bridge.send(message);
  await wrapped.start();
  later(() => wrapped.close());
  const url = await listen(createServer((request, response) => bridge.handleRequest(request, response)));
  expect((await runProbe(probeOf(url, act({ how: 'ok' })))).failure).toBeUndefined();
  await expect.poll(ignored).toBe(3);
  expect(await countOf('spans')).toBe(0);
});

test('a job that a probe starts is no job', async () => {
  const { endpoint } = await listenFor(store);
  const stateDir = scratch();
  later(() => rmSync(stateDir, { recursive: true }));
  const { url } = await spawnHttpServer({
    sdk: 1,
    transport: 'stateless',
    options: { endpoint },
    jobs: { stateDir },
  });
  expect((await runProbe(probeOf(url, { tool: 'start_task' }))).failure).toBeUndefined();
  // Three requests, and the job's first three steps.
  await expect.poll(ignored).toBeGreaterThanOrEqual(6);
  expect([await countOf('jobs'), await countOf('spans')]).toEqual([0, 0]);
});

test('the SDK’s own spans are left out too', async () => {
  const { endpoint } = await listenFor(store);
  const { url } = await spawnHttpServer({
    sdk: 2,
    transport: 'modern',
    order: 'never',
    builtInTracing: true,
    env: { APPLICATION_TRACES: `${endpoint}/v1/traces`, OTEL_TRACES_SAMPLER: 'always_on' },
  });
  expect((await runProbe(probeOf(url, act({ how: 'ok' })))).failure).toBeUndefined();
  await expect.poll(ignored).toBeGreaterThanOrEqual(2);
  expect(await countOf('spans')).toBe(0);
});

test.runIf(hasPython).for(['http', 'sse'])(
  'FastMCP over %s passes, and its spans are left out',
  async (transport) => {
    const { endpoint } = await listenFor(store);
    const child = spawn(PYTHON, [`${import.meta.dirname}/support/probed.py`, transport, endpoint], {
      env: PYTHON_ENV,
      stdio: ['ignore', 'pipe', 'inherit'],
    });
    later(() => child.kill('SIGKILL'));
    const [port] = await once(createInterface(child.stdout), 'line');
    const probe = probeOf(`http://127.0.0.1:${port}/mcp`, { tool: 'search', arguments: '{"query":"a"}' });
    expect(await runProbe(probe)).toMatchObject({ failure: undefined, tools: 1 });
    await expect.poll(ignored).toBeGreaterThan(0);
    expect(await countOf('spans')).toBe(0);
  },
);

test('a probe is no running call, job, deploy or missing call', async () => {
  const { now } = store;
  const traceId = probeTraceId(now, id(16));
  const running = (trace) => ({
    'tailwatch.call.trace_id': trace,
    'tailwatch.call.span_id': id(8),
    'tailwatch.call.elapsed_ms': 5_000,
    'gen_ai.tool.name': trace === traceId ? 'probed' : 'called',
  });
  const beat = (sequence, calls) =>
    heartbeat({
      end: now - 10 + sequence,
      sequence,
      running: [running(traceId), running(id(16))],
      with: { 'tailwatch.heartbeat.calls_reported': calls },
    });
  const shim = { 'tailwatch.server.name': 'docs', 'tailwatch.server.version': '2.0.0' };
  await store.send([beat(1, 0)]);
  await store.send([
    ...many(50, { end: now, traceId, outcome: 'ok', with: shim }),
    { ...job(now - 7_200_000).step('ended', 7_200_000), traceId: probeTraceId(now - 7_200_000, id(16)) },
    span({
      end: now,
      with: { 'mcp.request.id': `${traceId}-1`, 'sentry.op': 'a', 'mcp.server.name': 'docs' },
    }),
    beat(2, 50),
  ]);
  expect(await store.server()).toMatchObject({
    calls: 0,
    versions: [],
    jobs: [],
    instances: [{ callsReported: 0, missingCalls: 0 }],
  });
  expect((await listRunning(store.db, [await store.find()], now)).calls).toMatchObject([{ tool: 'called' }]);
});

test('an old probe’s trace id hides nothing, but a late span or a wrong clock does not reveal a probe', async () => {
  const [now, hourAgo] = [store.now, store.now - 3_600_000];
  await store.send([
    span({ end: now, tool: 'reused', traceId: probeTraceId(hourAgo, id(16)) }),
    span({ end: hourAgo, tool: 'late', traceId: probeTraceId(hourAgo, id(16)) }),
    span({ end: hourAgo, tool: 'behind', traceId: probeTraceId(now, id(16)) }),
  ]);
  expect((await store.server()).tools.map(({ name }) => name)).toEqual(['reused']);
});
