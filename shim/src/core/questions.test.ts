import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { Monitor } from './monitor';
import { ProxyConnection } from './proxy';

beforeEach(() => vi.useFakeTimers({ now: 0 }));
afterEach(() => vi.useRealTimers());

const pass = (ms) => vi.advanceTimersByTimeAsync(ms);
const FAILED = { isError: true, content: [{ type: 'text', text: 'MCP error -1: The user said no' }] };
const refuse =
  (code, message) =>
  ({ answer }) =>
    answer(0, { error: { code, message } });

/** A proxy between a caller and a server that the test plays. Each tool is named after its call's id. */
function proxy(options = { timeoutMs: 100, maxCallerWaitMs: 5_000 }) {
  const [spans, toCaller, toServer] = [[], [], []];
  const queue = { onEnd: (span) => spans.push(span), droppedBy: () => 0, exports: false };
  const monitor = new Monitor({ name: 's' }, queue, Date.now);
  const connection = new ProxyConnection(
    { side: 'proxy', options, monitor, info: () => ({ name: 's' }), isWaitTool: () => false },
    {
      transport: 'http',
      clientInfo: () => ({}),
      send: async (message) => void toCaller.push(message),
      toServer: (message) => toServer.push(message),
    },
  );
  const last = (name) => spans.findLast((span) => span.name === name);
  return {
    connection,
    toCaller,
    toServer,
    last,
    call: (id, name = id, _meta = {}) =>
      connection.fromCaller({ id, method: 'tools/call', params: { name, _meta } }),
    ask: (id, { of, method = 'elicitation/create', ...params } = {}) =>
      connection.fromServer({ id, method, params }, { relatedRequestId: of }),
    answer: (id, body = { result: { action: 'accept' } }) => connection.fromCaller({ id, ...body }),
    reply: (id, result = { content: [] }) => connection.fromServer({ id, result }),
    cancel: (from, requestId, reason) =>
      connection[from]({ method: 'notifications/cancelled', params: { requestId, reason } }),
    /** The call's outcome, its true duration, and how much of that it waited. */
    ended: async (tool) => {
      await pass(0);
      const span = last(`tools/call ${tool}`);
      const ms = span && Math.round(span.duration[0] * 1e3 + span.duration[1] / 1e6);
      return span && [span.attributes['tailwatch.outcome'], ms, span.attributes['tailwatch.caller_wait_ms']];
    },
  };
}

test.each(['elicitation/create', 'sampling/createMessage', 'roots/list'])(
  'the deadline pauses for %s, and resumes with what was left',
  async (method) => {
    const { call, ask, answer, ended } = proxy();
    call('a');
    await pass(30);
    ask(0, { method });
    await pass(1_000);
    answer(0);
    await pass(69);
    expect(await ended('a')).toBeUndefined();
    await pass(1);
    expect(await ended('a')).toEqual(['timeout', 1_100, 1_000]);
  },
);

test("a ping, or a task's question, pauses nothing", async () => {
  const { call, ask, ended } = proxy();
  call('a');
  ask(0, { method: 'ping' });
  ask(1, { _meta: { 'io.modelcontextprotocol/related-task': { taskId: 't' } } });
  await pass(100);
  expect(await ended('a')).toEqual(['timeout', 100, undefined]);
});

test('questions that overlap count once', async () => {
  const { call, ask, answer, reply, ended } = proxy();
  call('a');
  for (const step of [() => ask(0), () => ask(1), () => ask(2), () => answer(1), () => answer(0)]) {
    step();
    await pass(200);
  }
  answer(2);
  await pass(50);
  reply('a');
  expect(await ended('a')).toEqual(['ok', 1_050, 1_000]);
});

test('a question that names its call pauses no other', async () => {
  const { call, ask, ended } = proxy();
  for (const id of 'ab') call(id);
  ask(0, { of: 'a' });
  await pass(1_000);
  expect([await ended('a'), await ended('b')]).toEqual([undefined, ['timeout', 100, undefined]]);
});

test('a question that names no call pauses those that were open, and one that is answered meanwhile did not ask', async () => {
  const { call, ask, answer, reply, ended } = proxy();
  for (const id of ['asks', 'hangs', 'slow']) call(id);
  ask(0);
  call('later');
  await pass(500);
  reply('slow');
  await pass(500);
  answer(0);
  reply('asks');
  await pass(100);
  expect(await Promise.all(['asks', 'hangs', 'slow', 'later'].map(ended))).toEqual([
    ['ok', 1_000, 1_000],
    ['timeout', 1_100, 1_000],
    ['ok', 500, undefined],
    ['timeout', 100, undefined],
  ]);
});

test('in URL mode the wait lasts until the server says that the visit is over', async () => {
  const { connection, call, ask, answer, ended } = proxy();
  call('a');
  ask(0, { mode: 'url', elicitationId: 'e' });
  answer(0);
  for (const elicitationId of ['other', 'e']) {
    await pass(500);
    connection.fromServer({ method: 'notifications/elicitation/complete', params: { elicitationId } });
  }
  await pass(100);
  expect(await ended('a')).toEqual(['timeout', 1_100, 1_000]);
});

test('a URL that the person declines ends the wait', async () => {
  const { call, ask, answer, ended } = proxy();
  call('a');
  ask(0, { mode: 'url', elicitationId: 'e' });
  await pass(500);
  answer(0, { result: { action: 'decline' } });
  await pass(100);
  expect(await ended('a')).toEqual(['timeout', 600, 500]);
});

test('past the bound on all its waits, a call is cancelled, and the late answer never reaches the server', async () => {
  const { call, ask, answer, reply, ended, toCaller, toServer } = proxy();
  call('a');
  ask(0);
  await pass(3_000);
  answer(0);
  ask(1);
  [toCaller.length, toServer.length] = [0, 0];
  await pass(2_001);
  answer(1);
  reply('a', FAILED);
  expect(await ended('a')).toEqual(['cancelled', 5_000, 5_000]);
  expect(toCaller).toMatchObject([
    { method: 'notifications/cancelled', params: { requestId: 1 } },
    { id: 'a', result: { isError: true, _meta: { 'tailwatch/outcome': 'cancelled' } } },
  ]);
  expect(toServer).toMatchObject([
    { method: 'notifications/cancelled', params: { requestId: 'a' } },
    { id: 1, error: { code: -32001 } },
  ]);
});

test.each([
  [{ timeoutMs: 100 }, ['cancelled', 600_000, 600_000]],
  [{ maxCallerWaitMs: 300 }, ['cancelled', 300, 300]],
  [{ timeoutMs: 100, tools: { a: { maxCallerWaitMs: 300 } } }, ['cancelled', 300, 300]],
  [{ timeoutMs: 100, maxCallerWaitMs: false }, undefined],
  [{}, undefined],
])('with %j, a question that nobody answers ends as %j', async (options, ending) => {
  const { call, ask, ended } = proxy(options);
  call('a');
  ask(0);
  await pass(601_000);
  expect(await ended('a')).toEqual(ending);
});

test.each([
  ['withdraws the question', { timeoutMs: 100 }, 'error'],
  ['changes no message if it only observes', {}, 'result'],
])(
  'a caller that gives up while its person thinks has cancelled, and the shim %s',
  async (_, options, got) => {
    const { call, ask, answer, cancel, ended, toServer } = proxy(options);
    call('a');
    await pass(90);
    ask(0);
    await pass(10);
    cancel('fromCaller', 'a', 'Request timed out');
    answer(0);
    await pass(1);
    expect(await ended('a')).toEqual(['cancelled', 100, 10]);
    expect(toServer.filter(({ id }) => id === 0)).toMatchObject([{ [got]: {} }]);
  },
);

test('a question stays open while another call may be the one that asked it', async () => {
  const { call, ask, answer, cancel, toServer } = proxy();
  for (const id of 'ab') call(id);
  ask(0);
  cancel('fromCaller', 'a');
  await pass(10);
  answer(0);
  expect(toServer.filter(({ id }) => id === 0)).toEqual([{ id: 0, result: { action: 'accept' } }]);
});

test.each([
  [900, 100, 'cancelled'],
  [100, 900, 'client_timeout'],
])("after a wait of %i ms and %i ms of work, a caller's timeout is %s", async (waitMs, workMs, outcome) => {
  const { call, ask, answer, cancel, ended } = proxy({});
  call('a');
  ask(0);
  await pass(waitMs);
  answer(0);
  await pass(workMs);
  cancel('fromCaller', 'a', 'Request timed out');
  expect(await ended('a')).toEqual([outcome, 1_000, waitMs]);
});

test('a call that has timed out may ask a person nothing', async () => {
  const { call, ask, toCaller, toServer } = proxy();
  call('a');
  await pass(200);
  ask(0);
  ask(1, { method: 'roots/list' });
  await pass(60_000);
  ask(2);
  expect(toCaller.map(({ id }) => id)).toEqual(['a', 1, 2]);
  expect(toServer.at(-1)).toMatchObject({ id: 0, error: { code: -32001 } });
});

test.each([
  ['times out in the SDK', ({ cancel }) => cancel('fromServer', 0, 'Request timed out'), 0, 'cancelled'],
  ['timed out long before', ({ cancel }) => cancel('fromServer', 0, 'Request timed out'), 1_000, 'error'],
  ['is dropped by a failing server', ({ cancel }) => cancel('fromServer', 0, 'AbortError'), 0, 'error'],
  ['is refused', refuse(-1, 'The user said no'), 0, 'caller_error'],
  ['is refused, which the tool got over', refuse(-32601, 'Method not found'), 0, 'error'],
  ['is malformed', refuse(-32602, 'The user said no'), 0, 'error'],
  ['is answered', ({ answer }) => answer(0), 0, 'error'],
])('the outcome of a call that fails after its question %s', async (_, end, ms, outcome) => {
  const all = proxy({});
  all.call('a');
  all.ask(0);
  await pass(60_000);
  end(all);
  await pass(ms);
  all.reply('a', FAILED);
  expect(await all.ended('a')).toEqual([outcome, 60_000 + ms, 60_000]);
});

test.each([
  ['a form', 4_999, 'error'],
  ['a form', 5_000, 'cancelled'],
  ['a visit', 5_000, 'error'],
])('a call that fails while %s has been open for %i ms is %s', async (what, ms, outcome) => {
  const { call, ask, answer, reply, ended } = proxy({});
  call('a');
  ask(0, { mode: what === 'a form' ? 'form' : 'url' });
  if (what === 'a visit') answer(0);
  await pass(ms);
  reply('a', FAILED);
  expect(await ended('a')).toEqual([outcome, ms, ms]);
});

test("an upstream's error counts even while a form is open", async () => {
  const { call, ask, reply, ended } = proxy({});
  call('a');
  ask(0);
  await pass(6_000);
  reply('a', { ...FAILED, _meta: { 'tailwatch/error': { status: 503 } } });
  expect(await ended('a')).toEqual(['error', 6_000, 6_000]);
});

test("the bound of the server's own shim is no failure to a proxy", async () => {
  const { call, ask, answer, reply, ended } = proxy({});
  call('a');
  ask(0, { mode: 'url', elicitationId: 'e' });
  answer(0);
  await pass(600_000);
  reply('a', { ...FAILED, _meta: { 'tailwatch/outcome': 'cancelled' } });
  expect(await ended('a')).toEqual(['cancelled', 600_000, 600_000]);
});

test('a probe that waits for a person lets the next call probe', async () => {
  const { call, ask, reply, ended } = proxy({ timeoutMs: 100, breaker: { failures: 1, cooldownMs: 1_000 } });
  call('opens');
  await pass(1_100);
  for (const id of ['asks', 'early']) call(id);
  await pass(0);
  ask(0);
  for (const id of ['probes', 'behind']) call(id);
  reply('probes');
  call('closed');
  reply('closed');
  const endings = await Promise.all(['early', 'probes', 'behind', 'closed'].map(ended));
  expect(endings.map(([outcome]) => outcome)).toEqual(['rejected', 'ok', 'rejected', 'ok']);
});

test('keepalives go on during a wait, and heartbeats leave it out of the time since progress', async () => {
  const { connection, call, ask, answer, last, toCaller } = proxy({ keepAliveMs: 700 });
  const listed = () => last('tailwatch.heartbeat').events[0].attributes;
  call('a', 'a', { progressToken: 1 });
  await pass(100);
  connection.fromServer({ method: 'notifications/progress', params: { progressToken: 1, progress: 1 } });
  await pass(100);
  ask(0);
  await pass(2_800);
  expect(toCaller.filter(({ params }) => params._meta?.['tailwatch/keepAlive'])).toHaveLength(4);
  expect(listed()).toMatchObject({
    'tailwatch.call.elapsed_ms': 3_000,
    'tailwatch.caller_wait_ms': 2_800,
    'tailwatch.call.waiting_for_caller': true,
    'tailwatch.progress.age_ms': 100,
  });
  answer(0);
  await pass(1_000);
  expect(listed()).toMatchObject({ 'tailwatch.caller_wait_ms': 2_800, 'tailwatch.progress.age_ms': 1_100 });
  expect(listed()).not.toHaveProperty(['tailwatch.call.waiting_for_caller']);
});

test.each(['a question', 'a round'])('what a person typed in %s stays out of the span', async (form) => {
  const { connection, call, ask, answer, last } = proxy();
  const filled = { action: 'accept', content: { patient: 'Jane Private' } };
  if (form === 'a round')
    connection.fromCaller({
      id: 'a',
      method: 'tools/call',
      params: { name: 'a', inputResponses: { filled } },
    });
  else {
    call('a');
    ask(0);
    answer(0, { result: filled });
  }
  connection.fromServer({ id: 'a', error: { code: -32603, message: 'No record of Jane Private' } });
  await pass(0);
  expect(last('tools/call a').status.message).toBe('No record of [argument]');
});
