import { once } from 'node:events';
import { createServer } from 'node:http';
import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { createSpanSource } from '../core/span-source';
import { SpanQueue } from './queue';
import { send } from './send';

let server;
beforeEach(async () => {
  await once((server = createServer().listen(0, '127.0.0.1')), 'listening');
  vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout'] });
  vi.spyOn(console, 'error').mockImplementation(() => {});
});
afterEach(() => {
  vi.useRealTimers();
  vi.restoreAllMocks();
  server.close().closeAllConnections();
});

const destination = () => ({ url: `http://127.0.0.1:${server.address().port}/v1/traces`, headers: {} });

test.each([30_000, Infinity])('flush(%d) waits 25 s for a request that was already under way', async (ms) => {
  const queue = new SpanQueue(destination(), { post: send });
  createSpanSource({ name: 's' }, queue).tracer.startSpan('call').end();
  vi.advanceTimersByTime(1_000);
  const [, response] = await once(server, 'request');
  const flushed = queue.flush(ms);
  vi.advanceTimersByTime(25_000);
  response.end('{}');
  expect(await flushed).toBe(true);
});

test.each([
  [0, 10_000],
  [30_000, 30_000],
])('with an allowance of %d ms, a request that hangs is given up after %d', async (allowedMs, limitMs) => {
  const answer = send(destination(), new Uint8Array(), () => allowedMs);
  await once(server, 'request');
  vi.advanceTimersByTime(limitMs);
  expect(await answer).toEqual({ failure: 'ABORT_ERR' });
});

test("an export states the time by this process's clock", async () => {
  vi.spyOn(Date, 'now').mockReturnValue(1_234);
  void send(destination(), new Uint8Array());
  const [request] = await once(server, 'request');
  expect(request.headers['tailwatch-sent-at']).toBe('1234');
});
