import { readdirSync, statSync } from 'node:fs';
import path from 'node:path';
import { Client } from '@modelcontextprotocol/sdk/client/index.js';
import { InMemoryTransport } from '@modelcontextprotocol/sdk/inMemory.js';
import { McpServer as ServerV1 } from '@modelcontextprotocol/sdk/server/mcp.js';
import { fromJsonSchema, McpServer as ServerV2 } from '@modelcontextprotocol/server';
import { afterEach, expect, test, vi } from 'vitest';
import { z } from 'zod';
import { z as z3 } from 'zod/v3';
import { instrument, registerJob } from '../src/index';
import { FileStore } from '../src/jobs/file-store';
import { cleanUp, later } from './support/harness';
import { stateDir } from './support/job-harness';
import { startReceiver } from './support/receiver';

afterEach(async () => {
  vi.unstubAllEnvs();
  await cleanUp();
});

const INFO = { name: 'Some/Server', version: '1' };
const ECHO = { name: 'echo', description: 'Echoes.', run: (args) => args };

async function clientOf(server) {
  const [near, far] = InMemoryTransport.createLinkedPair();
  const client = new Client({ name: 'c', version: '1' });
  await server.connect(far);
  await client.connect(near);
  later(() => client.close());
  return { client, call: (name, args) => client.callTool({ name, arguments: args }) };
}

const JSON_SCHEMA = {
  type: 'object',
  properties: { word: { type: 'string' } },
  required: ['word'],
  additionalProperties: false,
};

test.each([
  ['Zod 3 fields', ServerV1, { word: z3.string() }],
  ['a strict Zod 3 object', ServerV1, z3.object({ word: z3.string() }).strict()],
  ['a refined Zod 4 object', ServerV1, z.object({ word: z.string() }).refine(({ word }) => word !== '')],
  ['Zod 4 fields', ServerV2, { word: z.string() }],
  ['a JSON Schema', ServerV2, fromJsonSchema(JSON_SCHEMA)],
])('the input schema can be %s', async (_, Server, inputSchema) => {
  const server = new Server(INFO);
  registerJob(server, { ...ECHO, inputSchema, stateDir: stateDir() });
  const { client, call } = await clientOf(server);
  const [{ inputSchema: listed }] = (await client.listTools()).tools;
  expect(listed).toMatchObject({ required: ['word'], properties: { idempotency_key: { type: 'string' } } });

  expect((await call('start_echo', { word: 1 })).isError).toBe(true);
  expect((await call('start_echo', { word: 'a', idempotency_key: 'k'.repeat(256) })).isError).toBe(true);
  const { id } = (await call('start_echo', { word: 'a', idempotency_key: 'k' })).structuredContent;
  expect((await call('wait_for_echo', { id })).structuredContent.result).toEqual({ word: 'a' });
  expect((await client.listResourceTemplates()).resourceTemplates[0].uriTemplate).toBe('job://echo/{id}');
  expect((await client.listResources()).resources).toEqual([]);
});

test("by default the jobs are private files in the user's state directory", async () => {
  const home = stateDir();
  vi.stubEnv('XDG_STATE_HOME', home);
  const server = new ServerV1(INFO);
  registerJob(server, ECHO);
  const { call } = await clientOf(server);
  await call('wait_for_echo', { id: (await call('start_echo', {})).structuredContent.id });
  const entries = readdirSync(home, { recursive: true });
  expect(entries).toContainEqual(expect.stringMatching(/^tailwatch-mcp\/some_server-echo-\w+\/\w+\/.*json$/));
  expect(entries.filter((entry) => statSync(path.join(home, entry)).mode & 0o077)).toEqual([]);
});

test('where another instance may take the next request, the author must choose a store', async () => {
  for (const name of ['KUBERNETES_SERVICE_HOST', 'AWS_LAMBDA_FUNCTION_NAME', 'VERCEL']) {
    vi.stubEnv(name, '1');
    expect(() => registerJob(new ServerV1(INFO), ECHO)).toThrow(`needs a store, because ${name} is set`);
    registerJob(new ServerV1(INFO), { ...ECHO, stateDir: stateDir() });
    vi.unstubAllEnvs();
  }
  const { endpoint } = await startReceiver();
  expect(() => registerJob(instrument(new ServerV1(INFO), { endpoint, ephemeral: true }), ECHO)).toThrow(
    /needs a store/,
  );
});

test.each([
  [{ run: undefined }, /needs either run, or start and check/],
  [{ start: () => {} }, /needs either run, or start and check/],
  [{ name: 'two words' }, /job.name must be 1 to 55 letters/],
  [{ description: undefined }, /job.description must be a string/],
  [{ timeoutMS: 1 }, /job.timeoutMS is not an option/],
  [{ holdMs: '45' }, /job.holdMs must be a number/],
  [{ startTool: 'get_echo' }, /already has a tool named get_echo/],
  [{ inputSchema: { idempotency_key: z.string() } }, /must not have idempotency_key/],
])('a bad definition is refused at set-up: %j', (change, message) => {
  expect(() => registerJob(new ServerV1(INFO), { ...ECHO, stateDir: stateDir(), ...change })).toThrow(
    message,
  );
});

test('a store that fails is an error that names no path', async () => {
  const server = new ServerV1(INFO);
  vi.spyOn(console, 'error').mockImplementation(() => {});
  registerJob(server, { ...ECHO, stateDir: import.meta.filename });
  const { call } = await clientOf(server);
  expect(await call('start_echo', {})).toMatchObject({
    isError: true,
    content: [{ text: 'The job store is unavailable (ENOTDIR). Try again in a moment.' }],
  });
});

test('a start whose write landed but was reported as failed runs only if it is asked for', async () => {
  const files = new FileStore(stateDir());
  vi.spyOn(console, 'error').mockImplementation(() => {});
  const swap = files.swap.bind(files);
  vi.spyOn(files, 'swap').mockImplementationOnce((...args) =>
    swap(...args).then(() => Promise.reject(new Error('reset'))),
  );
  const due = vi.spyOn(files, 'due');
  const run = vi.fn();
  const server = new ServerV1(INFO);
  registerJob(server, { ...ECHO, store: files, run });
  const { call } = await clientOf(server);
  expect((await call('start_echo', { idempotency_key: 'k' })).isError).toBe(true);

  // The whole of a sweep that finds it orphaned.
  const found = () => due.mock.settledResults.slice(1).filter(({ value }) => value?.length > 0).length;
  await expect.poll(found, { timeout: 50_000 }).toBeGreaterThan(1);
  expect(run).not.toHaveBeenCalled();
  const { id } = (await call('start_echo', { idempotency_key: 'k' })).structuredContent;
  expect((await call('wait_for_echo', { id })).structuredContent.state).toBe('ready');
  expect(run).toHaveBeenCalledOnce();
});
