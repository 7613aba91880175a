import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { createRequire } from 'node:module';
import { PassThrough } from 'node:stream';
import { Client as ClientV2, StreamableHTTPClientTransport as HttpV2 } from '@modelcontextprotocol/client';
import { toNodeHandler } from '@modelcontextprotocol/node';
import { Client } from '@modelcontextprotocol/sdk/client/index.js';
import { StreamableHTTPClientTransport } from '@modelcontextprotocol/sdk/client/streamableHttp.js';
import { InMemoryTransport } from '@modelcontextprotocol/sdk/inMemory.js';
import { McpServer } from '@modelcontextprotocol/sdk/server/mcp.js';
import { StdioServerTransport } from '@modelcontextprotocol/sdk/server/stdio.js';
import { StreamableHTTPServerTransport } from '@modelcontextprotocol/sdk/server/streamableHttp.js';
import { context, trace } from '@opentelemetry/api';
import { afterEach, beforeEach, describe, expect, test, vi } from 'vitest';
import { z } from 'zod';
import manifest from '../package.json';
import { flush, instrument, instrumentClient, registerJob, reporter } from '../src/index';
import { processWide } from '../src/process-wide';
import { cleanUp, later } from './support/harness';
import { startReceiver } from './support/receiver';
import { scratchDirectory } from './support/traced';

let receiver;
let stderr;
beforeEach(async () => {
  receiver = await startReceiver();
  processWide('warnings', () => new Set()).clear();
  stderr = vi.spyOn(console, 'error').mockImplementation(() => {});
});
afterEach(async () => {
  await flush(30_000);
  await cleanUp();
  stderr.mockRestore();
});
const alarms = () =>
  stderr.mock.calls.map(([, message]) => message).filter((text) => /WARNING|unrecorded/.test(text));

const info = { name: 'versions', version: '1.2.3' };
const done = { content: [] };
const never = () => new Promise(() => {});
const inModules = (file) => new URL(`../../node_modules/${file}`, import.meta.url);

test.each([
  ['@modelcontextprotocol/sdk', 'mcp-sdk-oldest'],
  ['@modelcontextprotocol/server', 'mcp-server-oldest'],
])('the range of %s begins at the version that is tested', (name, alias) => {
  const { version } = JSON.parse(readFileSync(inModules(`${alias}/package.json`), 'utf8'));
  expect(manifest.peerDependencies[name]).toBe(`^${version}`);
});

async function listen(listener) {
  const http = createServer(listener);
  await once(http.listen(0, '127.0.0.1'), 'listening');
  later(() => http.close().closeAllConnections());
  return new URL(`http://127.0.0.1:${http.address().port}/mcp`);
}

/** Each returns its classes, and ways to put a server behind a client's transport. */
async function line1(name) {
  const [mcp, stdio, serverHttp, client, clientHttp] = await Promise.all(
    ['server/mcp', 'server/stdio', 'server/streamableHttp', 'client/index', 'client/streamableHttp'].map(
      (file) => import(`${name}/${file}.js`),
    ),
  );
  const own = createRequire(inModules(`${name}/package.json`))('zod');
  return {
    ...mcp,
    ...stdio,
    newClient: () => new client.Client(info),
    inputSchema: { count: own.z.number() },
    call: (caller, params, options) => caller.callTool(params, undefined, options),
    async http(build) {
      const transport = new serverHttp.StreamableHTTPServerTransport({ sessionIdGenerator: () => 'session' });
      await build().connect(transport);
      const url = await listen((request, response) => transport.handleRequest(request, response));
      return new clientHttp.StreamableHTTPClientTransport(url);
    },
  };
}

async function line2(name) {
  const server = await import(name);
  return {
    ...server,
    ...(await import(`${name}/stdio`)),
    newClient: (kind) => new ClientV2(info, kind === 'http' ? { versionNegotiation: { mode: 'auto' } } : {}),
    inputSchema: z.object({ count: z.number() }),
    call: (caller, params, options) => caller.callTool(params, options),
    http: async (build) => new HttpV2(await listen(toNodeHandler(server.createMcpHandler(build)))),
  };
}

describe.each([
  ['mcp-sdk-oldest', line1],
  ['@modelcontextprotocol/sdk', line1],
  ['mcp-server-oldest', line2],
  ['@modelcontextprotocol/server', line2],
])('%s', (name, load) => {
  test.each(['stdio', 'http'])('is guarded and reported over %s, with no alarm', async (kind) => {
    const sdk = await load(name);
    const { endpoint } = receiver;
    // Before 1.13 there is no `registerResource`.
    const hasJobs = name !== 'mcp-sdk-oldest';
    const stateDir = scratchDirectory();
    const build = () => {
      const server = instrument(new sdk.McpServer(info), {
        endpoint,
        tools: { hang: { timeoutMs: 20 }, fail: { breaker: { failures: 1 } } },
      });
      server.registerTool('hang', {}, never);
      server.registerTool('fail', {}, () => Promise.reject(new Error('HTTP 503')));
      server.registerTool('typed', { inputSchema: sdk.inputSchema }, async (_, extra) => {
        await reporter(extra).progress({ progress: 1 });
        return done;
      });
      server.registerTool('wait', { _meta: { 'tailwatch/wait': true } }, () => done);
      if (hasJobs)
        registerJob(server, { name: 'task', description: 'Answers.', stateDir, run: async () => 42 });
      return server;
    };
    const overPipes = async () => {
      const [up, down] = [new PassThrough(), new PassThrough()];
      await build().connect(new sdk.StdioServerTransport(up, down));
      return new StdioServerTransport(down, up);
    };
    const client = instrumentClient(sdk.newClient(kind), { endpoint, timeoutMs: 30_000 });
    await client.connect(await (kind === 'http' ? sdk.http(build) : overPipes()));
    later(() => client.close());
    const call = (tool, args = {}, options = {}) =>
      sdk.call(client, { name: tool, arguments: args }, options).catch((error) => error);

    const heard = [];
    for (const tool of ['hang', 'fail', 'fail', 'typed', 'wait', 'unknown']) await call(tool);
    await call('typed', { count: 1 }, { onprogress: ({ progress }) => heard.push(progress) });
    expect(heard).toEqual([1]);
    await flush(30_000);
    const sides = (kindOfSpan) =>
      receiver.spans().filter((span) => span.kind === kindOfSpan && span.name.startsWith('tools/call'));
    expect(sides(2).map(({ attributes }) => attributes['tailwatch.outcome'])).toEqual([
      'timeout',
      'error',
      'rejected',
      'caller_error',
      'ok',
      'caller_error',
      'ok',
    ]);
    expect(sides(2).map((span) => span.parentSpanId)).toEqual(sides(3).map((span) => span.spanId));
    expect(sides(2)[1].attributes).toMatchObject({
      'tailwatch.transport': kind,
      'tailwatch.server.version': '1.2.3',
      'tailwatch.client.name': 'versions',
      'tailwatch.upstream.status': 503,
    });
    expect(sides(2)[4].attributes['tailwatch.tool.wait']).toBe(true);
    if (hasJobs) {
      const { id } = (await call('start_task')).structuredContent;
      expect((await call('wait_for_task', { id })).structuredContent.result).toBe(42);
    }
    expect(alarms()).toEqual([]);
  });
});

describe('an SDK that has changed', () => {
  async function link(server, client = new Client(info)) {
    const [near, far] = InMemoryTransport.createLinkedPair();
    await server.connect(far);
    await client.connect(near);
    later(() => client.close());
    return client;
  }
  function guarded(handler = () => done, before = (_server) => {}) {
    const server = new McpServer(info);
    server.registerTool('t', {}, handler);
    before(server);
    return instrument(server, { endpoint: receiver.endpoint, timeoutMs: 20 });
  }
  const copyHandlers = ({ server }) => (server._requestHandlers = new Map(server._requestHandlers));
  const loss = (member) => [expect.stringContaining(`does not use ${member} as`)];

  test('and answers past the handler map is reported once, and no deadline is declared', async () => {
    const server = guarded();
    copyHandlers(server);
    const client = await link(server);
    for (const _ of [1, 2]) await client.callTool({ name: 't' });
    expect(alarms()).toEqual([
      expect.stringMatching(/DEADLINES AND BREAKERS ARE NOT IN FORCE.*_requestHandlers/),
    ]);
    expect((await receiver.first('tools/call t')).attributes).not.toHaveProperty(['tailwatch.limit_ms']);
  });

  test('is reported when the first deadline passes, though the call never ends', async () => {
    const server = guarded(never);
    copyHandlers(server);
    void (await link(server)).callTool({ name: 't' }).catch(() => {});
    await expect.poll(alarms).toEqual(loss('_requestHandlers'));
  });

  test('and has no handler map is refused at set-up', () => {
    expect(() => guarded(never, ({ server }) => delete server._requestHandlers)).toThrow(
      'has no _requestHandlers',
    );
  });

  test('and connects past the hook is reported', async () => {
    const server = guarded();
    delete server.server.connect;
    await (await link(server)).callTool({ name: 't' });
    expect(alarms()).toEqual(loss('transport.onmessage'));
  });

  test.each([
    ['_serverInfo', ({ server }) => delete server._serverInfo],
    ['_registeredTools', (server) => delete server._registeredTools],
  ])('and has no %s is reported at set-up', (member, change) => {
    guarded(never, change);
    expect(alarms()).toEqual(loss(member));
  });

  test("and calls a tool's handler by another way is reported", async () => {
    // The call must succeed, so it has no deadline.
    const server = instrument(guarded(), { endpoint: receiver.endpoint });
    server.executeToolHandler = async () => done;
    await (await link(server)).callTool({ name: 't' });
    expect(alarms()).toEqual(loss("a tool's handler"));
  });

  test.each([
    ['_stdin', () => new StdioServerTransport(), (transport) => transport],
    [
      '_eventStore',
      () => new StreamableHTTPServerTransport({}),
      (transport) => transport._webStandardTransport,
    ],
  ])('and whose transport has no %s is reported', async (member, create, holder) => {
    const transport = Object.assign(create(), { start: async () => {} });
    delete holder(transport)[member];
    await guarded().connect(transport);
    expect(alarms()).toEqual(loss(member));
  });

  test('and whose client calls tools past `request` is reported', async () => {
    const client = await link(guarded(), instrumentClient(new Client(info), { endpoint: receiver.endpoint }));
    delete client.request;
    await client.callTool({ name: 't' });
    expect(alarms()).toEqual(loss('client.request'));
  });

  test("and whose client hides its name and its server's address is reported", async () => {
    const client = instrumentClient(new Client(info), { endpoint: receiver.endpoint });
    const transport = new StreamableHTTPClientTransport(new URL(receiver.endpoint));
    transport.start = () => Promise.reject(new Error('refused'));
    delete client._clientInfo;
    delete transport._url;
    await expect(client.connect(transport)).rejects.toThrow('refused');
    expect(alarms()).toEqual([...loss('_url or _serverParams'), ...loss('_clientInfo')]);
  });
});

test("SDK 2's own span is reported if it cannot be marked", async () => {
  const { McpServer: Traced } = await import('@modelcontextprotocol/server');
  const { NodeSDK } = await import('@opentelemetry/sdk-node');
  const traceExporter = { export: (_, exported) => exported({ code: 0 }), shutdown: async () => {} };
  const node = new NodeSDK({
    traceExporter,
    autoDetectResources: false,
    metricReaders: [],
    logRecordProcessors: [],
  });
  node.start();
  later(() => node.shutdown().then(() => [context, trace].forEach((api) => api.disable())));
  const server = instrument(new Traced(info, { openTelemetry: true }), { endpoint: receiver.endpoint });
  server.registerTool('t', {}, () => done);
  const [near, far] = InMemoryTransport.createLinkedPair();
  const client = new Client(info);
  await server.connect(far);
  await client.connect(near);
  await client.callTool({ name: 't' });
  expect(alarms()).toEqual([]);
  delete server.server._startInbound;
  await client.callTool({ name: 't' });
  expect(alarms()).toEqual([expect.stringContaining('_startInbound')]);
});

test("a fallback handler is guarded too, and middleware's own answer is no alarm", async () => {
  const { Server, InMemoryTransport: Pair } = await import('@modelcontextprotocol/server');
  const server = new Server(info, { capabilities: { tools: {} } });
  instrument(server, { endpoint: receiver.endpoint, timeoutMs: 20 });
  server.fallbackRequestHandler = never;
  const [near, far] = Pair.createLinkedPair();
  const client = new ClientV2(info);
  await server.connect(far);
  await client.connect(near);
  expect((await client.callTool({ name: 't' }))._meta['tailwatch/outcome']).toBe('timeout');
  server.use('tools/call', async () => done);
  expect(await client.callTool({ name: 't' })).toEqual(done);
  expect(alarms()).toEqual([]);
});
