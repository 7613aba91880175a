/** Who is blamed for a failure, with the real SDKs in one process. The wrapper's core stands in for the wrapper. */
import { Client as ClientV2, InMemoryTransport as MemoryV2 } from '@modelcontextprotocol/client';
import { Client as ClientV1 } from '@modelcontextprotocol/sdk/client/index.js';
import { InMemoryTransport as MemoryV1 } from '@modelcontextprotocol/sdk/inMemory.js';
import { Server as ServerV1 } from '@modelcontextprotocol/sdk/server/index.js';
import { McpServer as McpServerV1 } from '@modelcontextprotocol/sdk/server/mcp.js';
import { CallToolRequestSchema, ListToolsRequestSchema } from '@modelcontextprotocol/sdk/types.js';
import { McpServer as McpServerV2, Server as ServerV2 } from '@modelcontextprotocol/server';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { z } from 'zod';
import { proxiedServer, ProxyConnection } from '../src/core/proxy';
import { flush, instrument, instrumentClient } from '../src/index';
import { cleanUp } from './support/harness';
import { startReceiver } from './support/receiver';

let receiver;
beforeAll(async () => (receiver = await startReceiver()));
afterAll(cleanUp);

const SDKS = {
  1: {
    Client: ClientV1,
    Memory: MemoryV1,
    Server: ServerV1,
    McpServer: McpServerV1,
    call: CallToolRequestSchema,
    list: ListToolsRequestSchema,
  },
  2: {
    Client: ClientV2,
    Memory: MemoryV2,
    Server: ServerV2,
    McpServer: McpServerV2,
    call: 'tools/call',
    list: 'tools/list',
  },
};
const INFO = { name: 'server', version: '1' };
const ANY = { type: 'object' };
const COUNT = { type: 'object', properties: { n: { type: 'number' } }, required: ['n'] };
const fail = (message, code?) => {
  throw Object.assign(new Error(message), { code });
};
const refuse = (text) => ({ content: [{ type: 'text', text }], isError: true });

let count = 0;

describe.each([1, 2].flatMap((line) => ['shim', 'wrapper', 'guard'].map((path) => ({ line, path }))))(
  'SDK $line, through the $path',
  ({ line, path }) => {
    const sdk = SDKS[line];

    async function link(server) {
      const name = `blame-${++count}`;
      const options = { name, endpoint: receiver.endpoint, breaker: { failures: 2 } };
      const client = new sdk.Client({ name: 'agent', version: '1' });
      const [near, far] = sdk.Memory.createLinkedPair();
      let serverEnd = far;
      if (path === 'shim') instrument(server, options);
      if (path === 'guard') instrumentClient(client, options);
      if (path === 'wrapper') {
        const [inner, innermost] = sdk.Memory.createLinkedPair();
        const proxy = new ProxyConnection(proxiedServer(INFO, options), {
          transport: 'other',
          clientInfo: () => undefined,
          send: (message) => far.send(message),
          toServer: (message) => void inner.send(message),
        });
        far.onmessage = (message) => proxy.fromCaller(message);
        inner.onmessage = (message) => proxy.fromServer(message);
        serverEnd = innermost;
      }
      await server.connect(serverEnd);
      await client.connect(near);

      const seen = new Set();
      /** Makes a call, and returns "tool outcome: error text" from its span. */
      async function call(tool, args = {}) {
        await client.callTool({ name: tool, arguments: args }).catch(() => {});
        await new Promise(setImmediate);
        await flush(30_000);
        const spans = receiver
          .spans()
          .filter(
            ({ spanId, attributes }) => !seen.has(spanId) && attributes['tailwatch.server.name'] === name,
          )
          .filter(({ attributes }) => attributes['mcp.method.name'] === 'tools/call');
        expect(spans).toHaveLength(1);
        const [{ spanId, attributes, status }] = spans;
        seen.add(spanId);
        const said = `${attributes['gen_ai.tool.name'] ?? '(folded)'} ${attributes['tailwatch.outcome']}`;
        return status.message ? `${said}: ${status.message}` : said;
      }
      return { client, call };
    }

    function lowLevel(list, handle) {
      const server = new sdk.Server(INFO, { capabilities: { tools: { listChanged: true } } });
      server.setRequestHandler(sdk.list, ({ params }) => list(params?.cursor));
      server.setRequestHandler(sdk.call, ({ params }) => handle(params));
      return server;
    }

    test("a result that the server's SDK refuses is an error of its tool, and opens no circuit", async () => {
      const server = new sdk.McpServer(INFO);
      const outputSchema = z.object({ n: z.enum(['one']) });
      server.registerTool('missing', { outputSchema }, () => ({ content: [] }));
      server.registerTool('wrong', { outputSchema }, () => ({
        content: [],
        structuredContent: { n: 'MARKER' },
      }));
      server.registerTool('malformed', {}, () => ({ content: [{ type: 'MARKER' }] }));
      const { call } = await link(server);
      for (const tool of ['missing', 'wrong', 'malformed', 'wrong', 'wrong'])
        expect(await call(tool)).toBe(
          `${tool} error: The result does not match the tool's output schema, or is malformed`,
        );
      expect(receiver.raw).not.toContain('MARKER');
    });

    test('a server that checks nothing is held to the schema that it listed', async () => {
      let outputSchema = COUNT;
      const server = lowLevel(
        () => ({ tools: [{ name: 'count', inputSchema: ANY, outputSchema }] }),
        ({ arguments: { content } }) => ({ content: [], structuredContent: content }),
      );
      const { client, call } = await link(server);
      await client.listTools();
      expect(await call('count', { content: { n: 1 } })).toBe('count ok');
      expect(await call('count', { content: { n: 'MARKER' } })).toBe(
        "count error: The result does not match the tool's output schema at #/properties/n/type",
      );
      expect(await call('count')).toMatch(/^count error: .* has no structuredContent$/);

      outputSchema = ANY;
      await server.sendToolListChanged();
      await client.listTools();
      expect(await call('count', { content: { n: 'MARKER' } })).toBe('count ok');
      expect(receiver.raw).not.toContain('MARKER');
    });

    test.runIf(path === 'guard')(
      'whatever else callTool refuses is an error, also among calls at once',
      async () => {
        const outputSchema = { type: 'object', properties: { id: { type: 'string', pattern: '^a$' } } };
        const ids = ['b', 'a', 'b', 'a'];
        const { client, call } = await link(
          lowLevel(
            () => ({ tools: [{ name: `patterned-${line}`, inputSchema: ANY, outputSchema }] }),
            () => ({ content: [], structuredContent: { id: ids.shift() } }),
          ),
        );
        await client.listTools();
        const params = { name: `patterned-${line}` };
        expect(await call(params.name)).toMatch(/ error: The result does not match/);
        const settled = await Promise.allSettled([1, 2, 3].map(() => client.callTool(params)));
        expect(settled.map(({ status }) => status)).toEqual(['fulfilled', 'rejected', 'fulfilled']);
        await flush(30_000);
        expect(receiver.outcomes(params.name)).toEqual(['error', 'ok', 'error', 'ok']);
      },
    );

    test("bad arguments and unknown tools are the caller's, though it never listed the tools", async () => {
      const server = new sdk.McpServer(INFO);
      server.registerTool('pay', { inputSchema: z.object({ n: z.number() }) }, () =>
        refuse('Unknown tool: other'),
      );
      const { call } = await link(server);
      expect(await call('pay', { n: 'x' })).toBe('pay caller_error');
      expect(await call('invented')).toBe('(folded) caller_error');
      expect(await call('pay', { n: 1 })).toBe('pay error');
    });

    test.runIf(line === 1)(
      "a failed start is the server's if the tool needs a task and got one",
      async () => {
        const tool = { name: `queued-${path}`, inputSchema: ANY, execution: { taskSupport: 'required' } };
        const server = lowLevel(
          () => ({ tools: [tool] }),
          () => fail('The queue is down'),
        );
        server.registerCapabilities({ tasks: { requests: { tools: { call: {} } } } });
        const { client } = await link(server);
        await client.listTools();
        await client.experimental.tasks.callToolStream({ name: tool.name }).next();
        await expect.poll(() => receiver.outcomes(tool.name)).toEqual(['error']);
      },
    );

    test('every code that blames the caller leaves the circuit closed', async () => {
      const { call } = await link(
        lowLevel(
          () => ({ tools: [] }),
          ({ arguments: { code } }) => fail('no', code),
        ),
      );
      for (const code of [-32700, -32600, -32601, -32602, -32002, -32020, -32021, -32022, -32021, -32021])
        expect(await call('t', { code })).toBe('t caller_error');
      expect(await call('t', { code: -32603 })).toMatch(/^t error/);
    });

    test("a name is taken for invented only while the whole of the server's list is known", async () => {
      const tool = (name) => ({ name, inputSchema: ANY });
      const server = lowLevel(
        (cursor) => (cursor ? { tools: [tool('second')] } : { tools: [tool('first')], nextCursor: 'next' }),
        ({ arguments: { ok } }) => (ok ? { content: [] } : refuse('no')),
      );
      const { client, call } = await link(server);
      const page = (params) =>
        client.request({ method: 'tools/list', params }, z.looseObject({ tools: z.array(z.any()) }));
      await page({});
      expect([await call('second'), await call('invented')]).toEqual(['second error', 'invented error']);
      await page({ cursor: 'next' });
      expect([await call('second'), await call('invented')]).toEqual([
        'second error',
        '(folded) caller_error',
      ]);
      expect([await call('hidden', { ok: true }), await call('hidden')]).toEqual([
        'hidden ok',
        'hidden error',
      ]);
      await server.sendToolListChanged();
      expect(await call('added')).toBe('added error');
      await page({ cursor: 'next' });
      expect(await call('added')).toBe('added error');
    });
  },
);
