import { setTimeout as sleep } from 'node:timers/promises';
import { afterEach, describe, expect, test } from 'vitest';
import { cleanUp, SETUPS, start } from './support/harness';
import { startReceiver } from './support/receiver';

afterEach(cleanUp);

const outcomeOf = (result) => result._meta?.['tailwatch/outcome'];

describe.each(SETUPS)('SDK $sdk over $transport', (setup) => {
  test('timeouts and upstream failures open one tool’s circuit, which then refuses without running it', async () => {
    const receiver = await startReceiver();
    const options = {
      endpoint: receiver.endpoint,
      breaker: { failures: 3, cooldownMs: 600_000 },
      tools: { act: { timeoutMs: 1_000 } },
    };
    const { call, seen } = await start({ ...setup, options });
    await call('act', { how: 'throw' });
    await call('act', { how: 'hang' });
    await call('act', { how: 'convert', status: 424 });

    const refusal = await call('act', { how: 'succeed' });
    expect(refusal).toMatchObject({ isError: true, _meta: { 'tailwatch/outcome': 'rejected' } });
    expect(refusal.content[0].text).toMatch(/^Tool "act" is unavailable for (600|5\d\d) s/);
    expect((await seen()).runs).toBe(3);

    await expect.poll(() => receiver.outcomes('act')).toEqual(['error', 'timeout', 'error', 'rejected']);
    await expect
      .poll(() => receiver.heartbeat().events)
      .toContainEqual(
        expect.objectContaining({
          'gen_ai.tool.name': 'act',
          'tailwatch.circuit.state': 'open',
          'tailwatch.circuit.cause': '3 failures in a row; last: HTTP 424',
        }),
      );
  });
});

describe.each([1, 2])('SDK %i', (sdk) => {
  test('what is not the tool’s fault never opens its circuit', async () => {
    const receiver = await startReceiver();
    const { call } = await start({
      sdk,
      transport: 'stdio',
      options: { endpoint: receiver.endpoint, breaker: { failures: 1 } },
    });
    await call('act', { how: 'soft' });
    await call('act', { how: 42 });
    await call('act', { how: 'throw', status: 404 });
    await call('act', { how: 'convert', status: 402 });
    await call('act', { how: 'hang' }, { timeout: 50 }).catch(() => {});
    await call('act', { how: 'succeed' });
    await expect
      .poll(() => receiver.outcomes('act'))
      .toEqual(['error', 'caller_error', 'error', 'error', 'client_timeout', 'ok']);
  });

  test('after the cooldown one of many callers is the probe, and its success closes the circuit', async () => {
    const receiver = await startReceiver();
    const options = { endpoint: receiver.endpoint, breaker: { failures: 1, cooldownMs: 1_500 } };
    const { call } = await start({ sdk, transport: 'stdio', options });
    await call('act', { how: 'throw' });
    await sleep(1_600);
    const results = await Promise.all([1, 2, 3, 4].map(() => call('act', { how: 'succeed', ms: 1_000 })));
    expect(results.map(outcomeOf)).toEqual([undefined, 'rejected', 'rejected', 'rejected']);
    expect(outcomeOf(await call('act', { how: 'succeed' }))).toBeUndefined();
    const states = () =>
      receiver.named('tailwatch.circuit_change').map((span) => span.attributes['tailwatch.circuit.state']);
    await expect.poll(states).toEqual(['open', 'half_open', 'closed']);
  });
});
