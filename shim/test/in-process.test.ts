import { Client } from '@modelcontextprotocol/sdk/client/index.js';
import { InMemoryTransport } from '@modelcontextprotocol/sdk/inMemory.js';
import { Server } from '@modelcontextprotocol/sdk/server/index.js';
import { McpServer } from '@modelcontextprotocol/sdk/server/mcp.js';
import { CallToolRequestSchema, ErrorCode, McpError } from '@modelcontextprotocol/sdk/types.js';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { z } from 'zod';
import { flush, instrument } from '../src/index';
import { cleanUp } from './support/harness';
import { startReceiver } from './support/receiver';

let receiver;
beforeAll(async () => (receiver = await startReceiver()));
afterAll(cleanUp);

async function link(server) {
  const [near, far] = InMemoryTransport.createLinkedPair();
  const client = new Client({ name: 'agent', version: '1' });
  await Promise.all([client.connect(near), server.connect(far)]);
  return (name) => client.callTool({ name }).catch((error) => error);
}

const never = () => new Promise(() => {});

test('a low-level Server gets deadlines, a breaker and spans, and flush() delivers them', async () => {
  const server = new Server({ name: 'low', version: '1' }, { capabilities: { tools: {} } });
  instrument(server, { endpoint: receiver.endpoint, timeoutMs: 20, breaker: { failures: 2 } });
  let runs = 0;
  server.setRequestHandler(CallToolRequestSchema, ({ params }) => {
    if (params.name !== 'low') throw new McpError(ErrorCode.MethodNotFound, 'Unknown tool');
    if (runs++ === 0) throw new Error('boom');
    return never();
  });
  const call = await link(server);
  for (const name of ['nope', 'low', 'low', 'low']) await call(name);
  expect(await flush(30_000)).toBe(true);
  expect(receiver.outcomes('nope')).toEqual(['caller_error']);
  expect(receiver.outcomes('low')).toEqual(['error', 'timeout', 'rejected']);
});

test('the author can say what counts as a failure', async () => {
  const isFailure = ({ result }) => result?.isError;
  const server = instrument(new McpServer({ name: 'strict', version: '1' }), {
    endpoint: receiver.endpoint,
    breaker: { failures: 1, isFailure },
  });
  server.registerTool('soft', {}, () => ({ content: [], isError: true }));
  const call = await link(server);
  await call('soft');
  expect((await call('soft'))._meta).toMatchObject({ 'tailwatch/outcome': 'rejected' });
});

test('instrumenting twice counts once, and tools added or replaced later are covered', async () => {
  const server = new McpServer({ name: 'twice', version: '1' });
  instrument(server, { endpoint: receiver.endpoint });
  instrument(server, { endpoint: receiver.endpoint, breaker: { failures: 1 } });
  server.registerTool('first', {}, () => ({ content: [] }));
  const call = await link(server);
  const tool = server.registerTool('added', {}, () => ({ content: [] }));
  await call('added');
  tool.update({ callback: () => Promise.reject(new Error('boom')) });
  await call('added');
  await call('added');
  await flush(30_000);
  expect(receiver.outcomes('added')).toEqual(['ok', 'error', 'rejected']);
});

test("a result that breaks its own schema is the server's error, not the caller's", async () => {
  const server = instrument(new McpServer({ name: 'sloppy', version: '1' }), { endpoint: receiver.endpoint });
  server.registerTool('untyped', { outputSchema: { count: z.number() } }, () => ({ content: [] }));
  server.registerTool('malformed', {}, () => ({ content: 'text' }));
  const call = await link(server);
  await call('untyped');
  await call('malformed');
  await flush(30_000);
  expect([...receiver.outcomes('untyped'), ...receiver.outcomes('malformed')]).toEqual(['error', 'error']);
});

test("a wait tool is exempt from the server's deadline", async () => {
  const server = instrument(new McpServer({ name: 'patient', version: '1' }), {
    endpoint: receiver.endpoint,
    timeoutMs: 5,
  });
  const slow = () => new Promise((resolve) => setTimeout(resolve, 50, { content: [] }));
  server.registerTool('wait', { _meta: { 'tailwatch/wait': true } }, slow);
  await (
    await link(server)
  )('wait');
  await flush(30_000);
  expect(receiver.calls('wait')).toMatchObject([
    { attributes: { 'tailwatch.outcome': 'ok', 'tailwatch.tool.wait': true } },
  ]);
});

test.each([
  [{ timeout: 5 }, 'options.timeout is not an option'],
  [{ timeoutMs: '2000' }, 'options.timeoutMs must be a number of milliseconds'],
  [{ timeoutMs: 2 ** 31 }, 'options.timeoutMs must be'],
  [
    { tools: { a: { breaker: { failureRatio: 20 } } } },
    'options.tools.a.breaker.failureRatio must be a number over 0 and up to 1',
  ],
])('%j is refused at set-up', (options, message) => {
  expect(() => instrument(new McpServer({ name: 'x', version: '1' }), options)).toThrow(message);
});

test('something that is no server is refused', () => {
  expect(() => instrument({})).toThrow('needs an McpServer or a Server');
});
