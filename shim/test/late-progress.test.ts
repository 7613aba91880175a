import { spawn } from 'node:child_process';
import { text } from 'node:stream/consumers';
import { InMemoryTransport } from '@modelcontextprotocol/sdk/inMemory.js';
import { Server } from '@modelcontextprotocol/sdk/server/index.js';
import { CallToolRequestSchema } from '@modelcontextprotocol/sdk/types.js';
import { afterEach, expect, test, vi } from 'vitest';
import { flush, instrument } from '../src/index';
import { cleanUp, later, WRAPPER } from './support/harness';
import { startReceiver } from './support/receiver';

afterEach(cleanUp);

const GUARDED = { timeoutMs: 60_000 };
const DONE = { content: [] };
const at = new Date(0).toISOString();
const TASK = { taskId: 't', status: 'working', ttl: null, createdAt: at, lastUpdatedAt: at };

/** A server whose handlers the test works by hand, on a clock that the test moves. */
async function serve(options) {
  const { endpoint } = await startReceiver();
  const capabilities = { tools: {}, tasks: { requests: { tools: { call: {} } } } };
  const server = instrument(new Server({ name: 'late', version: '1' }, { capabilities }), {
    endpoint,
    ...options,
  });
  const handlers = [];
  server.setRequestHandler(
    CallToolRequestSchema,
    (_, extra) => new Promise((answer) => handlers.push({ extra, answer })),
  );
  const [host, far] = InMemoryTransport.createLinkedPair();
  const wire = [];
  host.onmessage = ({ params }) => wire.push(params ? (params.progress ?? params.status) : 'result');
  await server.connect(far);
  later(() => flush(30_000));
  later(() => host.close());
  vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout', 'performance'] });
  later(() => vi.useRealTimers());
  const pass = (ms) => vi.advanceTimersByTimeAsync(ms);
  const progressOf = (progress, progressToken = 'k') => ({
    method: 'notifications/progress',
    params: { progressToken, progress },
  });
  return {
    wire,
    pass,
    server,
    /** As a handler does that keeps the server, which sends even after a cancel. */
    tell: (...args) => server.notification(progressOf(...args)),
    cancel: (requestId) =>
      host.send({ jsonrpc: '2.0', method: 'notifications/cancelled', params: { requestId } }),
    call: async (id, more) => {
      const params = { name: 't', _meta: { progressToken: 'k' }, ...more };
      await host.send({ jsonrpc: '2.0', id, method: 'tools/call', params });
      await pass(0);
      const { extra, answer } = handlers.at(-1);
      return {
        tell: (progress) => extra.sendNotification(progressOf(progress)),
        answer: (result) => pass(0, answer(result)),
      };
    },
  };
}

test.each([GUARDED, { breaker: true }, { tools: { other: { timeoutMs: 1 } } }])(
  'with %j a result waits for a gap after progress, and none follows it',
  async (options) => {
    const { call, wire, pass } = await serve(options);
    const { tell, answer } = await call(1);
    await tell(1);
    await answer(DONE);
    await pass(20);
    await tell(2);
    expect(wire).toEqual([1]);
    await pass(6);
    await tell(3);
    expect(wire).toEqual([1, 'result']);
  },
);

test('a server that only observes holds nothing back, and drops nothing', async () => {
  const { call, wire } = await serve({});
  const { tell, answer } = await call(1);
  await tell(1);
  await answer(DONE);
  await tell(2);
  expect(wire).toEqual([1, 'result', 2]);
});

test.each([
  [GUARDED, [1]],
  [{}, [1, 2, 3]],
])('after a cancel, with %j, the caller hears %j', async (options, heard) => {
  const { call, cancel, tell, wire } = await serve(options);
  const { answer } = await call(1);
  await tell(1);
  await cancel(1);
  await tell(2);
  await answer(DONE);
  await tell(3);
  expect(wire).toEqual(heard);
});

test("a token that is used again carries only the new call's progress, and an unknown one passes", async () => {
  const { call, tell, wire } = await serve(GUARDED);
  const first = await call(1);
  await first.answer(DONE);
  const second = await call(2);
  await first.tell(9);
  await second.tell(1);
  await tell(5, 'unknown');
  expect(wire).toEqual(['result', 1, 5]);
});

test("a task's token lives until the task ends", async () => {
  const { call, server, wire, pass } = await serve(GUARDED);
  const { tell, answer } = await call(1, { task: {} });
  await answer({ task: TASK });
  await pass(100);
  await tell(1);
  await server.notification({
    method: 'notifications/tasks/status',
    params: { ...TASK, status: 'completed' },
  });
  await tell(2);
  expect(wire).toEqual(['result', 1, 'completed']);
});

test.each([
  [
    ['--timeout-ms', '60000'],
    [1, 'result'],
  ],
  [[], [1, 'result', 2]],
])('the wrapper with %j passes on %j, though its server exits at once', async (flags, heard) => {
  const { endpoint } = await startReceiver();
  const server = `process.stdin.once('data', () => {
    const tell = (progress) => ({ method: 'notifications/progress', params: { progressToken: 'k', progress } });
    const lines = [tell(1), { id: 1, result: { content: [] } }, tell(2)].map((message) => JSON.stringify({ jsonrpc: '2.0', ...message }));
    process.stdout.write(lines.join('\\n') + '\\n', () => process.exit());
  })`;
  const wrapper = spawn(process.execPath, [
    WRAPPER,
    'wrap',
    '--endpoint',
    endpoint,
    ...flags,
    '--',
    process.execPath,
    '-e',
    server,
  ]);
  later(() => void wrapper.kill());
  const params = { name: 't', _meta: { progressToken: 'k' } };
  wrapper.stdin.write(`${JSON.stringify({ jsonrpc: '2.0', id: 1, method: 'tools/call', params })}\n`);
  const lines = (await text(wrapper.stdout)).trim().split('\n');
  expect(lines.map((line) => JSON.parse(line).params?.progress ?? 'result')).toEqual(heard);
});
