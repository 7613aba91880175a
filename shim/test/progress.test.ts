import { once } from 'node:events';
import net from 'node:net';
import { afterEach, describe, expect, test } from 'vitest';
import { cleanUp, connect, later, SETUPS, spawnHttpServer, start } from './support/harness';
import { startReceiver } from './support/receiver';

afterEach(cleanUp);

const progressOn = (wire) =>
  wire.filter(({ method }) => method === 'notifications/progress').map(({ params }) => params);
const running = (receiver) =>
  receiver.heartbeat()?.events.filter(({ name }) => name === 'tailwatch.running') ?? [];
const isRising = (updates) =>
  updates.every(({ progress }, at) => at === 0 || progress > updates[at - 1].progress);

describe.each(SETUPS)('SDK $sdk over $transport', (setup) => {
  test('progress reaches the dashboard always and the client if it asked; partial results reach only the client', async () => {
    const receiver = await startReceiver();
    const { call, wire } = await start({ ...setup, options: { endpoint: receiver.endpoint } });
    const listening = { onprogress: () => {} };
    const results = Promise.all([
      call('pages', { total: 2, gate: 'a' }),
      call('pages', { total: 3, gate: 'a', viaSdk: true }, listening),
      call('stream', { gate: 'a1' }, listening),
    ]);
    const shown = () =>
      running(receiver).map(
        (event) => `${event['tailwatch.progress.value']} ${event['tailwatch.progress.message']}`,
      );
    await expect.poll(() => shown().toSorted()).toEqual(['1 page 1 of 2', '1 page 1 of 3', '1 undefined']);
    for (const gate of ['a1', 'a2', 'a3']) await call('open', { gate });
    expect((await results).map((result) => result.content)).toEqual(
      ['rendered', 'rendered', 'streamed'].map((text) => [{ type: 'text', text }]),
    );

    const updates = progressOn(wire);
    expect(
      updates.filter(({ message }) => message?.startsWith('page')).map(({ message }) => message),
    ).toEqual(['page 1 of 3', 'page 2 of 3', 'page 3 of 3']);
    const streamed = updates.filter(({ message }) => !message?.startsWith('page'));
    expect(streamed.map(({ message }) => message)).toEqual(
      Array.from({ length: 20 }, (_, at) => (at === 10 ? undefined : `MARKER-PARTIAL ${at}`)),
    );
    expect(isRising(streamed)).toBe(true);

    await expect.poll(() => running(receiver)).toEqual([]);
    expect((await receiver.first('tools/call stream')).attributes['tailwatch.progress.count']).toBe(1);
    expect(receiver.raw).not.toContain('MARKER');
  });
});

test.each([1, 2])(
  'the helper feeds the client of a server that is not instrumented, on SDK %i',
  async (sdk) => {
    const { call, wire } = await start({ sdk, transport: 'stdio', order: 'never' });
    await call('pages', { total: 2 }, { onprogress: () => {} });
    expect(progressOn(wire).map(({ progress }) => progress)).toEqual([1, 2]);
  },
);

test.each([true, false])(
  'nothing is sent on a token after its timeout (through the SDK: %s)',
  async (viaSdk) => {
    const receiver = await startReceiver();
    const options = { endpoint: receiver.endpoint, tools: { pages: { timeoutMs: 1_000 } } };
    const { call, wire } = await start({ sdk: 1, transport: 'stdio', options });
    await call('pages', { total: 2, gate: 'a', viaSdk }, { onprogress: () => {} });
    for (const gate of ['a1', 'a2']) await call('open', { gate });
    await call('seen');
    expect(progressOn(wire).map(({ progress }) => progress)).toEqual([1]);
  },
);

/** A loopback proxy that, like a load balancer, drops a connection whose answer goes quiet. */
async function impatientProxy(url, idleMs) {
  const state = { dropped: 0 };
  const proxy = net.createServer((near) => {
    const far = net.connect(Number(new URL(url).port), '127.0.0.1');
    let carriesCall = false;
    near.on('data', (chunk) => (carriesCall ||= String(chunk).includes('tools/call')));
    near.setTimeout(idleMs, () => {
      if (!carriesCall) return;
      state.dropped++;
      near.destroy();
    });
    for (const [from, to] of [
      [near, far],
      [far, near],
    ]) {
      from
        .on('error', () => {})
        .on('close', () => to.destroy())
        .pipe(to);
    }
  });
  await once(proxy.listen(0, '127.0.0.1'), 'listening');
  later(() => void proxy.close());
  return Object.assign(state, { url: `http://127.0.0.1:${proxy.address().port}/mcp` });
}

describe.each(SETUPS.filter(({ transport }) => !transport.endsWith('stdio')))(
  'keepalive on SDK $sdk over $transport',
  (setup) => {
    test('a quiet call outlives a proxy that drops idle connections, with a token or without', async () => {
      const receiver = await startReceiver();
      const options = { endpoint: receiver.endpoint, tools: { act: { keepAliveMs: 100 } } };
      const { url } = await spawnHttpServer({ ...setup, options });
      const [kept, unkept] = await Promise.all([impatientProxy(url, 1_500), impatientProxy(url, 1_500)]);
      const [{ call, wire }, control] = await Promise.all([
        connect(setup, kept.url),
        connect(setup, unkept.url),
      ]);

      void control.call('stubborn', { gate: 'never' }).catch(() => {});
      const quiet = { how: 'succeed', ms: 3_000 };
      const results = await Promise.all([call('act', quiet), call('act', quiet, { onprogress: () => {} })]);
      expect(results.map((result) => result.content[0].text)).toEqual(['done', 'done']);
      expect(unkept.dropped).toBeGreaterThan(0);

      expect(progressOn(wire).length).toBeGreaterThan(1);
      expect(isRising(progressOn(wire))).toBe(true);
      await expect.poll(() => receiver.outcomes('act')).toEqual(['ok', 'ok']);
      expect(receiver.raw).toContain('tailwatch.running');
      expect(receiver.raw).not.toContain('tailwatch.progress.');
    });
  },
);
