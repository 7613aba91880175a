/** Jobs as tasks, beside a server's own tasks and beside each other. */
import { Client as ClientV2, StreamableHTTPClientTransport } from '@modelcontextprotocol/client';
import { TasksClientExtension } from '@modelcontextprotocol/client/ext/tasks';
import { Client } from '@modelcontextprotocol/sdk/client/index.js';
import { InMemoryTaskStore } from '@modelcontextprotocol/sdk/experimental/tasks';
import { InMemoryTransport } from '@modelcontextprotocol/sdk/inMemory.js';
import { McpServer } from '@modelcontextprotocol/sdk/server/mcp.js';
import { createMcpHandler, McpServer as ServerV2 } from '@modelcontextprotocol/server';
import * as extension from '@modelcontextprotocol/server/ext/tasks';
import { afterEach, expect, test, vi } from 'vitest';
import { registerJob } from '../src/index';
import { FileStore } from '../src/jobs/file-store';
import { cleanUp, later } from './support/harness';
import { stateDir } from './support/job-harness';
import { DECLARES_TASKS, legacyTasks, modernTasks } from './support/task-client';

afterEach(async () => {
  vi.restoreAllMocks();
  await cleanUp();
});

const INFO = { name: 'own', version: '1' };
const JOB = { name: 'answer', description: 'Answers.', pollIntervalMs: 10, run: () => 42 };
const OWN_RESULT = { content: [{ type: 'text', text: 'mine' }] };

async function tasksOf(server) {
  const [near, far] = InMemoryTransport.createLinkedPair();
  const client = new Client(INFO, DECLARES_TASKS);
  await server.connect(far);
  await client.connect(near);
  later(() => client.close());
  return legacyTasks(client);
}

async function overHttp(handler) {
  const fetch = (url, init) => handler.fetch(new Request(url, init));
  const tasks = new TasksClientExtension();
  const client = new ClientV2(INFO, { versionNegotiation: { mode: 'auto' }, extensions: [tasks] });
  await client.connect(new StreamableHTTPClientTransport(new URL('http://localhost/mcp'), { fetch }));
  later(() => client.close());
  return { client, tasks: modernTasks(tasks) };
}

test("SDK 1's own task store keeps its tasks, and a list pages through the jobs and then those", async () => {
  const taskStore = new InMemoryTaskStore();
  later(() => taskStore.cleanup());
  const capabilities = { tasks: { requests: { tools: { call: {} } } } };
  const server = new McpServer(INFO, { taskStore, capabilities });
  const store = new FileStore(stateDir());
  registerJob(server, { ...JOB, store, tenant: () => 'ann' });
  const createTask = async (extra) => ({ task: await extra.taskStore.createTask({ pollInterval: 10 }) });
  server.experimental.tasks.registerToolTask('own', {}, { createTask });
  const tasks = await tasksOf(server);
  const many = (count, tool) =>
    Promise.all(Array.from({ length: count }, async () => (await tasks.start(tool)).taskId));

  const [jobs, own] = [await many(52, 'start_answer'), await many(12, 'own')];
  await taskStore.storeTaskResult(own[0], 'completed', OWN_RESULT);
  expect(await tasks.result(own[0])).toMatchObject(OWN_RESULT);
  expect((await tasks.cancel(own[1])).status).toBe('cancelled');
  for (const id of jobs) expect((await tasks.result(id)).structuredContent.result).toBe(42);

  const pages = [await tasks.list()];
  while (pages.at(-1).nextCursor) pages.push(await tasks.list(pages.at(-1).nextCursor));
  expect(pages.map((page) => page.tasks.length)).toEqual([50, 12, 2]);
  const listed = pages.flatMap((page) => page.tasks);
  expect(new Set(listed.map(({ taskId }) => taskId))).toEqual(new Set([...jobs, ...own]));
  const times = listed.slice(0, 52).map(({ createdAt }) => Date.parse(createdAt));
  expect(times).toEqual(times.toSorted((a, b) => b - a));
  await expect(tasks.list('nonsense')).rejects.toMatchObject({ code: -32602 });

  // Another tenant's list reads none of the finished jobs again.
  const other = new McpServer(INFO);
  registerJob(other, { ...JOB, store, tenant: () => 'bob' });
  const read = vi.spyOn(store, 'read');
  expect((await (await tasksOf(other)).list()).tasks).toEqual([]);
  expect(read).not.toHaveBeenCalled();
});

test("SDK 2's own extension keeps its tasks", async () => {
  const [store, directory] = [new extension.InMemoryTaskStore(), stateDir()];
  later(() => store.close());
  const handler = createMcpHandler(() => {
    const own = new extension.TasksExtension(store);
    const server = new ServerV2(INFO, { extensions: [own] });
    registerJob(server, { ...JOB, stateDir: directory });
    server.registerTool('own', {}, (context) => own.create(context));
    return server;
  });
  const { tasks } = await overHttp(handler);
  const [job, done, left] = await Promise.all(
    ['start_answer', 'own', 'own'].map((name) => tasks.start(name)),
  );
  await store.handle(done.taskId).complete(OWN_RESULT);
  await tasks.cancel(left.taskId);
  expect(await tasks.result(done.taskId)).toMatchObject(OWN_RESULT);
  expect((await tasks.get(left.taskId)).status).toBe('cancelled');
  expect((await tasks.result(job.taskId)).structuredContent.result).toBe(42);
});

test('an SDK 2 without tasks gives a task client the four tools', async () => {
  const oldest = await import('mcp-server-oldest');
  const directory = stateDir();
  const handler = oldest.createMcpHandler(() => {
    const server = new oldest.McpServer(INFO);
    registerJob(server, { ...JOB, stateDir: directory });
    return server;
  });
  const { client, tasks } = await overHttp(handler);
  expect(client.getServerCapabilities()).not.toHaveProperty('extensions');
  await expect(tasks.start('start_answer')).rejects.toThrow(/Call wait_for_answer|is ready/);
});

test('a kind of job whose store is down hides no other kind, and does not pass for an unknown task', async () => {
  vi.spyOn(console, 'error').mockImplementation(() => {});
  const down = () => Promise.reject(Object.assign(new Error('at /secret/path'), { code: 'EIO' }));
  const server = new McpServer(INFO);
  registerJob(server, { ...JOB, name: 'broken', store: { read: down, swap: down, due: async () => [] } });
  registerJob(server, { ...JOB, stateDir: stateDir() });
  const tasks = await tasksOf(server);
  const { taskId } = await tasks.start('start_answer');
  expect((await tasks.result(taskId)).structuredContent.result).toBe(42);
  const unavailable = { code: -32603, message: expect.stringMatching(/unavailable \(EIO\)/) };
  await expect(tasks.start('start_broken')).rejects.toMatchObject(unavailable);
  await expect(tasks.get(`job_${'0'.repeat(48)}`)).rejects.toMatchObject(unavailable);
});

test.each([
  ['assertTaskHandlerCapability', McpServer],
  ['_customSchemaRequestMethods', ServerV2],
])('an SDK that has moved %s is reported', (member, Server) => {
  const stderr = vi.spyOn(console, 'error').mockImplementation(() => {});
  const server = new Server(INFO);
  server.server[member] = member.startsWith('_') ? new Map() : undefined;
  registerJob(server, { ...JOB, stateDir: stateDir() });
  expect(stderr.mock.calls.join()).toMatch(new RegExp(`not as native tasks.*${member}`));
});
