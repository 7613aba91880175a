/** `instrumentFetch` and `instrumentTransport`, under the SDKs' own clients, which stand in for a framework's. */
import { once } from 'node:events';
import { createServer } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import { Client as ClientV2, StreamableHTTPClientTransport as HttpV2 } from '@modelcontextprotocol/client';
import { StdioClientTransport as StdioV2 } from '@modelcontextprotocol/client/stdio';
import { Client as ClientV1 } from '@modelcontextprotocol/sdk/client/index.js';
import { SSEClientTransport } from '@modelcontextprotocol/sdk/client/sse.js';
import { StdioClientTransport as StdioV1 } from '@modelcontextprotocol/sdk/client/stdio.js';
import { StreamableHTTPClientTransport as HttpV1 } from '@modelcontextprotocol/sdk/client/streamableHttp.js';
import { InMemoryEventStore } from '@modelcontextprotocol/sdk/examples/shared/inMemoryEventStore.js';
import { McpServer } from '@modelcontextprotocol/sdk/server/mcp.js';
import { SSEServerTransport } from '@modelcontextprotocol/sdk/server/sse.js';
import { StreamableHTTPServerTransport } from '@modelcontextprotocol/sdk/server/streamableHttp.js';
import { ElicitRequestSchema } from '@modelcontextprotocol/sdk/types.js';
import {
  flush,
  instrument,
  instrumentClient,
  instrumentFetch,
  instrumentTransport,
  isUnavailable,
} from 'tailwatch-mcp';
import { afterAll, test } from 'vitest';
import { cleanUp, connect, later, SERVER, spawnHttpServer, WRAPPER } from './support/harness';
import { startReceiver } from './support/receiver';
import { done, JSON_TYPE, listen, serve, STREAM_TYPE } from './support/remote';

afterAll(async () => {
  await flush(30_000);
  await cleanUp();
});

const INFO = { name: 'some-framework', version: '9' };
const PATIENT = 30_000;
const BREAKER = { failures: 2, cooldownMs: 600_000 };
const CLIENT_KIND = 3;

const byClient = (spans) => spans.filter(({ kind }) => kind === CLIENT_KIND);
const outcomesOf = (spans) => byClient(spans).map(({ attributes }) => attributes['tailwatch.outcome']);
const outcomeIn = (result) => result._meta?.['tailwatch/outcome'];

async function open(transport, { sdk = 1, modern } = {}) {
  const capabilities = { elicitation: { form: {} } };
  const client =
    sdk === 1
      ? new ClientV1(INFO, { capabilities })
      : new ClientV2(INFO, { capabilities, ...(modern && { versionNegotiation: { mode: 'auto' } }) });
  const errors = [];
  client.onerror = (error) => errors.push(error.message);
  await client.connect(transport);
  later(() => client.close());
  const call = (name, args = {}, options = {}) =>
    client.callTool({ name, arguments: args }, ...(sdk === 1 ? [undefined, options] : [options]));
  return { client, call, errors };
}

const overFetch = (url, fetch) => open(new HttpV1(new URL(url), { fetch }));

test.concurrent.for([
  ['fetch', 1, 'stateful'],
  ['fetch', 1, 'stateless'],
  ['fetch', 2, 'modern'],
  ['transport', 1, 'stdio'],
  ['transport', 2, 'modern-stdio'],
  ['transport', 2, 'modern'],
])(
  'through a %s, on SDK %i and %s, a call is named, linked, timed and refused',
  async ([seam, sdk, kind], { expect }) => {
    const receiver = await startReceiver();
    const { endpoint } = receiver;
    const setup = { sdk, transport: kind, options: { endpoint, name: 'renamed' } };
    const options = {
      endpoint,
      agent: ' Zoë’s agent ',
      breaker: BREAKER,
      tools: { act: { timeoutMs: 200 }, stubborn: { timeoutMs: 200 }, confirm: { timeoutMs: PATIENT } },
    };
    const [Http, Stdio] = sdk === 1 ? [HttpV1, StdioV1] : [HttpV2, StdioV2];
    const plain = kind.endsWith('stdio')
      ? new Stdio({ command: process.execPath, args: [SERVER, JSON.stringify(setup)] })
      : new Http(
          new URL((await spawnHttpServer(setup)).url),
          seam === 'fetch' ? { fetch: instrumentFetch(options) } : {},
        );
    const transport = seam === 'fetch' ? plain : instrumentTransport(plain, options);
    expect(transport).toBeInstanceOf(plain.constructor);
    const { client, call, errors } = await open(transport, { sdk, modern: kind.startsWith('modern') });

    await client.listTools();
    const echoed = await call('echo', { value: 'é' });
    expect(echoed.content).toEqual([{ type: 'text', text: 'MARKER-RESULT é' }]);
    expect(JSON.stringify(echoed)).not.toContain('tailwatch');
    await expect.poll(() => receiver.calls('echo').length).toBe(2);
    const [ours] = byClient(receiver.calls('echo'));
    const theirs = receiver.calls('echo').find((span) => span !== ours);
    expect(theirs.parentSpanId).toBe(ours.spanId);
    for (const { attributes } of [ours, theirs]) {
      expect(attributes).toMatchObject({
        'tailwatch.client.name': 'Zoë’s agent',
        'tailwatch.server.name': 'renamed',
      });
      // The framework's version is not the agent's, and its own timeout cannot be seen.
      expect(Object.keys(attributes).filter((key) => /client.version|deadline|timeout/.test(key))).toEqual(
        [],
      );
    }

    // The tool goes on only once its progress has arrived.
    await call(
      'pages',
      { total: 1, gate: 'page' },
      { onprogress: () => void call('open', { gate: 'page1' }) },
    );
    expect(await call('echo', { value: 5 })).toMatchObject({ isError: true });
    await expect.poll(() => outcomesOf(receiver.calls('echo'))).toEqual(['ok', 'caller_error']);

    if (kind !== 'stateless') {
      const think = async () => (await sleep(100), { action: 'accept', content: {} });
      client.setRequestHandler(sdk === 1 ? ElicitRequestSchema : 'elicitation/create', think);
      expect((await call('confirm')).isError).toBeUndefined();
    }
    // On the modern protocol the person thinks between two requests, where no deadline runs.
    const waited = () => byClient(receiver.calls('confirm'))[0]?.attributes['tailwatch.caller_wait_ms'];
    if (sdk === 1 && kind !== 'stateless') await expect.poll(waited).toBeGreaterThan(90);

    // On a busy machine a deadline can pass before the handler has begun.
    const abortsAfterTimeout = async () => {
      expect(outcomeIn(await call('stubborn', { gate: 'never' }))).toBe('client_timeout');
      return JSON.parse((await call('seen')).content[0].text).aborts.length;
    };
    await expect.poll(abortsAfterTimeout).toBeGreaterThan(0);
    for (let count = 0; count < 2; count++) await call('act', { how: 'hang' });
    expect(isUnavailable(await call('act', { how: 'ok' }))).toBe(true);
    await expect
      .poll(() => outcomesOf(receiver.calls('act')))
      .toEqual(['client_timeout', 'client_timeout', 'rejected']);
    expect(errors).toEqual([]);
  },
);

/** A real server in this process, without the shim. */
function plainServer(name = 'plain') {
  const server = new McpServer({ name, version: '1' });
  server.registerTool('quick', {}, () => ({ content: [] }));
  server.registerTool('hang', {}, ({ signal }) => once(signal, 'abort').then(() => ({ content: [] })));
  server.registerTool('polled', {}, async ({ closeSSEStream }) => {
    closeSSEStream();
    await sleep(100);
    return { content: [] };
  });
  return server;
}

async function servePlain(options = {}, { name, before } = {}) {
  const transport = new StreamableHTTPServerTransport({ sessionIdGenerator: () => 'only', ...options });
  await plainServer(name).connect(transport);
  const handle = (request, response) =>
    before?.(request, response) || transport.handleRequest(request, response);
  return listen(createServer(handle));
}

async function serveOldSse() {
  let transport;
  const handle = async (request, response) => {
    if (request.method === 'POST') return transport.handlePostMessage(request, response);
    await plainServer().connect((transport = new SSEServerTransport('/messages', response)));
  };
  return listen(createServer(handle));
}

const redirect = ({ url }, response) => url === '/' && response.writeHead(307, { location: '/mcp/' }).end();

test.concurrent.for([
  ['answers in plain JSON', () => servePlain({ enableJsonResponse: true }), HttpV1],
  ['redirects every request', () => servePlain({}, { before: redirect }), HttpV1],
  ['speaks the old SSE transport', serveOldSse, SSEClientTransport],
])('a server that %s is guarded too', async ([, start, Transport], { expect }) => {
  const receiver = await startReceiver();
  const fetch = instrumentFetch({
    endpoint: receiver.endpoint,
    breaker: BREAKER,
    tools: { hang: { timeoutMs: 100 } },
  });
  const { call, errors } = await open(new Transport(new URL(await start()), { fetch }));
  const results = [await call('quick'), await call('hang'), await call('hang'), await call('quick')];
  expect(results.map(outcomeIn)).toEqual([undefined, 'client_timeout', 'client_timeout', 'rejected']);
  const calls = () => receiver.spans().filter(({ name }) => /^(tools\/call|connect)/.test(name));
  await expect
    .poll(() => outcomesOf(calls()))
    .toEqual(['ok', 'client_timeout', 'client_timeout', 'rejected']);
  for (const { attributes } of calls())
    expect(attributes).toMatchObject({
      'tailwatch.client.name': INFO.name,
      'tailwatch.server.name': 'plain',
    });
  expect(errors).toEqual([]);
});

test.concurrent('a reply that comes on a resumed stream ends its call', async ({ expect }) => {
  const receiver = await startReceiver();
  const url = await servePlain({ eventStore: new InMemoryEventStore(), retryInterval: 10 });
  const { call } = await overFetch(url, instrumentFetch({ endpoint: receiver.endpoint, timeoutMs: PATIENT }));
  expect(await call('polled')).toEqual({ content: [] });
  await expect.poll(() => receiver.outcomes('polled')).toEqual(['ok']);
});

test.concurrent('the framework’s own timeout and abort still throw, and are told apart', async ({
  expect,
}) => {
  const receiver = await startReceiver();
  const { call } = await overFetch(await servePlain(), instrumentFetch({ endpoint: receiver.endpoint }));
  await expect(call('hang', {}, { timeout: 100 })).rejects.toThrow('Request timed out');
  const user = new AbortController();
  setTimeout(() => user.abort(), 100);
  await expect(call('hang', {}, { signal: user.signal })).rejects.toThrow('aborted');
  await expect.poll(() => receiver.outcomes('hang')).toEqual(['client_timeout', 'cancelled']);
});

/** A stateless server that completes the handshake, and leaves tool calls to `onCall`. */
const scriptedServer = (onCall, name = 'scripted') =>
  serve((response, message, request) => {
    if (message.method === 'tools/call') return onCall(response, message, request);
    if (message.method !== 'initialize')
      return response.writeHead(request.method === 'POST' ? 202 : 405).end();
    const result = {
      protocolVersion: '2025-11-25',
      capabilities: { tools: {} },
      serverInfo: { name, version: '1' },
    };
    response.writeHead(200, JSON_TYPE).end(JSON.stringify({ jsonrpc: '2.0', id: message.id, result }));
  });

test.concurrent('clients that share one fetch, and so their request ids, get their own replies', async ({
  expect,
}) => {
  const receiver = await startReceiver();
  const held = [];
  const url = await scriptedServer((response, { id, params }) => {
    const reply = JSON.stringify({
      jsonrpc: '2.0',
      id,
      result: { content: [{ type: 'text', text: params.name }] },
    });
    held.unshift(() => response.writeHead(200, STREAM_TYPE).end(`data: ${reply}\n\n`));
    if (held.length === 3) for (const answer of held) answer();
  });
  const fetch = instrumentFetch({ endpoint: receiver.endpoint, timeoutMs: PATIENT });
  const peers = await Promise.all([0, 1, 2].map(() => overFetch(url, fetch)));
  const results = await Promise.all(peers.map(({ call }, at) => call(`tool${at}`)));
  expect(results.map(({ content }) => content[0].text)).toEqual(['tool0', 'tool1', 'tool2']);
  await expect
    .poll(() => [0, 1, 2].flatMap((at) => receiver.outcomes(`tool${at}`)))
    .toEqual(['ok', 'ok', 'ok']);
});

test.concurrent('an HTTP error reaches the framework as it came, and a broken stream is a lost call', async ({
  expect,
}) => {
  const receiver = await startReceiver();
  const url = await scriptedServer((response, { id, params: { arguments: args } }) => {
    if (args.status) return response.writeHead(args.status).end('own words');
    if (args.code)
      return response
        .writeHead(200, JSON_TYPE)
        .end(JSON.stringify({ jsonrpc: '2.0', id, error: { ...args, message: 'No' } }));
    response.writeHead(200, STREAM_TYPE).write(': open\n\n', () => setTimeout(() => response.destroy(), 50));
  });
  const fetch = instrumentFetch({ endpoint: receiver.endpoint, timeoutMs: PATIENT, breaker: BREAKER });
  const { call } = await overFetch(url, fetch);
  await expect(call('t', { code: -32602, data: 7 })).rejects.toMatchObject({ code: -32602, data: 7 });
  await expect(call('t', { status: 401 })).rejects.toMatchObject({ code: 401 });
  await expect(call('t', { status: 503 })).rejects.toThrow('own words');
  expect(outcomeIn(await call('t'))).toBe('lost');
  expect(isUnavailable(await call('t'))).toBe(true);
  await expect
    .poll(() => receiver.outcomes('t'))
    .toEqual(['caller_error', 'caller_error', 'error', 'lost', 'rejected']);
});

test.concurrent('a failure to connect is reported under the address or the command', async ({ expect }) => {
  const receiver = await startReceiver();
  const options = { endpoint: receiver.endpoint, agent: 'planner' };
  const url = await listen(createServer((request) => request.socket.destroy()));
  await expect(overFetch(url, instrumentFetch(options))).rejects.toThrow('fetch failed');
  await expect(
    open(instrumentTransport(new StdioV1({ command: 'no-such-server' }), options)),
  ).rejects.toThrow('ENOENT');
  const failures = () => receiver.spans().map(({ attributes }) => attributes);
  await expect.poll(failures).toMatchObject(
    [new URL(url).host, 'no-such-server'].map((name) => ({
      'tailwatch.server.name': name,
      'tailwatch.client.name': 'planner',
      'tailwatch.outcome': 'error',
    })),
  );
});

test.concurrent('the application’s own fetch makes every request, and those that are not MCP pass untouched', async ({
  expect,
}) => {
  const { endpoint } = await startReceiver();
  const [response, seen] = [new Response('token'), []];
  const fetch = instrumentFetch({ endpoint }, async (...args) => (seen.push(args), response));
  const init = { method: 'POST', body: new URLSearchParams({ grant_type: 'refresh_token' }) };
  expect(await fetch('http://127.0.0.1/token', init, 'context')).toBe(response);
  expect(seen).toEqual([['http://127.0.0.1/token', init, 'context']]);
  expect(() => instrumentFetch(globalThis.fetch)).toThrow('takes the options first');
  expect(() => instrumentFetch({ timeout: 5 })).toThrow('options.timeout is not an option');
});

test.concurrent.for(['instrumentClient', 'the wrapper'])(
  'an agent’s name from %s is on the server’s span too',
  async (by, { expect }) => {
    const receiver = await startReceiver();
    const { endpoint } = receiver;
    const way =
      by === 'the wrapper'
        ? { through: [WRAPPER, 'wrap', '--endpoint', endpoint, '--agent', 'Zoë', '--', process.execPath] }
        : { prepare: (client) => instrumentClient(client, { endpoint, agent: 'Zoë' }) };
    const { call } = await connect({ sdk: 1, transport: 'stdio', options: { endpoint }, ...way });
    await call('echo', { value: '' });
    const names = () => receiver.calls('echo').map(({ attributes }) => attributes['tailwatch.client.name']);
    await expect.poll(names).toEqual(['Zoë', 'Zoë']);
  },
);

test.concurrent('the server is still told the framework’s own clientInfo', async ({ expect }) => {
  const { endpoint } = await startReceiver();
  const sent = [];
  const record = (url, init) => (init.body && sent.push(JSON.parse(init.body)), globalThis.fetch(url, init));
  const url = await scriptedServer((response, message) =>
    response.writeHead(200, JSON_TYPE).end(done(message)),
  );
  await (await overFetch(url, instrumentFetch({ endpoint, agent: 'planner' }, record))).call('t');
  expect(sent[0].params.clientInfo).toEqual(INFO);
  expect(sent.at(-1).params._meta['tailwatch/agent']).toBe('planner');
});

test.concurrent('servers with mcp-handler’s default name are told apart by their addresses', async ({
  expect,
}) => {
  const receiver = await startReceiver();
  const name = 'mcp-typescript server on vercel';
  const urls = [await servePlain({}, { name }), await servePlain({}, { name })];
  for (const url of urls)
    await (await overFetch(url, instrumentFetch({ endpoint: receiver.endpoint }))).call('quick');
  await expect
    .poll(() => receiver.calls('quick').map(({ attributes }) => attributes['tailwatch.server.name']))
    .toEqual(urls.map((url) => new URL(url).host));
});

test('a transport in the place of a client or a server gets an error that says what to do', ({ expect }) => {
  const transport = new StdioV1({ command: 'unused' });
  for (const hook of [instrument, instrumentClient])
    expect(() => hook(transport)).toThrow('pass it to instrumentTransport');
  expect(() => instrumentTransport({})).toThrow('needs a transport');
  const guarded = instrumentTransport(transport, { endpoint: 'http://127.0.0.1:1' });
  expect(() => instrumentTransport(guarded)).toThrow('already instrumented');
});
