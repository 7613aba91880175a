import { setTimeout as sleep } from 'node:timers/promises';
import { afterEach, describe, expect, test } from 'vitest';
import { cleanUp, connect, SETUPS, start } from './support/harness';
import { startReceiver } from './support/receiver';

afterEach(cleanUp);

describe.each(SETUPS)('SDK $sdk over $transport', (setup) => {
  test('a deadline aborts the handler and answers, and work that runs on is recorded', async () => {
    const receiver = await startReceiver();
    const tools = { seen: { timeoutMs: false }, open: { timeoutMs: false }, stubborn: { timeoutMs: 150 } };
    const { call, seen, client } = await start({
      ...setup,
      options: { endpoint: receiver.endpoint, timeoutMs: 100, tools },
    });

    const result = await call('stubborn', { gate: 'g' });
    expect(result).toMatchObject({
      isError: true,
      _meta: { 'tailwatch/outcome': 'timeout', 'tailwatch/timeoutMs': 150 },
    });
    expect(result.content[0].text).toContain('Tool "stubborn" timed out after 150 ms');
    expect((await seen()).aborts).toEqual(['TimeoutError']);

    // With the tools listed, a client checks results against their output schemas.
    await client.listTools();
    expect((await call('typed')).content[0].text).toContain('timed out after 100 ms');

    const span = await receiver.first('tools/call stubborn');
    expect(span.attributes).toMatchObject({
      'tailwatch.outcome': 'timeout',
      'error.type': 'timeout',
      'tailwatch.limit_ms': 150,
    });
    expect(span.ms).toBeGreaterThanOrEqual(150);

    await sleep(100);
    await call('open', { gate: 'g' });
    const followUp = await receiver.first('tailwatch.follow_up');
    expect(followUp).toMatchObject({ parentSpanId: span.spanId, startTimeUnixNano: span.startTimeUnixNano });
    expect(followUp.ms).toBeGreaterThan(span.ms + 90);
    expect(receiver.calls('stubborn')).toHaveLength(1);
  });

  // On legacy stateless HTTP a cancel reaches another server object.
  if (setup.transport === 'stateless') {
    test("a stray cancel aborts nobody's work", async () => {
      const receiver = await startReceiver();
      const { call, seen, url } = await start({
        ...setup,
        options: { endpoint: receiver.endpoint, timeoutMs: 50_000 },
      });
      const innocent = call('stubborn', { gate: 'g' });
      const impatient = await connect(setup, url);
      await expect(impatient.call('stubborn', { gate: 'g' }, { timeout: 100 })).rejects.toThrow(/timed out/);
      await expect.poll(async () => (await seen()).started).toBe(2);
      await call('open', { gate: 'g' });
      expect((await innocent).content[0].text).toBe('late');
      await expect.poll(() => receiver.outcomes('stubborn')).toEqual(['ok', 'ok']);
    });
    return;
  }

  test("the caller's cancel reaches the signal that carries the deadline", async () => {
    const receiver = await startReceiver();
    const { call, seen } = await start({
      ...setup,
      options: { endpoint: receiver.endpoint, timeoutMs: 50_000 },
    });
    const cancel = async (reason, count) => {
      const controller = new AbortController();
      const pending = call('stubborn', { gate: 'g' }, { signal: controller.signal }).catch(() => {});
      await expect.poll(async () => (await seen()).started).toBe(count);
      controller.abort(reason);
      await pending;
      await expect.poll(async () => (await seen()).aborts).toHaveLength(count);
    };
    await cancel(undefined, 1);
    await cancel(new DOMException('The operation was aborted due to timeout', 'TimeoutError'), 2);

    const expected =
      setup.transport === 'modern' ? ['disconnected', 'disconnected'] : ['cancelled', 'client_timeout'];
    await expect.poll(() => receiver.outcomes('stubborn')).toEqual(expected);
    expect(receiver.calls('stubborn')[0].attributes['tailwatch.unexplained']).toBe(
      setup.transport === 'modern' || undefined,
    );
    await sleep(100);
    await call('open', { gate: 'g' });
    await expect.poll(() => receiver.named('tailwatch.follow_up')).toHaveLength(2);
  });
});

test.each([1, 2])("the client's own timeout is a client_timeout on SDK %i", async (sdk) => {
  const receiver = await startReceiver();
  const { call } = await start({ sdk, transport: 'stdio', options: { endpoint: receiver.endpoint } });
  await expect(call('act', { how: 'hang' }, { timeout: 100 })).rejects.toThrow(/timed out/);
  await expect.poll(() => receiver.outcomes('act')).toEqual(['client_timeout']);
});

test.each([1, 2])(
  'a reply that finds its stateful connection gone is a disconnect on SDK %i',
  async (sdk) => {
    const receiver = await startReceiver();
    const setup = { sdk, transport: 'stateful', options: { endpoint: receiver.endpoint } };
    const { call, seen, url } = await start(setup);
    const doomed = await connect(setup, url);
    void doomed.call('stubborn', { gate: 'g' }).catch(() => {});
    await expect.poll(async () => (await seen()).started).toBe(1);
    await doomed.transport.close();
    // The next heartbeat that lists the call comes long after the socket has closed.
    await expect.poll(() => receiver.heartbeat()?.events.length).toBe(1);
    await call('open', { gate: 'g' });
    await expect.poll(() => receiver.outcomes('stubborn')).toEqual(['disconnected']);
  },
);
