import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { Monitor } from './monitor';
import { ProxyConnection } from './proxy';

beforeEach(() => vi.useFakeTimers({ now: 0 }));
afterEach(() => vi.useRealTimers());

test("callers whose ids collide keep their own calls, and share the server's breaker", async () => {
  const spans = [];
  const queue = { onEnd: (span) => spans.push(span), droppedBy: () => 0, exports: true };
  const server = {
    side: 'proxy',
    options: { timeoutMs: 100, breaker: { failures: 1 } },
    monitor: new Monitor({ name: 's' }, queue, Date.now),
    info: () => ({ name: 's' }),
    isWaitTool: () => false,
  };
  const [slow, quick, leaving] = ['slow', 'quick', 'leaving'].map((name) => {
    const [replies, forwarded] = [[], []];
    const connection = new ProxyConnection(server, {
      transport: 'http',
      clientInfo: () => ({ name }),
      send: async ({ result }) => replies.push(result._meta?.['tailwatch/outcome'] ?? 'ok'),
      toServer: ({ method }) => forwarded.push(method),
    });
    const call = (id) => connection.fromCaller({ id, method: 'tools/call', params: { name: 't' } });
    call(1);
    return { connection, call, replies, forwarded };
  });

  leaving.connection.fromCaller({ method: 'notifications/cancelled', params: { requestId: 1 } });
  quick.connection.fromServer({ id: 1, result: { content: [] } });
  await vi.advanceTimersByTimeAsync(100);
  slow.connection.fromServer({ id: 1, result: { content: [] } });
  quick.call(2);
  await vi.advanceTimersByTimeAsync(0);

  expect([slow.replies, quick.replies, leaving.replies]).toEqual([['timeout'], ['ok', 'rejected'], []]);
  expect([slow.forwarded, quick.forwarded]).toEqual([
    ['tools/call', 'notifications/cancelled'],
    ['tools/call'],
  ]);
  expect(
    spans
      .filter(({ name }) => name === 'tools/call t')
      .map(({ attributes }) => `${attributes['tailwatch.client.name']} ${attributes['tailwatch.outcome']}`),
  ).toEqual(['leaving cancelled', 'quick ok', 'slow timeout', 'quick rejected']);
});
