import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { Client as ClientV2, StreamableHTTPClientTransport as HttpV2 } from '@modelcontextprotocol/client';
import { TasksClientExtension } from '@modelcontextprotocol/client/ext/tasks';
import { StdioClientTransport as StdioV2 } from '@modelcontextprotocol/client/stdio';
import { Client as ClientV1 } from '@modelcontextprotocol/sdk/client/index.js';
import { StdioClientTransport as StdioV1 } from '@modelcontextprotocol/sdk/client/stdio.js';
import { StreamableHTTPClientTransport as HttpV1 } from '@modelcontextprotocol/sdk/client/streamableHttp.js';
import { CallToolResultSchema, ElicitRequestSchema } from '@modelcontextprotocol/sdk/types.js';
import { flush, instrumentClient, instrumentFetch, instrumentTransport } from 'tailwatch-mcp';
import { afterAll, test } from 'vitest';
import { hasPython, PYTHON, PYTHON_ENV } from '../../test/support/python';
import { cleanUp, WRAPPER } from './support/harness';
import { configFile, startProxy } from './support/proxy';
import { startReceiver } from './support/receiver';

afterAll(async () => {
  await flush(30_000);
  await cleanUp();
});

const support = (file) => fileURLToPath(new URL(`support/${file}`, import.meta.url));
const THINK_MS = 600;
/** The tool `hang` never starts its task. */
const callFor = (args) => ({ name: args.ends === 'unstarted' ? 'hang' : 'render', arguments: args });

/** SDK 1's own task client. `run` resolves to what a host would tell its model. */
function legacyClient(info) {
  const client = new ClientV1(info, { capabilities: { elicitation: { form: {} } } });
  client.setRequestHandler(ElicitRequestSchema, () => sleep(THINK_MS, { action: 'accept', content: {} }));
  const { tasks } = client.experimental;
  const stream = (args) => tasks.callToolStream(callFor(args), undefined, { task: { ttl: 600_000 } });
  return {
    client,
    start: async (args) => (await stream(args).next()).value.task,
    cancel: (taskId) => tasks.cancelTask(taskId),
    result: (taskId) => tasks.getTaskResult(taskId, CallToolResultSchema),
    run: async (args) => {
      let task;
      for await (const message of stream(args)) {
        task = message.task ?? task;
        if (message.result) return { ...task, text: message.result.content[0].text };
        if (message.error) return { ...task, text: task?.statusMessage ?? message.error.message };
      }
    },
  };
}

function modernClient(info) {
  const tasks = new TasksClientExtension();
  const options = { capabilities: { elicitation: { form: {} } }, versionNegotiation: { mode: 'auto' } };
  const client = new ClientV2(info, { ...options, extensions: [tasks] });
  const call = (args) => tasks.callTool(callFor(args));
  const answer = async ({ taskId, status }) =>
    status === 'input_required' &&
    tasks.update(taskId, await sleep(THINK_MS, { go: { action: 'accept', content: {} } }));
  return {
    client,
    start: async (args) => (await call(args)).task,
    cancel: (taskId) => tasks.cancel(taskId),
    run: async (args) => {
      const started = await call(args);
      const end = started.task ? await tasks.waitFor(started.task.taskId, { onUpdate: answer }) : started;
      return { ...end, text: end.result?.content[0].text ?? end.error?.message };
    },
  };
}

let names = 0;

/** A task server and its SDK's client, with each observer that `by` names. */
async function open(onTestFinished, { sdk, transport = 'stdio', by, seam, pollMs }, guards = {}) {
  const receiver = await startReceiver();
  const options = { endpoint: receiver.endpoint, ...guards };
  const setup = { sdk, transport, pollMs, options: by.includes('server') ? options : undefined };
  let command =
    sdk === 'python'
      ? [PYTHON, support('task_server.py')]
      : [process.execPath, support('task-server.mjs'), JSON.stringify(setup)];
  let url;
  if (transport !== 'stdio') {
    const child = spawn(command[0], command.slice(1), { stdio: ['pipe', 'pipe', 'inherit'], env: {} });
    onTestFinished(() => void child.kill('SIGKILL'));
    [url] = await once(createInterface(child.stdout), 'line');
  }
  if (by === 'proxy' && sdk === 1)
    ({ url } = await startProxy(url, ['--config', configFile(options)], options));
  else if (/wrapper|proxy/.test(by)) {
    const target = url ? ['--url', url] : ['--', ...command];
    [command, url] = [[process.execPath, WRAPPER, 'wrap', '--config', configFile(options), ...target]];
  }
  const peer = (sdk === 2 ? modernClient : legacyClient)({ name: `agent-${++names}`, version: '1' });
  if (by.includes('client') && !seam) instrumentClient(peer.client, options);
  const [Http, Stdio] = sdk === 2 ? [HttpV2, StdioV2] : [HttpV1, StdioV1];
  const stdio = { command: command[0], args: command.slice(1), env: PYTHON_ENV, stderr: 'pipe' };
  const wire = url
    ? new Http(new URL(url), seam === 'fetch' ? { fetch: instrumentFetch(options) } : {})
    : new Stdio(stdio);
  const errors = [];
  wire.stderr?.on('data', (chunk) => String(chunk).includes('tailwatch') && errors.push(String(chunk)));
  peer.client.onerror = (error) => errors.push(error.message);
  await peer.client.connect(seam === 'transport' ? instrumentTransport(wire, options) : wire);
  onTestFinished(() => peer.client.close());

  const reports = () =>
    receiver
      .spans()
      .map(({ attributes }) => Object.entries(attributes))
      .map((all) =>
        Object.fromEntries(all.map(([key, value]) => [key.replace(/^tailwatch\.(job\.)?/, ''), value])),
      )
      .filter(({ id }) => id);
  /** The last word on each job that has ended, in the order of their starts. */
  const ends = () =>
    reports()
      .filter(({ event }) => event === 'start')
      .flatMap(
        (start) =>
          reports().findLast(
            ({ id, observer, event }) => id === start.id && observer === start.observer && event === 'ended',
          ) ?? [],
      );
  return { ...peer, receiver, errors, reports, ends, outcomes: () => ends().map(({ outcome }) => outcome) };
}

const PYTHON_SETUPS = hasPython ? [{ sdk: 'python', by: 'wrapper' }] : [];
const GUARDS = [1, 2].flatMap((sdk) => ['server', 'wrapper', 'client'].map((by) => ({ sdk, by })));
const OVER_HTTP = [
  { sdk: 1, transport: 'stateful', by: 'server' },
  { sdk: 1, transport: 'stateless', by: 'server' },
  { sdk: 2, transport: 'stateless', by: 'server' },
  { sdk: 2, transport: 'stateless', by: 'proxy' },
  { sdk: 2, transport: 'stateless', by: 'client' },
  { sdk: 1, transport: 'stateful', by: 'proxy' },
];

const SEAMS = [
  { sdk: 1, by: 'client', seam: 'transport' },
  { sdk: 1, transport: 'stateful', by: 'client', seam: 'fetch' },
  { sdk: 2, transport: 'stateless', by: 'client', seam: 'fetch' },
];

test.concurrent.for([...GUARDS, ...OVER_HTTP, ...SEAMS, ...PYTHON_SETUPS])(
  'a task is a job, however it ends: %j',
  async (setup, { expect, onTestFinished }) => {
    const { run, start, cancel, receiver, reports, ends, outcomes, errors } = await open(
      onTestFinished,
      setup,
    );
    const title = 'a private title';
    const tasks = [];
    for (const how of ['well', 'isError', 'failed']) tasks.push(await run({ ends: how, ms: 100, title }));
    tasks.push(await start({ ends: 'never', title }));
    await cancel(tasks[3].taskId);
    // A stateless server has no way to get an answer to a legacy task's question.
    const asks = setup.sdk === 2 || setup.transport !== 'stateless';
    if (asks) tasks.push(await run({ ends: 'asking', title }));

    await expect.poll(outcomes).toEqual(['ok', 'error', 'error', 'cancelled', ...(asks ? ['ok'] : [])]);
    const [well, isError, failed, , asking] = ends();
    expect(well).toMatchObject({ name: 'render', observer: setup.by, state: 'ready' });
    expect(well.duration_ms).toBeGreaterThanOrEqual(95);
    expect([isError.error, failed.error]).toEqual([
      undefined,
      expect.stringMatching(/No ink for \[argument\]$/),
    ]);
    expect(reports().map((report) => report['progress.message'])).toContain('Drawing [argument] as [task]');
    if (asks) expect(asking.waited_ms).toBeGreaterThanOrEqual(THINK_MS - 5);
    if (asks) expect(asking.waited_ms).toBeLessThanOrEqual(asking.duration_ms);
    await expect.poll(() => reports().some(({ id, fetched }) => id === well.id && fetched)).toBe(true);
    for (const secret of [title, ...tasks.map(({ taskId }) => taskId)])
      expect(receiver.raw).not.toContain(secret);
    expect(errors).toEqual([]);
  },
);

test.concurrent.for([...GUARDS, OVER_HTTP[1], ...OVER_HTTP.slice(4), ...SEAMS, ...PYTHON_SETUPS])(
  'deadlines and refusals reach a task client in words: %j',
  async (setup, { expect, onTestFinished }) => {
    const guards = { taskTimeoutMs: 200, tools: { hang: { timeoutMs: 100 } }, breaker: { failures: 2 } };
    const { run, result, receiver, outcomes, errors } = await open(onTestFinished, setup, guards);
    const timedOut = await Promise.all(['never', 'never', 'unstarted'].map((ends) => run({ ends })));
    expect(timedOut.map(({ text }) => /timed out after \d+ ms/.exec(text)?.[0] ?? text)).toEqual(
      [200, 200, 100].map((ms) => `timed out after ${ms} ms`),
    );
    const refused = await run({ ends: 'well' });
    expect(refused.text).toMatch(/is unavailable for \d+ s because its recent calls failed/);
    if (setup.sdk !== 2) {
      expect(refused).toMatchObject({ status: 'failed', taskId: expect.stringContaining('unavailable') });
      expect(await result(refused.taskId)).toMatchObject({
        isError: true,
        content: [{ text: refused.text }],
      });
    }
    const late = setup.by === 'client' ? 'client_timeout' : 'timeout';
    await expect.poll(() => receiver.outcomes('render')).toEqual(['ok', 'ok', 'rejected']);
    expect(receiver.outcomes('hang')).toEqual([late]);
    expect(outcomes()).toEqual(['timeout', 'timeout']);
    // Python's server answers a cancel, which SDK 1's client takes amiss.
    expect(errors.filter((error) => !error.includes('unknown message ID'))).toEqual([]);
  },
);

test.concurrent.for(GUARDS.filter(({ by }) => by !== 'client'))(
  'failed tasks open the breaker: %j',
  async (setup, { expect, onTestFinished }) => {
    const { run } = await open(onTestFinished, setup, { breaker: { failures: 2 } });
    const texts = [];
    for (const ends of ['isError', 'isError', 'failed', 'failed', 'well'])
      texts.push((await run({ ends })).text);
    expect(texts.map((text) => text.includes('unavailable'))).toEqual([false, false, false, false, true]);
  },
);

test.concurrent.for(OVER_HTTP.slice(1, 3))(
  'the shim sees the end of tasks that nobody polls: %j',
  async (setup, { expect, onTestFinished }) => {
    const { start, ends, outcomes, receiver } = await open(onTestFinished, { ...setup, pollMs: 60_000 });
    await start({ ends: 'isError', ms: 50 });
    await start({ ends: 'never', ttl: 1_000 });
    await expect.poll(outcomes).toEqual(['error', 'timeout']);
    expect(ends()[1].error).toBe('It expired before it finished');
    const [{ duration_ms, age_ms }] = ends();
    expect(duration_ms).toBeGreaterThanOrEqual(45);
    expect(duration_ms).toBeLessThan(age_ms);
    expect(receiver.named('tasks/get')).toEqual([]);
  },
);

test.concurrent('a guard, a wrapper and a shim give a task one id, and a blocking tasks/result is a wait', async ({
  expect,
  onTestFinished,
}) => {
  const { start, result, ends, receiver } = await open(onTestFinished, {
    sdk: 1,
    by: 'client wrapper server',
  });
  await result((await start({ ends: 'well', ms: 100 })).taskId);
  await expect
    .poll(() =>
      ends()
        .map(({ observer }) => observer)
        .toSorted((a, b) => a.localeCompare(b)),
    )
    .toEqual(['client', 'server', 'wrapper']);
  expect(new Set(ends().map(({ id }) => id)).size).toBe(1);
  await expect
    .poll(() => receiver.named('tasks/result')[0]?.attributes)
    .toMatchObject({
      'tailwatch.tool.wait': true,
      'tailwatch.job.event': 'wait',
    });
});

test.concurrent('SDK 1: a plain call of a task tool is only a call, and a failed start is blamed on whoever caused it', async ({
  expect,
  onTestFinished,
}) => {
  const { client, run, receiver, reports } = await open(onTestFinished, { sdk: 1, by: 'server' });
  await client.callTool({ name: 'render', arguments: { ends: 'well', ms: 50 } });
  await run({ ends: 7 });
  await run({ ends: 'throw' });
  await expect.poll(() => receiver.outcomes('render')).toEqual(['ok', 'caller_error', 'error']);
  expect(receiver.calls('render')[2].status.message).toBe('The queue is down');
  expect(reports()).toEqual([]);
});

test.concurrent("SDK 2: a task that the client offered to take, and `callTool` throws at, is the caller's error", async ({
  expect,
  onTestFinished,
}) => {
  const { client, receiver } = await open(onTestFinished, { sdk: 2, by: 'client' });
  await expect(client.callTool(callFor({ ends: 'well' }))).rejects.toThrow(/Unsupported result type/);
  await expect.poll(() => receiver.outcomes('render')).toEqual(['caller_error']);
});
