import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { createSpanSource } from '../core/span-source';
import { MAX_QUEUED_SPANS, SpanQueue } from './queue';

let stderr;
beforeEach(() => {
  vi.useFakeTimers();
  stderr = vi.spyOn(console, 'error').mockImplementation(() => {});
});
afterEach(() => {
  vi.useRealTimers();
  vi.restoreAllMocks();
});

let ports = 0;
function exporting(answer) {
  const state = { answer, attempts: 0, delivered: [] };
  const post = async (_, body) => {
    state.attempts++;
    const spans = JSON.parse(Buffer.from(body).toString()).resourceSpans.flatMap(
      ({ scopeSpans }) => scopeSpans[0].spans,
    );
    if (state.answer.status === 200) state.delivered.push(...spans.map((span) => span.name));
    return state.answer;
  };
  const postBlocking = (_, bodies) => bodies.map((body) => post(_, body)).length;
  const queue = new SpanQueue(
    { url: `http://127.0.0.1:${++ports}/v1/traces`, headers: {} },
    { post, postBlocking },
  );
  const { tracer } = createSpanSource({ name: 's' }, queue);
  const emit = (name, role) =>
    tracer.startSpan(name, { attributes: { 'tailwatch.server.name': 's', 'tailwatch.role': role } }).end();
  return Object.assign(state, { queue, emit });
}

test('in an outage it keeps the newest spans and the newest heartbeat, counts the rest, and says so once', async () => {
  const outage = exporting({ failure: 'ECONNREFUSED' });
  for (let at = 0; at < MAX_QUEUED_SPANS + 2_000; at++) {
    outage.emit(String(at));
    if (at % 100 > 0) continue;
    outage.emit(`beat ${at}`, 'heartbeat');
    await vi.advanceTimersByTimeAsync(500);
  }
  expect(outage.attempts).toBeLessThan(25);
  outage.answer = { status: 200, body: '{}' };
  await vi.advanceTimersByTimeAsync(6_000);
  expect(outage.queue.droppedBy('s')).toBe(2_000);
  expect(outage.delivered.filter((name) => name.startsWith('beat'))).toEqual(['beat 11900']);
  expect(outage.delivered.map(Number).filter(Number.isFinite)).toEqual(
    Array.from({ length: MAX_QUEUED_SPANS }, (_, at) => at + 2_000),
  );
  expect(stderr).toHaveBeenCalledTimes(1);
});

test.each([
  ['a flush', (queue) => queue.flush(1_000)],
  ['the last flush', (queue) => queue.flushBlocking(1_000)],
])(
  'after an outage, %s sends the whole backlog, with the heartbeat in its first request',
  async (_, flush) => {
    const outage = exporting({ failure: 'ECONNREFUSED' });
    const names = Array.from({ length: 1_700 }, (_name, at) => String(at));
    for (const name of names) outage.emit(name);
    outage.emit('beat', 'heartbeat');
    await vi.advanceTimersByTimeAsync(3_000);
    outage.answer = { status: 200, body: '{}' };
    await flush(outage.queue);
    expect(outage.delivered.slice(0, 501)).toContain('beat');
    expect(outage.delivered.filter((name) => name !== 'beat').toSorted((a, b) => a - b)).toEqual(names);
    await vi.advanceTimersByTimeAsync(60_000);
    expect(outage.delivered).toHaveLength(1_701);
  },
);

test('it waits as long as Retry-After asks', async () => {
  const busy = exporting({ status: 429, body: '', retryAfter: '30' });
  busy.emit('a');
  await vi.advanceTimersByTimeAsync(30_000);
  expect(busy.attempts).toBe(1);
  await vi.advanceTimersByTimeAsync(200);
  expect(busy.attempts).toBe(2);
});

test('a refusal that OTLP says not to retry is dropped, counted and explained', async () => {
  const refused = exporting({ status: 400, body: '{"message":"bad spans"}' });
  refused.emit('a');
  expect(await refused.queue.flush(1_000)).toBe(false);
  await vi.advanceTimersByTimeAsync(60_000);
  expect([refused.attempts, refused.queue.droppedBy('s')]).toEqual([1, 1]);
  expect(stderr.mock.calls[0][1]).toContain('answered HTTP 400, so spans are dropped. bad spans');
});

test('a flush gives up at its cap', async () => {
  const hung = exporting(new Promise(() => {}));
  hung.emit('a');
  const flushed = hung.queue.flush(500);
  await vi.advanceTimersByTimeAsync(500);
  expect([await flushed, hung.queue.failing]).toEqual([false, true]);
});

test('a span after a quiet spell leaves within 10 ms, and a stream of them in ten requests a second', async () => {
  const healthy = exporting({ status: 200, body: '{}' });
  healthy.emit('first');
  await vi.advanceTimersByTimeAsync(10);
  expect(healthy.delivered).toEqual(['first']);
  for (let at = 0; at < 200; at++) {
    healthy.emit(String(at));
    await vi.advanceTimersByTimeAsync(5);
  }
  await vi.advanceTimersByTimeAsync(1_000);
  expect([healthy.attempts, healthy.delivered.length, vi.getTimerCount()]).toEqual([11, 201, 0]);
});
