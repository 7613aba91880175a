import { getEventListeners, once } from 'node:events';
import { createServer } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import { Client as ClientV2, StreamableHTTPClientTransport } from '@modelcontextprotocol/client';
import { toNodeHandler } from '@modelcontextprotocol/node';
import { Client as ClientV1 } from '@modelcontextprotocol/sdk/client/index.js';
import { InMemoryTransport } from '@modelcontextprotocol/sdk/inMemory.js';
import { McpServer } from '@modelcontextprotocol/sdk/server/mcp.js';
import { createMcpHandler, inputRequired, McpServer as McpServerV2 } from '@modelcontextprotocol/server';
import { Client as ClientOldest } from 'mcp-sdk-oldest/client/index.js';
import { afterEach, describe, expect, test, vi } from 'vitest';
import { flush, instrumentClient } from '../src/index';
import { cleanUp, connect, later, spawnHttpServer } from './support/harness';
import { startReceiver } from './support/receiver';

afterEach(async () => {
  vi.useRealTimers();
  await flush(30_000);
  await cleanUp();
});

const info = { name: 'agent', version: '1' };
const CLOCKS = ['setTimeout', 'clearTimeout', 'setInterval', 'clearInterval', 'Date', 'performance'];
const FORM = { message: 'Sure?', requestedSchema: { type: 'object', properties: {} } };
const resetting = { resetTimeoutOnProgress: true, onprogress() {} };

describe.each([
  ['1.12', ClientOldest],
  ['1', ClientV1],
  ['2', ClientV2],
])('SDK %s, against a tool that reports every 140 ms and never ends', (sdk, Client) => {
  test.each([
    [600, { timeout: 400, ...resetting }, 600, 'returns'],
    [600, { timeout: 400, maxTotalTimeout: 5_000, ...resetting }, 600, 'returns'],
    [600, { timeout: 400, maxTotalTimeout: 500, ...resetting }, 500, 'throws'],
    [600, { maxTotalTimeout: 200 }, 600, 'returns'],
    [600, { timeout: 400, resetTimeoutOnProgress: true }, 400, 'throws'],
    [600, { timeout: 600 }, 600, 'throws'],
    [600, { timeout: 5_000 }, 600, 'returns'],
    [90_000, undefined, 90_000, 'returns'],
    [false, undefined, 60_000, 'throws'],
  ])('timeoutMs %s and %j end at the declared %i ms, and it %s', async (timeoutMs, options, limit, how) => {
    const receiver = await startReceiver();
    const server = new McpServer({ name: 'endless', version: '1' });
    let reason;
    server.registerTool('t', {}, ({ _meta, sendNotification, signal }) => {
      const params = { progressToken: _meta.progressToken, progress: 1 };
      const tell = () => sendNotification({ method: 'notifications/progress', params });
      const timer = options?.onprogress && setInterval(tell, 140);
      signal.onabort = () => clearInterval(timer, (reason = signal.reason));
      return new Promise(() => {});
    });
    const client = instrumentClient(new Client(info), { endpoint: receiver.endpoint, timeoutMs });
    const [near, far] = InMemoryTransport.createLinkedPair();
    await server.connect(far);
    await client.connect(near);

    vi.useFakeTimers({ toFake: CLOCKS });
    let ending;
    void client.callTool({ name: 't' }, ...(sdk === '2' ? [options] : [undefined, options])).then(
      ({ _meta }) => (ending = `returns ${_meta['tailwatch/outcome']}`),
      () => (ending = 'throws client_timeout'),
    );
    await vi.advanceTimersByTimeAsync(limit - 1);
    expect(ending).toBeUndefined();
    await vi.advanceTimersByTimeAsync(1);
    expect([ending, reason]).toEqual([`${how} client_timeout`, expect.stringContaining('timed out')]);
    vi.useRealTimers();
    await flush(30_000);
    expect(receiver.calls('t')).toMatchObject([
      { attributes: { 'tailwatch.limit_ms': limit, 'tailwatch.outcome': 'client_timeout' } },
    ]);
  });
});

test.each([
  [{ timeoutMs: 600 }, undefined, 'ok'],
  [{ timeoutMs: 600 }, { timeout: 5_000 }, 'cancelled'],
  [{}, undefined, 'cancelled'],
])('under %j and %j, a call whose person takes two minutes is %s', async (limits, options, outcome) => {
  const receiver = await startReceiver();
  const server = new McpServer({ name: 'asking', version: '1' });
  server.registerTool('t', {}, async () => {
    await server.server.elicitInput(FORM, { timeout: 300_000 });
    return { content: [] };
  });
  const client = new ClientV2(info, { capabilities: { elicitation: { form: {} } } });
  client.setRequestHandler(
    'elicitation/create',
    () => new Promise((resolve) => setTimeout(resolve, 120_000, { action: 'accept', content: {} })),
  );
  instrumentClient(client, { endpoint: receiver.endpoint, ...limits });
  const [near, far] = InMemoryTransport.createLinkedPair();
  await server.connect(far);
  await client.connect(near);

  vi.useFakeTimers({ toFake: CLOCKS });
  const called = client.callTool({ name: 't' }, options).catch(() => {});
  await vi.advanceTimersByTimeAsync(120_000);
  await called;
  vi.useRealTimers();
  await flush(30_000);
  expect(receiver.outcomes('t')).toEqual([outcome]);
});

describe.each([
  { sdk: 1, transport: 'stateful' },
  { sdk: 2, transport: 'modern' },
])('SDK $sdk over HTTP', (setup) => {
  test("under a deadline the caller's signal still cancels, and is left with no listener", async () => {
    const receiver = await startReceiver();
    const { url } = await spawnHttpServer({ ...setup, order: 'never' });
    const prepare = (client) => instrumentClient(client, { endpoint: receiver.endpoint, timeoutMs: 60_000 });
    const { call, seen } = await connect({ ...setup, prepare }, url);
    const stop = new AbortController();
    await call('seen', {}, { signal: stop.signal });
    expect(getEventListeners(stop.signal, 'abort')).toEqual([]);
    const hanging = call('act', { how: 'hang' }, { signal: stop.signal });
    await expect.poll(seen).toMatchObject({ started: 1 });
    stop.abort();
    await expect(hanging).rejects.toThrow(/abort/i);
    await expect(call('act', { how: 'hang' }, { signal: stop.signal })).rejects.toThrow(/abort/i);
    await expect.poll(() => receiver.outcomes('act')).toEqual(['cancelled', 'cancelled']);
  });

  test("fetch's own limits do not beat a longer deadline", async () => {
    const { endpoint } = await startReceiver();
    const { url } = await spawnHttpServer({ ...setup, order: 'never' });
    const prepare = (client) => instrumentClient(client, { endpoint, timeoutMs: 400_000 });
    const [guarded, plain] = [await connect({ ...setup, prepare }, url), await connect(setup, url)];
    // The real dispatcher, with a short limit in place of its 300 s.
    const slot = Symbol.for('undici.globalDispatcher.1');
    const usual = globalThis[slot];
    globalThis[slot] = new usual.constructor({ headersTimeout: 200, bodyTimeout: 200 });
    later(() => (globalThis[slot] = usual));

    const quiet = { how: 'succeed', ms: 3_000 };
    const [kept, cut] = await Promise.allSettled([
      guarded.call('act', quiet),
      plain.call('act', quiet, { timeout: 5_000 }),
    ]);
    expect([kept.value?.content[0].text, cut.status]).toEqual(['done', 'rejected']);
  });
});

test("the time that a person takes to answer between rounds is not the server's", async () => {
  const receiver = await startReceiver();
  const question = inputRequired.elicit(FORM);
  let rounds = 0;
  const build = () => {
    const server = new McpServerV2({ name: 'asking', version: '1' });
    server.registerTool('t', {}, () =>
      ++rounds === 1 ? inputRequired({ inputRequests: { question } }) : new Promise(() => {}),
    );
    return server;
  };
  const http = createServer(toNodeHandler(createMcpHandler(build)));
  await once(http.listen(0, '127.0.0.1'), 'listening');
  later(() => http.close().closeAllConnections());
  const client = new ClientV2(info, {
    capabilities: { elicitation: { form: {} } },
    versionNegotiation: { mode: 'auto' },
  });
  client.setRequestHandler('elicitation/create', () => sleep(2_100, { action: 'accept', content: {} }));
  instrumentClient(client, { endpoint: receiver.endpoint, timeoutMs: 2_000 });
  await client.connect(new StreamableHTTPClientTransport(new URL(`http://127.0.0.1:${http.address().port}`)));
  later(() => client.close());
  const { _meta } = await client.callTool({ name: 't' });
  expect([rounds, _meta['tailwatch/outcome']]).toEqual([2, 'client_timeout']);
  const { attributes, ms } = await receiver.first('tools/call t');
  expect(attributes['tailwatch.caller_wait_ms']).toBeGreaterThan(2_000);
  expect(ms - attributes['tailwatch.caller_wait_ms']).toBeGreaterThan(1_999);
});
