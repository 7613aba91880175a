/** Each snippet comes from the built dashboard, for a real server, and is then really applied to it. */
import { execFileSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import path from 'node:path';
import { runInThisContext } from 'node:vm';
import { Client } from '@modelcontextprotocol/sdk/client/index.js';
import { InMemoryTransport } from '@modelcontextprotocol/sdk/inMemory.js';
import { McpServer } from '@modelcontextprotocol/sdk/server/mcp.js';
import { afterAll, afterEach, beforeAll, expect, test } from 'vitest';
import { z } from 'zod';
import { snippetOf } from '../../lib/advice/snippet';
import { flush, instrument, instrumentClient, registerJob } from '../../shim/src';
import { cleanUp, connect, later, spawnHttpServer, start, WRAPPER } from '../../shim/test/support/harness';
import { startProxy } from '../../shim/test/support/proxy';
import { startDashboard } from '../support/command';
import { scratch } from '../support/store';

const data = scratch();
const BARE = { sdk: 2, transport: 'stateless', order: 'never' };
const scripts = [];
let dashboard, endpoint;

beforeAll(async () => {
  dashboard = await startDashboard(['--data', path.join(data, 'db')]);
  endpoint = dashboard.url;
});
afterEach(cleanUp);
afterAll(async () => {
  await flush();
  await dashboard.stop();
  rmSync(data, { recursive: true });
});

function paste({ code }, scope) {
  scripts.push(code);
  const all = { instrument, instrumentClient, registerJob, ...scope };
  runInThisContext(`(${Object.keys(all).join()}) => { ${code} }`)(...Object.values(all));
}

const read = async (server, name) =>
  (await dashboard.get(`/api/v1/advice?server=${server}`)).advice?.find((one) => one.name === name);

/** Does something often enough for advice, and returns that. */
async function adviceAfter(server, name, act, times = 30) {
  for (let at = 0; at < times; at++) await act();
  await expect.poll(async () => (await read(server, name))?.samples).toBe(times);
  return read(server, name);
}

async function link(server) {
  const [near, far] = InMemoryTransport.createLinkedPair();
  const client = new Client({ name: 'agent', version: '1' });
  await Promise.all([server.connect(far), client.connect(near)]);
  later(() => client.close());
  return (name, args = {}) => client.callTool({ name, arguments: args });
}

const reply = (body) => ({ content: [{ type: 'text', text: JSON.stringify(body) }] });
const deadlineOf = async (call, tool = 'act') =>
  (await call(tool, { how: 'hang' }))._meta['tailwatch/timeoutMs'];

test("a tool's snippet, pasted as a second call, keeps the server's breaker and environment", async () => {
  const server = new McpServer({ name: 'own', version: '1' });
  const tool = 'odd.name';
  server.registerTool(tool, { inputSchema: { how: z.string() } }, ({ how }) =>
    how === 'ok' ? reply({}) : new Promise(() => {}),
  );
  instrument(server, { endpoint, environment: 'staging', tools: { [tool]: { breaker: { failures: 1 } } } });
  const call = await link(server);
  const advice = await adviceAfter('own', tool, () => call(tool, { how: 'ok' }));
  paste(snippetOf(advice, true), { server });
  expect(await deadlineOf(call, tool)).toBe(1_000);
  expect((await call(tool, { how: 'ok' }))._meta['tailwatch/outcome']).toBe('rejected');
  await expect
    .poll(() => read('own', tool))
    .toMatchObject({ environment: 'staging', limitMs: 1_000, bounds: { minMs: 1_000, maxMs: 30_000 } });
});

test.each([
  [
    'wrapper',
    (flags) =>
      start({
        ...BARE,
        transport: 'stdio',
        through: [WRAPPER, 'wrap', '--endpoint', endpoint, ...flags, '--', process.execPath],
      }),
  ],
  [
    'proxy',
    async (flags) =>
      connect(BARE, (await startProxy((await spawnHttpServer(BARE)).url, flags, { endpoint })).url),
  ],
])("the %s's snippet is a file that it reads", async (guard, run) => {
  const { call } = await run(['--name', guard]);
  const advice = await adviceAfter(guard, 'act', () => call('act', { how: 'ok' }));
  const { place, code } = snippetOf(advice, true);
  expect(place).toContain(`tailwatch-mcp ${guard.replace('per', '')} --config`);
  const file = path.join(data, `${guard}.json`);
  writeFileSync(file, code);
  expect(await deadlineOf((await run(['--name', guard, '--config', file])).call)).toBe(advice.timeoutMs);
});

test("the client guard's snippet gives it a limit that follows the advice", async () => {
  const options = { endpoint, name: 'guarded', adviceIntervalMs: 100 };
  const { call, client } = await start({ ...BARE, prepare: (own) => instrumentClient(own, options) });
  const advice = await adviceAfter('guarded', 'act', () => call('act', { how: 'ok' }));
  expect(advice).toMatchObject({ guards: ['client'], limitMs: 60_000 });
  paste(snippetOf({ ...advice, bounds: { minMs: 1_000, maxMs: 60_000 } }, true), { client });
  for (let at = 0; at < 300; at++) await call('act', { how: 'ok' });
  const limitNow = async () => (await call('act', { how: 'ok' })) && (await read('guarded', 'act')).limitMs;
  await expect.poll(limitNow).toBeLessThan(10_000);
  expect(await deadlineOf(call)).toBeLessThan(10_000);
  await expect
    .poll(async () => (await dashboard.get('/api/v1/servers/guarded/charts')).limitChanges)
    .toContainEqual(expect.objectContaining({ caller: 'test-agent', fromMs: 60_000 }));
});

test("a hand-written job's snippet states its deadline, and keeps its entry", async () => {
  const server = new McpServer({ name: 'by-hand', version: '1' });
  server.registerTool('begin', {}, () => reply({ job: { key: crypto.randomUUID(), state: 'busy' } }));
  server.registerTool('check', { inputSchema: { key: z.string() } }, ({ key }) =>
    reply({ job: { key, state: 'done' } }),
  );
  instrument(server, {
    endpoint,
    jobs: [{ name: 'export', start: 'begin', get: 'check', idPath: 'job.key' }],
  });
  const call = await link(server);
  const run = async () => call('check', JSON.parse((await call('begin')).content[0].text).job);
  paste(snippetOf(await adviceAfter('by-hand', 'export', run), true), { server });
  await run();
  await expect.poll(() => read('by-hand', 'export')).toMatchObject({ samples: 31, limitMs: 60_000 });
});

test("a registered job's snippet takes the place of its call", async () => {
  const definition = {
    name: 'song',
    description: 'Sings.',
    stateDir: path.join(data, 'jobs'),
    run: () => 'la',
  };
  const serve = async (register) => {
    const server = instrument(new McpServer({ name: 'registered', version: '1' }), { endpoint });
    register(server);
    const call = await link(server);
    return async () => call('wait_for_song', { id: (await call('start_song')).structuredContent.id });
  };
  const advice = await adviceAfter(
    'registered',
    'song',
    await serve((server) => registerJob(server, definition)),
  );
  const sing = await serve((server) => paste(snippetOf(advice, true), { server, definition }));
  await sing();
  await expect
    .poll(() => read('registered', 'song'))
    .toMatchObject({ bounds: { maxMs: 2_400_000 }, inForce: { pollIntervalMs: 1_000 } });
});

test('and all of that code passes the type checker', () => {
  const root = path.resolve(import.meta.dirname, '../..');
  mkdirSync(path.join(root, 'dist'), { recursive: true });
  const folder = mkdtempSync(path.join(root, 'dist', 'snippets-'));
  later(() => rmSync(folder, { recursive: true }));
  const head = `import type { Client } from '@modelcontextprotocol/client';
    import type { McpServer } from '@modelcontextprotocol/server';
    import { instrument, instrumentClient, type JobDefinition, registerJob } from 'tailwatch-mcp';
    declare const server: McpServer, client: Client, definition: JobDefinition;`;
  expect(scripts).toHaveLength(4);
  writeFileSync(path.join(folder, 'pasted.ts'), [head, ...scripts].join('\n'));
  const config = { extends: '../../tsconfig.json', include: ['pasted.ts'], exclude: [] };
  writeFileSync(path.join(folder, 'tsconfig.json'), JSON.stringify(config));
  expect(execFileSync('npx', ['tsc', '-p', folder], { cwd: root, encoding: 'utf8' })).toBe('');
});
