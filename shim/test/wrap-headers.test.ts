import { createServer } from 'node:http';
import { toNodeHandler } from '@modelcontextprotocol/node';
import { createMcpHandler, fromJsonSchema, McpServer } from '@modelcontextprotocol/server';
import { EventsExtension } from '@modelcontextprotocol/server/ext/events';
import {
  InMemoryTaskStore,
  TASKS_EXTENSION_ID,
  TasksExtension,
} from '@modelcontextprotocol/server/ext/tasks';
import fc from 'fast-check';
import { afterEach, expect, test } from 'vitest';
import { cleanUp, connect, WRAPPER } from './support/harness';
import { startReceiver } from './support/receiver';
import { listen, wrapUrl } from './support/remote';

afterEach(cleanUp);

const meta = {
  'io.modelcontextprotocol/protocolVersion': '2026-07-28',
  'io.modelcontextprotocol/clientInfo': { name: 'raw', version: '1' },
  'io.modelcontextprotocol/clientCapabilities': { extensions: { [TASKS_EXTENSION_ID]: {} } },
};
const mirrored = (type, name) => ({ type, 'x-mcp-header': name });
const object = (properties) => ({ type: 'object', properties });

/** A real SDK 2 server, which refuses a request whose headers and body differ. Its tool `t` returns its arguments. */
async function startServer(properties, prepare) {
  const state = { properties, runs: 0, requests: [] };
  const store = new InMemoryTaskStore();
  const handle = toNodeHandler(
    createMcpHandler(() => {
      const tasks = new TasksExtension(store);
      const events = new EventsExtension();
      const server = new McpServer({ name: 'strict', version: '1' }, { extensions: [tasks, events] });
      const inputSchema = fromJsonSchema(object(state.properties));
      server.registerTool('t', { inputSchema }, (given) => {
        state.runs++;
        return { content: [{ type: 'text', text: JSON.stringify(given) }] };
      });
      server.registerTool('start', {}, (context) => tasks.create(context));
      server.registerPrompt('grüße', {}, () => ({ messages: [] }));
      server.registerResource('r', 'file:///a', {}, () => ({ contents: [] }));
      prepare?.({ server, events, inputSchema });
      return server;
    }),
  );
  const url = await listen(
    createServer((request, response) => {
      state.requests.push(request.headers);
      void handle(request, response);
    }),
  );
  const methods = () => state.requests.splice(0).map((headers) => headers['mcp-method']);
  return Object.assign(state, { url, methods });
}

test('tasks, prompts and resources are named', async () => {
  const { url, requests } = await startServer({});
  const { ask } = await wrapUrl(url, { meta });
  const { taskId } = (await ask('tools/call', { name: 'start' })).result;
  const replies = [
    await ask('tasks/get', { taskId }),
    await ask('tasks/update', { taskId, inputResponses: {} }),
    await ask('tasks/cancel', { taskId }),
    await ask('prompts/get', { name: 'grüße' }),
    await ask('resources/read', { uri: 'file:///a', name: 'other' }),
  ];
  expect(replies.filter(({ error }) => error)).toEqual([]);
  expect(requests.slice(-5).map((headers) => headers['mcp-name'])).toEqual([
    taskId,
    taskId,
    taskId,
    '=?base64?Z3LDvMOfZQ==?=',
    'file:///a',
  ]);
});

test('marked arguments of any value reach the server at the first try, once the host has listed the tools', async () => {
  const server = await startServer({
    region: mirrored('string', 'Region'),
    deep: object({ count: mirrored('integer', 'Count'), dry: mirrored('boolean', 'Dry-Run') }),
    plain: { type: 'string' },
  });
  const { endpoint } = await startReceiver();
  const args = [WRAPPER, 'wrap', '--endpoint', endpoint, '--url', server.url];
  const { client, call } = await connect({ sdk: 2, transport: 'modern-stdio', args });
  await client.listTools();
  server.methods();
  const awkward = [
    '',
    ' a',
    'a\t',
    'a\tb',
    'a\r\nX-Other: b',
    '東京',
    '=?base64?YQ==?=',
    '=?base64?',
    'a, b',
  ];
  const region = fc.oneof(fc.string(), fc.string({ unit: 'grapheme' }));
  const deep = fc.record({ count: fc.maxSafeInteger(), dry: fc.boolean() }, { requiredKeys: [] });
  const cases = [
    ...awkward.map((text) => ({ region: text })),
    { deep: { count: 0, dry: false } },
    { deep: { count: 2 ** 60 } },
    ...fc.sample(fc.record({ region, deep }, { requiredKeys: [] }), { seed: 1, numRuns: 40 }),
  ];
  for (const given of cases) expect(JSON.parse((await call('t', given)).content[0].text)).toEqual(given);
  expect(server.methods()).toEqual(cases.map(() => 'tools/call'));

  await call('t', { region: 'eu', plain: 'x' });
  expect(Object.entries(server.requests[0]).filter(([name]) => name.startsWith('mcp-param'))).toEqual([
    ['mcp-param-region', 'eu'],
  ]);
});

test('a tool that was not listed, or has changed, is listed unseen by the host and runs once', async () => {
  const server = await startServer({ region: mirrored('string', 'Region') });
  const { call, heard, receiver } = await wrapUrl(server.url, { meta, flags: ['--breaker-failures', '1'] });
  const relisted = ['tools/call', 'tools/list', 'tools/call'];
  const given = { region: 'eu', share: 0.5 };
  const visit = async () => [JSON.parse(await call('t', given)), server.methods()];
  expect(await visit()).toEqual([given, ['server/discover', ...relisted]]);
  expect(await visit()).toEqual([given, ['tools/call']]);
  // The specification allows no mark on a `number`, but the SDK's server checks it.
  server.properties = { region: mirrored('string', 'Zone'), share: mirrored('number', 'Share') };
  expect(await visit()).toEqual([given, relisted]);
  expect([server.runs, heard.length]).toEqual([3, 3]);
  await expect.poll(() => receiver.outcomes('t')).toEqual(['ok', 'ok', 'ok']);
});

test('the list is read to its last page', async () => {
  const { url } = await startServer({ region: mirrored('string', 'Region') }, ({ server }) => {
    const tools = [{ name: 't', inputSchema: object({ region: mirrored('string', 'Region') }) }];
    server.server.setRequestHandler('tools/list', ({ params }) =>
      params.cursor === 'last' ? { tools } : { tools: [], nextCursor: 'last' },
    );
  });
  expect(await (await wrapUrl(url, { meta })).call('t', { region: 'eu' })).toBe('{"region":"eu"}');
});

test('an argument that no header can hold is the caller’s error, and opens no breaker', async () => {
  const server = await startServer({ region: mirrored('string', 'Region') });
  const { call, receiver } = await wrapUrl(server.url, { meta, flags: ['--breaker-failures', '1'] });
  expect(await call('t', { region: ['MARKER'] })).toContain('non-primitive region');
  expect(server.methods()).toEqual(['server/discover', 'tools/call', 'tools/list']);
  expect(await call('t', { region: 'eu' })).toBe('{"region":"eu"}');
  await expect.poll(() => receiver.outcomes('t')).toEqual(['caller_error', 'ok']);
  expect(receiver.raw).not.toContain('MARKER');
});

test('an event type has its name and marked arguments too', async () => {
  const server = await startServer({ region: mirrored('string', 'Region') }, ({ events, inputSchema }) =>
    events.registerEvent('news', {
      inputSchema,
      payloadSchema: inputSchema,
      check: () => ({ events: [], cursor: 'c' }),
    }),
  );
  const { ask } = await wrapUrl(server.url, { meta });
  const reply = await ask('events/poll', { name: 'news', arguments: { region: 'eu' }, cursor: null });
  expect(reply).toMatchObject({ result: { events: [] } });
  expect(server.requests.at(-1)).toMatchObject({ 'mcp-name': 'news', 'mcp-param-region': 'eu' });
});
