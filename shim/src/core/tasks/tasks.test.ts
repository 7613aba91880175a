import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { Monitor } from '../monitor';
import { ProxyConnection } from '../proxy';
import { RELATED_TASK, writeCreatedTask, writeTask } from '../task-protocol';
import { WaitTools } from '../wait-tools';
import { answerForStandIn } from './stand-in';
import { trackerFor } from './tracker';

const START = 1e12;
const ID = 'a-secret-task';

beforeEach(() => vi.useFakeTimers({ now: START }));
afterEach(() => vi.useRealTimers());

/** A proxy whose server the test plays. `task` is how that server's one task stands. */
function proxy(options = {}, skewMs = 0, transport = 'stdio') {
  const spans = [];
  const queue = { onEnd: (span) => spans.push(span), droppedBy: () => 0, exports: true };
  const monitor = new Monitor({ name: 's' }, queue, Date.now);
  const waitTools = new WaitTools();
  const server = { side: 'proxy', options, monitor, waitTools, info: () => ({}), isWaitTool: () => false };
  const task = { taskId: ID, status: 'working', createdAt: START + skewMs, updatedAt: START + skewMs };
  const [asked, replies] = [[], []];
  const connection = new ProxyConnection(server, {
    transport,
    clientInfo: () => ({}),
    send: async (message) => replies.push(message),
    toServer({ id, method }) {
      if (!String(id).startsWith('tailwatch')) return;
      asked.push(method);
      connection.fromServer({ id, ...(task.failure ?? { result: writeTask('legacy', task) }) });
    },
  });
  const pass = (ms) => vi.advanceTimersByTimeAsync(ms);
  const ask = async (method, params, answer, id = 1) => {
    connection.fromCaller({ id, method, params });
    connection.fromServer({ id, ...answer });
    await pass(0);
  };
  const reports = () =>
    spans
      .map(({ attributes }) =>
        Object.entries(attributes).map(([key, value]) => [key.split('.').at(-1), value]),
      )
      .map(Object.fromEntries)
      .filter(({ observer }) => observer);
  return {
    connection,
    server,
    monitor,
    spans,
    asked,
    replies,
    pass,
    ask,
    reports,
    end: () => reports().findLast(({ event }) => event === 'ended'),
    set: (status, more) => Object.assign(task, { status, updatedAt: Date.now() + skewMs }, more),
    start: (params) =>
      ask(
        'tools/call',
        { name: 'render', task: {}, ...params },
        { result: writeCreatedTask('legacy', task) },
      ),
    poll: () => ask('tasks/get', { taskId: task.taskId }, { result: writeTask('legacy', task) }),
    notify: () =>
      connection.fromServer({ method: 'notifications/tasks/status', params: writeTask('legacy', task) }),
    listed: () => spans.findLast(({ name }) => name === 'tailwatch.heartbeat').events.length,
  };
}

test.each([0, 3_600_000, -3_600_000])(
  "a task is timed by its server's clock, which is off by %d",
  async (skew) => {
    const { start, set, pass, poll, end } = proxy({}, skew);
    await start();
    await pass(1_234);
    set('completed');
    await pass(200_000);
    await poll();
    expect(end()).toMatchObject({ outcome: 'ok', duration_ms: 1_234 });
    expect(end().end_unseen).toBeUndefined();
  },
);

test('a time that is always now, or that never changes, is not taken for the end', async () => {
  const [restless, constant] = [proxy(), proxy()];
  await Promise.all([restless.start(), constant.start()]);
  await constant.pass(5_000);
  await constant.poll();
  await constant.pass(5_000);
  constant.set('completed', { updatedAt: START });
  await constant.poll();
  await restless.pass(90_000);
  restless.set('completed');
  await restless.poll();
  expect([constant.end().duration_ms, restless.end().end_unseen]).toEqual([10_000, true]);
});

test('an end that is told before the reply is kept', async () => {
  const { start, set, notify, end } = proxy();
  set('failed');
  notify();
  set('working');
  await start();
  expect(end()).toMatchObject({ outcome: 'error', duration_ms: 0 });
});

test("the deadline pauses for the caller's input, though the status stays as it was after the answer", async () => {
  const { connection, start, set, pass, poll, end, asked } = proxy({ taskTimeoutMs: 10_000 });
  await start();
  await pass(4_000);
  set('input_required');
  await pass(20_000);
  connection.fromServer({
    id: 0,
    method: 'elicitation/create',
    params: { _meta: { [RELATED_TASK]: { taskId: ID } } },
  });
  await pass(40_000);
  connection.fromCaller({ id: 0, result: {} });
  await poll();
  await pass(5_999);
  expect(end()).toBeUndefined();
  await pass(1);
  expect(end()).toMatchObject({ outcome: 'timeout', duration_ms: 70_000, waited_ms: 60_000 });
  expect(asked).toEqual(['tasks/get', 'tasks/get', 'tasks/cancel']);
});

test('over HTTP, only the session that started a task is told of its timeout in place of a refusal', async () => {
  const { server, start, pass, ask, replies } = proxy({ taskTimeoutMs: 1_000 }, 0, 'http');
  await start();
  await pass(1_000);
  const error = { code: -32_602, message: 'Task not completed yet (current state: cancelled)' };
  await ask('tasks/result', { taskId: ID }, { error });
  expect(replies.at(-1).result.content[0].text).toContain('timed out after 1 s');

  const stranger = new ProxyConnection(server, {
    transport: 'http',
    clientInfo: () => ({}),
    send: async (message) => replies.push(message),
    toServer() {},
  });
  stranger.fromCaller({ id: 1, method: 'tasks/result', params: { taskId: ID } });
  stranger.fromServer({ id: 1, error });
  expect(replies.at(-1)).toEqual({ id: 1, error });
});

test('a task that ended unseen before its deadline did not time out', async () => {
  const { start, set, pass, end, asked, replies } = proxy({ taskTimeoutMs: 10_000 });
  await start();
  await pass(3_000);
  set('completed');
  await pass(7_000);
  expect([end().outcome, end().duration_ms, asked, replies.length]).toEqual(['ok', 3_000, ['tasks/get'], 1]);
});

test('a task whose server cannot be asked at the deadline is not called timed out', async () => {
  const { start, set, pass, end, asked } = proxy({ taskTimeoutMs: 1_000 });
  await start();
  set('working', { failure: { error: { code: -32000, message: 'fetch failed' } } });
  await pass(12_000);
  expect([end(), asked]).toEqual([undefined, Array(3).fill('tasks/get')]);
  set('working', { failure: undefined });
  await pass(5_000);
  expect(end().outcome).toBe('timeout');
});

test("a failed task's last progress is not given as its error", async () => {
  const { start, set, notify, end } = proxy();
  set('working', { statusMessage: 'page 4' });
  await start();
  set('failed');
  notify();
  expect([end().outcome, end().error, end().message]).toEqual(['error', undefined, 'page 4']);
});

test.each([
  ['just before it expired', 9_500, 10_500, 'timeout'],
  ['long before it expired', 0, 10_500, undefined],
  ['and has not expired', 0, 5_000, 'lost'],
])('a task that its server has forgotten was unfinished %s', async (_, seenAt, goneAt, outcome) => {
  const { start, set, pass, poll, ask, end } = proxy();
  set('working', { ttlMs: 10_000, pollIntervalMs: 1_000 });
  await start();
  await pass(seenAt);
  await poll();
  await pass(goneAt - seenAt);
  await ask('tasks/get', { taskId: ID }, { error: { code: -32602, message: 'Task not found' } });
  expect(end()?.outcome).toBe(outcome);
});

test('a task that nobody asks about is let go, but not one that a caller is blocked on', async () => {
  const [left, awaited] = [proxy(), proxy()];
  await Promise.all([left.start(), awaited.start()]);
  awaited.connection.fromCaller({ id: 2, method: 'tasks/result', params: { taskId: ID } });
  await left.pass(450_000);
  expect([left.listed(), left.asked, left.reports().length]).toEqual([0, [], 1]);
  expect([awaited.listed(), awaited.reports().at(-1).event]).toEqual([1, 'checked']);
});

test("another instance reports a task's state, but no text, since it does not know the arguments", async () => {
  const { set, pass, poll, end, spans } = proxy();
  await pass(2_000);
  set('failed', { statusMessage: 'No ink for MARKER' });
  await pass(1_000);
  await poll();
  expect(end()).toMatchObject({ outcome: 'error', duration_ms: 2_000 });
  expect(JSON.stringify(spans.map(({ attributes }) => attributes))).not.toMatch(/MARKER|job\.name/);
});

test("neither the task's id nor its arguments are in a span, wherever a message quotes them", async () => {
  const { connection, start, ask, pass, spans, reports } = proxy();
  await start({ arguments: { title: 'MARKER' }, _meta: { progressToken: 'p' } });
  const params = { progressToken: 'p', progress: 1, total: 4, message: `At ${ID}` };
  connection.fromServer({ method: 'notifications/progress', params });
  await ask(
    'tasks/result',
    { taskId: ID },
    { error: { code: -32603, message: `${ID} failed on MARKER` } },
    `for-${ID}`,
  );
  await pass(1_000);
  expect(reports().at(-1)).toMatchObject({ event: 'progress', value: 1, total: 4, message: 'At [task]' });
  expect(
    JSON.stringify(spans.map(({ attributes, status, events }) => [attributes, status, events])),
  ).not.toMatch(new RegExp(`${ID}|MARKER`));
});

test('a probe that starts a task closes the circuit when the task ends well', async () => {
  const { start, set, poll, pass, replies } = proxy({ breaker: { failures: 1, cooldownMs: 1_000 } });
  const isAdmitted = async (taskId) => {
    set('working', { taskId });
    const before = replies.length;
    await start();
    return !replies.slice(before).some(({ result }) => result.isError);
  };
  await start();
  set('failed');
  await poll();
  await pass(1_000);
  expect(await isAdmitted('the-probe')).toBe(true);
  set('completed');
  await poll();
  expect([await isAdmitted('one-more'), await isAdmitted('and-another')]).toEqual([true, true]);
});

test('only so many tasks are followed and remembered', () => {
  const tracker = trackerFor(proxy().monitor);
  for (let nth = 0; nth <= 4_000; nth++)
    tracker.start({ taskId: `${nth}-task`, status: 'working' }, {}, 'proxy', { startedAt: START });
  const known = (nth) => [tracker.followerOf(`${nth}-task`), tracker.find(`${nth}-task`)].map(Boolean);
  expect([0, 1, 2_001].map(known)).toEqual([
    [false, false],
    [false, true],
    [true, true],
  ]);
});

test("any instance answers for a refusal's task, but only on the side that made it", () => {
  const request = {
    method: 'tasks/result',
    params: { taskId: 'tailwatch-server-unavailable-0123456789abcdef' },
  };
  expect(answerForStandIn(request, 'server').result).toMatchObject({
    isError: true,
    _meta: { 'tailwatch/outcome': 'rejected' },
  });
  expect(answerForStandIn(request, 'proxy')).toBeUndefined();
});

test('a question that follows the news that a task needs input is its own, as FastMCP sends them', async () => {
  const { connection, start, set, notify, pass, poll, ask, end, replies } = proxy({
    timeoutMs: 100,
    taskTimeoutMs: 1_000,
  });
  await start();
  connection.fromCaller({ id: 'cut off', method: 'tools/call', params: { name: 'hang' } });
  await pass(200);
  set('input_required');
  notify();
  connection.fromServer({ id: 0, method: 'elicitation/create', params: {} });
  expect(replies.at(-1).method).toBe('elicitation/create');
  set('working');
  await poll();
  await pass(60_000);
  connection.fromCaller({ id: 0, result: { action: 'accept' } });
  await pass(800);
  expect(end()).toMatchObject({ outcome: 'timeout', duration_ms: 61_000, waited_ms: 60_000 });
  await ask('tasks/result', { taskId: ID }, { error: { code: -32602, message: 'Task not completed yet' } });
  expect(replies.at(-1).result._meta['tailwatch/outcome']).toBe('timeout');
});

test('a task does not wait for a caller that has left', async () => {
  const { connection, start, pass, end } = proxy({ taskTimeoutMs: 1_000 });
  await start();
  connection.fromServer({
    id: 0,
    method: 'roots/list',
    params: { _meta: { [RELATED_TASK]: { taskId: ID } } },
  });
  await pass(5_000);
  connection.callerLeft();
  await pass(1_000);
  expect(end()).toMatchObject({ outcome: 'timeout', waited_ms: 5_000 });
});

test.each([
  [{}, 'Task failed', 'caller_error'],
  [{ pages: 1, invented: 1 }, 'Task failed', 'caller_error'],
  [{ pages: '1' }, 'Task failed', 'error'],
  [{}, 'HTTP 503', 'error'],
])('a task with the arguments %j that fails with "%s" is %s', async (args, statusMessage, outcome) => {
  const { start, set, ask, poll, end } = proxy();
  const inputSchema = {
    properties: { pages: { type: 'number' } },
    required: ['pages'],
    additionalProperties: false,
  };
  await ask('tools/list', {}, { result: { tools: [{ name: 'render', inputSchema }] } });
  await start({ arguments: args });
  set('failed', { statusMessage });
  await poll();
  expect(end().outcome).toBe(outcome);
});

test.each([
  ['is still open', undefined, 0, 'cancelled'],
  ['has just timed out', 'Request timed out', 0, 'cancelled'],
  ['timed out long ago', 'Request timed out', 1_000, 'error'],
  ['was dropped by a failing server', 'AbortError', 0, 'error'],
])('the outcome of a task that fails when its question %s', async (_, reason, laterMs, outcome) => {
  const { connection, start, set, pass, notify, end } = proxy();
  await start();
  connection.fromServer({
    id: 0,
    method: 'elicitation/create',
    params: { _meta: { [RELATED_TASK]: { taskId: ID } } },
  });
  await pass(60_000);
  if (reason) connection.fromServer({ method: 'notifications/cancelled', params: { requestId: 0, reason } });
  await pass(laterMs);
  set('failed');
  notify();
  expect(end()).toMatchObject({ outcome, waited_ms: 60_000 });
});

test('a task that expires while it needs input did not time out', async () => {
  const { start, set, pass, poll, ask, end } = proxy();
  set('input_required', { ttlMs: 10_000 });
  await start();
  await pass(9_500);
  await poll();
  await pass(1_000);
  await ask('tasks/get', { taskId: ID }, { error: { code: -32602, message: 'Task not found' } });
  expect(end().outcome).toBe('cancelled');
});
