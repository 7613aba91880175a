/** `registerJob`'s jobs as native tasks, in real processes, with each SDK's own task client. */
import { execFile } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { afterAll, describe, test } from 'vitest';
import { z } from 'zod';
import { hasPython, PYTHON, PYTHON_ENV } from '../../test/support/python';
import { cleanUp, connect, WRAPPER } from './support/harness';
import { startJobServer, startProvider, stateDir } from './support/job-harness';
import { startReceiver } from './support/receiver';
import { connectForTasks, legacyTasks, startTaskServer } from './support/task-client';

afterAll(cleanUp);

const RESULT = { text: 'MARKER-RESULT \0 \ud800' };
const RELATED = 'io.modelcontextprotocol/related-task';
const [STDIO, STATEFUL, STATELESS, MODERN_STDIO, MODERN] = [
  { sdk: 1, transport: 'stdio' },
  { sdk: 1, transport: 'stateful' },
  { sdk: 1, transport: 'stateless' },
  { sdk: 2, transport: 'modern-stdio' },
  { sdk: 2, transport: 'modern' },
];
const NOT_FOUND = /Task not found$/;
const as = (url, auth) => `${url}?auth=${encodeURIComponent(JSON.stringify({ token: 't', ...auth }))}`;
const user = (sub) => ({ clientId: 'app', extra: { sub } });
const idsIn = ({ tasks }) => tasks.map(({ taskId }) => taskId);

describe.concurrent.each([STDIO, STATEFUL, STATELESS, MODERN_STDIO, MODERN])(
  'SDK $sdk over $transport',
  (setup) => {
    const legacy = setup.sdk === 1;

    test('a task is its job, from start to result, failure or cancel, and exports no secret', async ({
      expect,
    }) => {
      const receiver = await startReceiver();
      const options = { endpoint: receiver.endpoint, timeoutMs: 20_000 };
      const order = setup.transport.endsWith('stdio') ? 'before' : 'after';
      const peer = await startTaskServer({ ...setup, order, options, jobs: { holdMs: 100 } });
      const { tasks, client, call, job, finish } = peer;
      const { tools } = await client.listTools();
      if (legacy) {
        expect(client.getServerCapabilities().tasks).toEqual({
          ...(setup !== STATELESS && { list: {} }),
          cancel: {},
          requests: { tools: { call: {} } },
        });
        const optional = tools.filter((tool) => tool.execution.taskSupport === 'optional');
        expect(optional.map(({ name }) => name)).toEqual(['start_task']);
      } else
        expect(client.getServerCapabilities().extensions).toEqual({ 'io.modelcontextprotocol/tasks': {} });

      const args = { gate: 'g', secret: 'MARKER-ARGUMENT', idempotency_key: 'MARKER-KEY' };
      const { taskId: id, ...task } = await tasks.start('start_task', args);
      expect(task).toMatchObject({ status: 'working', [legacy ? 'ttl' : 'ttlMs']: 87_000_000 });
      expect(task[legacy ? 'pollInterval' : 'pollIntervalMs']).toBeGreaterThanOrEqual(50);
      expect((await tasks.start('start_task', args)).taskId).toBe(id);
      await expect(tasks.start('start_task', { ...args, gate: 'other' })).rejects.toThrow(/Conflict/);
      await expect(tasks.start('start_task', { how: 5 })).rejects.toThrow(/Input validation error/);
      await expect
        .poll(async () => (await tasks.get(id)).statusMessage)
        .toBe('1/2, page 1 of 2 for MARKER-ARGUMENT');
      if (!legacy) await tasks.update(id);

      const heard = [];
      const waiting = tasks.result(id, { onprogress: ({ message }) => heard.push(message) });
      // The result is still awaited after several times `holdMs`.
      for (const _ of [1, 2, 3]) expect((await job('wait_for_task', { id })).state).toBe('pending');
      await finish('g');
      const { content, structuredContent, _meta } = await waiting;
      expect(structuredContent).toMatchObject({ id, state: 'ready', result: RESULT });
      expect(await call('get_task', { id })).toMatchObject({ content, structuredContent });
      const { contents } = await client.readResource({ uri: structuredContent.resource_uri });
      expect(JSON.parse(contents[0].text)).toEqual(RESULT);
      if (legacy) {
        expect(_meta[RELATED]).toEqual({ taskId: id });
        expect(heard).toContain('page 1 of 2 for MARKER-ARGUMENT');
        await expect(tasks.cancel(id)).rejects.toMatchObject({ code: -32602 });
      } else await tasks.cancel(id);
      expect((await tasks.get(id)).status).toBe('completed');

      const { taskId: failed } = await tasks.start('start_task', { how: 'throw' });
      expect(await tasks.result(failed)).toMatchObject({
        isError: true,
        structuredContent: { state: 'failed', error: { code: 'insufficient_credits' } },
      });
      expect(await tasks.get(failed)).toMatchObject({
        status: legacy ? 'failed' : 'completed',
        statusMessage: expect.stringContaining('HTTP 402'),
      });

      const { taskId: cancelled } = await tasks.start('start_task', { gate: 'h' });
      await tasks.cancel(cancelled);
      await expect.poll(async () => (await job('get_task', { id: cancelled })).state).toBe('cancelled');
      expect((await tasks.get(cancelled)).status).toBe('cancelled');
      expect(await peer.seen()).toMatchObject({ runs: 3, aborts: ['AbortError'] });
      for (const unknown of ['nothing', `job_${'0'.repeat(48)}`])
        await expect(tasks.get(unknown)).rejects.toMatchObject({
          code: -32602,
          message: expect.stringMatching(NOT_FOUND),
        });

      await expect.poll(() => receiver.calls('seen').length).toBe(1);
      const events = (name) =>
        new Set(receiver.named(name).flatMap(({ attributes }) => attributes['tailwatch.job.event'] ?? []));
      expect(['tools/call start_task', 'tasks/get', 'tasks/result', 'tasks/cancel'].map(events)).toEqual(
        [['start'], ['get'], legacy ? ['wait'] : [], ['cancel']].map((some) => new Set(some)),
      );
      const jobIds = receiver.spans().flatMap(({ attributes }) => attributes['tailwatch.job.id'] ?? []);
      expect(new Set(jobIds).size).toBe(3);
      expect(receiver.raw).not.toMatch(new RegExp(['MARKER', id.slice(4), failed.slice(4)].join('|')));
    });
  },
);

describe.concurrent.each([STATELESS, MODERN])('SDK $sdk', (setup) => {
  const legacy = setup.sdk === 1;

  test("another tenant's task is not found, and its key makes another task", async ({ expect }) => {
    const { url } = await startTaskServer(setup);
    const [ann, bob] = await Promise.all(
      ['ann', 'bob'].map((sub) => connectForTasks(setup, as(url, user(sub)))),
    );
    const args = { gate: 'g', idempotency_key: 'k' };
    const { taskId: id } = await ann.tasks.start('start_task', args);
    for (const { tasks } of [bob, await connectForTasks(setup, url)]) {
      for (const action of ['get', 'result', 'cancel', ...(legacy ? [] : ['update'])])
        await expect(tasks[action](id)).rejects.toMatchObject({
          code: -32602,
          message: expect.stringMatching(NOT_FOUND),
        });
      if (legacy) expect(idsIn(await tasks.list())).toEqual([]);
    }
    const { taskId: other } = await bob.tasks.start('start_task', args);
    expect(other).not.toBe(id);
    expect((await ann.tasks.get(id)).status).toBe('working');
    if (!legacy) return;
    expect(ann.client.getServerCapabilities().tasks.list).toEqual({});
    expect([await ann.tasks.list(), await bob.tasks.list()].map(idsIn)).toEqual([[id], [other]]);
  });

  test("a provider's refusal fails the task, and opens the breaker", async ({ expect }) => {
    const [provider, receiver] = await Promise.all([startProvider(), startReceiver()]);
    provider.http.start = 503;
    const options = { endpoint: receiver.endpoint, breaker: { failures: 1 } };
    // A serverless start waits for its provider, however slow this machine is.
    const env = { VERCEL: '1' };
    const { tasks } = await startTaskServer({ ...setup, env, options, jobs: { provider: provider.url } });
    expect(await tasks.result((await tasks.start('start_song')).taskId)).toMatchObject({ isError: true });
    await tasks.start('start_song').catch(() => {});
    await expect.poll(() => receiver.outcomes('start_song')).toEqual(['error', 'rejected']);
    expect(provider.asked.start).toBe(1);
  });

  test('work that cannot be stopped keeps its result', async ({ expect }) => {
    const provider = await startProvider();
    const jobs = { provider: provider.url, canCancel: false };
    const { tasks, job } = await startTaskServer({ ...setup, jobs });
    const { taskId: id } = await tasks.start('start_song');
    await expect.poll(() => provider.asked.check).toBeGreaterThan(0);
    const waiting = tasks.result(id);
    await tasks.cancel(id);
    expect((await tasks.get(id)).status).toBe(legacy ? 'cancelled' : 'working');
    if (legacy)
      expect(await waiting).toMatchObject({
        isError: true,
        structuredContent: { state: 'cancel_requested' },
      });
    provider.status = { state: 'ready', result: 7 };
    expect((await job('wait_for_song', { id })).result).toBe(7);
    expect((await tasks.get(id)).status).toBe(legacy ? 'cancelled' : 'completed');
    if (!legacy) expect((await waiting).structuredContent.result).toBe(7);
  });

  test('a task times out, and then expires', async ({ expect }) => {
    const { tasks, job } = await startTaskServer({ ...setup, jobs: { timeoutMs: 200 } });
    const { taskId: id } = await tasks.start('start_task', { gate: 'g' });
    expect((await tasks.result(id)).structuredContent.error.code).toBe('timeout');
    expect((await job('get_task', { id })).state).toBe('failed');

    const brief = await startTaskServer({ ...setup, jobs: { keepMs: 50 } });
    const args = { gate: 'g', idempotency_key: 'k' };
    const { taskId } = await brief.tasks.start('start_task', args);
    await brief.finish('g');
    await expect.poll(() => brief.tasks.get(taskId).catch(({ message }) => message)).toMatch(/has expired/);
    await expect(brief.tasks.start('start_task', args)).rejects.toThrow(/is expired/);
  });
});

test.concurrent.for([STDIO, MODERN_STDIO])(
  'on SDK $sdk, polling goes on after kill -9, behind the wrapper',
  async (setup, { expect }) => {
    const [provider, { endpoint }] = await Promise.all([startProvider(), startReceiver()]);
    const jobs = { provider: provider.url, stateDir: stateDir() };
    const first = await startTaskServer({ ...setup, jobs });
    const song = await first.tasks.start('start_song');
    const local = await first.tasks.start('start_task', { gate: 'g' });
    await expect.poll(async () => provider.asked.check && (await first.seen()).runs).toBe(1);
    await first.kill();

    const through = [WRAPPER, 'wrap', '--endpoint', endpoint, '--', process.execPath];
    const { tasks } = await startTaskServer({ ...setup, jobs, through });
    expect((await tasks.get(song.taskId)).status).toBe('working');
    provider.status = { state: 'ready', result: 7 };
    expect((await tasks.result(song.taskId)).structuredContent.result).toBe(7);
    expect((await tasks.result(local.taskId)).structuredContent.error.code).toBe('interrupted');
    expect(provider.asked.start).toBe(1);
  },
);

describe.concurrent('in 2025-11-25', () => {
  test.for([STDIO, STATEFUL])(
    "over $transport, the start's token gets the task's progress",
    async (setup, { expect }) => {
      const { tasks, client, call, wire } = await startTaskServer(setup);
      const errors = [];
      client.onerror = (error) => errors.push(error);
      const heard = [];
      const onprogress = ({ progress }) => heard.push(progress);
      const { task, _meta } = await tasks.create('start_task', { gate: 'g' }, { onprogress });
      expect(_meta[RELATED]).toEqual({ taskId: task.taskId });
      await call('open', { gate: 'g1' });
      await expect.poll(() => heard.at(-1)).toBe(2);
      await call('open', { gate: 'g2' });
      await tasks.result(task.taskId);
      expect(heard).toEqual([...new Set(heard.map(Math.round))]);
      const last = wire.findLast(({ method }) => method === 'notifications/progress');
      expect(last.params._meta[RELATED]).toEqual({ taskId: task.taskId });
      expect(errors).toEqual([]);
    },
  );

  test('strangers who share a tenant list only what their own session has seen', async ({ expect }) => {
    const { url } = await startTaskServer(STATEFUL);
    for (const address of [url, as(url, { clientId: 'app' })]) {
      const [one, two] = await Promise.all([1, 2].map(() => connectForTasks(STATEFUL, address)));
      const { taskId: id } = await one.tasks.start('start_task');
      expect([await one.tasks.list(), await two.tasks.list()].map(idsIn)).toEqual([[id], []]);
      await two.tasks.get(id);
      expect(idsIn(await two.tasks.list())).toEqual([id]);
    }
  });

  test.for([STDIO, STATELESS])(
    "over $transport, the SDK's stream makes a task only for a client that declared tasks",
    async (setup, { expect }) => {
      const stream = async ({ client }) => {
        await client.listTools();
        const params = { name: 'start_task', arguments: { gate: 'g' } };
        const messages = [];
        for await (const message of client.experimental.tasks.callToolStream(params)) {
          messages.push(message);
          if (message.type === 'taskCreated') await declared.finish('g');
        }
        return [messages[0].type, messages.at(-1).result.structuredContent.state];
      };
      const [declared, plain] = await Promise.all([startTaskServer(setup), startJobServer(setup)]);
      expect(await stream(declared)).toEqual(['taskCreated', 'ready']);
      expect(await stream(plain)).toEqual(['result', 'pending']);
      expect(plain.client.getServerCapabilities()).not.toHaveProperty('tasks');
      if (setup === STDIO) expect(JSON.stringify(plain.wire)).not.toContain('"optional"');
      // A plain call is not held until the job's end, and a client that asks for a task need not have declared it.
      expect((await declared.job('start_task', { gate: 'h' })).state).toBe('pending');
      expect((await legacyTasks(plain.client).start('start_task', { gate: 'h' })).status).toBe('working');
      await expect(declared.tasks.start('open', { gate: 'h1' })).rejects.toMatchObject({ code: -32601 });
    },
  );

  test.runIf(hasPython)("Python's task clients get their results", async ({ expect }) => {
    const provider = await startProvider();
    provider.status = { state: 'ready', result: 7 };
    const { url } = await startJobServer({ ...STATEFUL, jobs: { provider: provider.url } });
    const script = fileURLToPath(new URL('support/task_client.py', import.meta.url));
    const env = { ...process.env, ...PYTHON_ENV };
    const { stdout } = await promisify(execFile)(PYTHON, [script, url], { env });
    expect(JSON.parse(stdout)).toEqual({ mcp: 7, fastmcp: 7, listed: 2, cancelled: 'cancelled' });
  });
});

test.concurrent('a modern client without the extension gets a plain job, and is told what it lacks', async ({
  expect,
}) => {
  const { url, tasks } = await startTaskServer(MODERN);
  const { taskId } = await tasks.start('start_task');
  const get = ({ client }) => client.request({ method: 'tasks/get', params: { taskId } }, z.object({}));
  for (const [transport, code] of [
    ['modern', -32021],
    ['stateless', -32601],
  ]) {
    const plain = await connect({ sdk: 2, transport }, url);
    expect((await plain.call('start_task', { gate: 'g' })).structuredContent.state).toBe('pending');
    await expect(get(plain)).rejects.toMatchObject({ code });
  }
});
