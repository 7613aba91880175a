import { readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { ElicitRequestSchema } from '@modelcontextprotocol/sdk/types.js';
import { afterAll, describe, test } from 'vitest';
import { flush, instrumentClient } from '../../shim/src/index';
import { cleanUp, connect, SERVER, spawnHttpServer, start, WRAPPER } from '../../shim/test/support/harness';
import { startReceiver } from '../../shim/test/support/receiver';

afterAll(async () => {
  await flush(30_000);
  await cleanUp();
});

const DEADLINE_MS = 2_500;
const THINKING_MS = 3_000;
const PATIENT = { timeout: 60_000 };
const outcomeOf = (result) => result._meta?.['tailwatch/outcome'] ?? (result.isError ? 'error' : 'ok');

/** Concurrent tests each have their own `expect`. */
async function firstSpan(expect, receiver, name) {
  await expect.poll(() => receiver.named(name)).not.toEqual([]);
  return receiver.named(name)[0];
}

/** Connects a host whose person accepts each form once `think` resolves. The limits are at `place`. */
async function setUp({ place, ...setup }, limits, think) {
  const receiver = await startReceiver();
  const options = { endpoint: receiver.endpoint, ...limits };
  const prepare = (client) => {
    client.registerCapabilities({ elicitation: { form: {} } });
    client.setRequestHandler(setup.sdk === 1 ? ElicitRequestSchema : 'elicitation/create', async () => {
      await think();
      return { action: 'accept', content: {} };
    });
    if (place === 'guard') instrumentClient(client, options);
  };
  const bare = { ...setup, order: 'never', prepare };
  if (place === 'shim') return { receiver, ...(await start({ ...setup, options, prepare })) };
  if (place === 'guard') return { receiver, ...(await start(bare)) };
  const flags = ['--endpoint', receiver.endpoint, '--timeout-ms', String(limits.timeoutMs)];
  if (limits.maxCallerWaitMs) flags.push('--max-caller-wait-ms', String(limits.maxCallerWaitMs));
  const target =
    place === 'wrapper'
      ? ['--', process.execPath, SERVER, JSON.stringify(bare)]
      : ['--url', (await spawnHttpServer(bare)).url];
  return { receiver, ...(await connect({ ...bare, args: [WRAPPER, 'wrap', ...flags, ...target] })) };
}

describe.concurrent.for([
  { place: 'shim', sdk: 1, transport: 'stdio' },
  { place: 'shim', sdk: 1, transport: 'stateful' },
  { place: 'shim', sdk: 2, transport: 'stateful' },
  { place: 'wrapper', sdk: 2, transport: 'stdio' },
  { place: 'wrapper --url', sdk: 1, transport: 'stateful' },
  { place: 'guard', sdk: 1, transport: 'stateful' },
  { place: 'guard', sdk: 2, transport: 'stdio' },
  { place: 'guard', sdk: 2, transport: 'modern' },
])('the $place, with SDK $sdk over $transport', (setup) => {
  test('gives a person time, but only up to the bound', async ({ expect }) => {
    let think = () => sleep(THINKING_MS);
    const limits = { timeoutMs: DEADLINE_MS, maxCallerWaitMs: 2 * THINKING_MS };
    const { receiver, call, seen } = await setUp(setup, limits, () => think());
    expect(outcomeOf(await call('confirm', {}, PATIENT))).toBe('ok');
    const { attributes, ms } = await firstSpan(expect, receiver, 'tools/call confirm');
    expect(attributes['tailwatch.caller_wait_ms']).toBeGreaterThan(THINKING_MS - 100);
    expect(attributes['tailwatch.caller_wait_ms']).toBeLessThanOrEqual(ms);

    let answer;
    think = () => new Promise((resolve) => (answer = resolve));
    expect(outcomeOf(await call('confirm', {}, PATIENT))).toBe('cancelled');
    answer();
    await seen();
    expect(await seen()).toMatchObject({ runs: 1 });
    await expect.poll(() => receiver.outcomes('confirm')).toEqual(['ok', 'cancelled']);
  });
});

test.concurrent.for([1, 2])(
  'on SDK %i, neither side’s own timer counts against the server',
  async (sdk, { expect }) => {
    const limits = { timeoutMs: 60_000, breaker: { failures: 1 } };
    const setup = { place: 'shim', sdk, transport: 'stdio' };
    const { receiver, call } = await setUp(setup, limits, () => new Promise(() => {}));
    expect(outcomeOf(await call('confirm', { timeout: 100 }))).toBe('error');
    await expect(call('confirm', {}, { timeout: 2_000 })).rejects.toThrow(/timed out/);
    expect(outcomeOf(await call('confirm', { timeout: 100 }))).toBe('error');
    await expect.poll(() => receiver.outcomes('confirm')).toEqual(['cancelled', 'cancelled', 'cancelled']);
  },
);

test.concurrent('over HTTP, the wrapper knows which call asked', async ({ expect }) => {
  let answer;
  const answered = new Promise((resolve) => (answer = resolve));
  const setup = { place: 'wrapper --url', sdk: 2, transport: 'stateful' };
  const { call } = await setUp(setup, { timeoutMs: DEADLINE_MS }, () => answered);
  const [hanging, asking] = [call('act', { how: 'hang' }), call('confirm')];
  expect(outcomeOf(await hanging)).toBe('timeout');
  answer();
  expect(outcomeOf(await asking)).toBe('ok');
});

test.concurrent('a handler that throws between rounds is the caller’s error', async ({ expect }) => {
  const setup = { place: 'guard', sdk: 2, transport: 'modern-stdio' };
  const { receiver, call } = await setUp(setup, {}, () => Promise.reject(new Error('no screen')));
  await expect(call('confirm')).rejects.toThrow('no screen');
  await expect.poll(() => receiver.outcomes('confirm')).toEqual(['caller_error']);
});

/** A stop in the middle of a heartbeat looks like blocked code, so this keeps only one that caught the loop waiting. */
async function stopIfIdle(pid) {
  const read = (name) => readFileSync(`/proc/${pid}/${name}`, 'utf8');
  const waiting = read('syscall');
  if (!read('wchan').includes('poll')) return false;
  process.kill(pid, 'SIGSTOP');
  while (!/^State:\sT/m.test(read('status')) || read('syscall').startsWith('running')) await sleep(5);
  if (read('syscall') === waiting) return true;
  process.kill(pid, 'SIGCONT');
  return false;
}

describe.concurrent('a process that stands still', () => {
  const standing = async (timeoutMs) => {
    const receiver = await startReceiver();
    const options = { endpoint: receiver.endpoint, timeoutMs };
    return { receiver, ...(await start({ sdk: 1, transport: 'stdio', options })) };
  };

  test('is not blamed for a freeze', { skip: process.platform !== 'linux' }, async ({ expect }) => {
    const { receiver, call, seen, transport } = await standing(60_000);
    const running = call('stubborn', { gate: 'g' });
    await expect.poll(seen).toMatchObject({ started: 1 });
    await expect.poll(() => stopIfIdle(transport.pid)).toBe(true);
    await sleep(THINKING_MS);
    process.kill(transport.pid, 'SIGCONT');
    await call('open', { gate: 'g' });
    expect(outcomeOf(await running)).toBe('ok');
    const { attributes } = await firstSpan(expect, receiver, 'tools/call stubborn');
    expect(attributes['tailwatch.frozen_ms']).toBeGreaterThan(THINKING_MS - 100);
  });

  test.for(['spin', 'sleep'])('is blamed if its own code blocks it with a %s', async (how, { expect }) => {
    const { receiver, call } = await standing(DEADLINE_MS);
    expect(outcomeOf(await call('block', { how, ms: THINKING_MS }))).toBe('timeout');
    const { attributes } = await firstSpan(expect, receiver, 'tools/call block');
    expect(attributes).not.toHaveProperty(['tailwatch.frozen_ms']);
  });
});
