import { ROOT_CONTEXT } from '@opentelemetry/api';
import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { Call } from './call';
import { FreezeWatch } from './freezes';
import { createSpanSource } from './span-source';

beforeEach(() => vi.useFakeTimers({ now: 0 }));
afterEach(() => vi.useRealTimers());

/** A process whose clock can jump while no timer runs. In a freeze its event loop is idle, and in a block it is not. */
function standing() {
  let blockedMs = 0;
  const freezes = new FreezeWatch(Date.now, () => Date.now() - blockedMs);
  const tracker = { spans: createSpanSource({ name: 's' }, { onEnd() {} }), now: Date.now, freezes };
  const request = {
    method: 'tools/call',
    side: 'server',
    client: {},
    transport: 'stdio',
    parent: ROOT_CONTEXT,
  };
  const freeze = (ms) => vi.setSystemTime(Date.now() + ms);
  return {
    freeze,
    block: (ms) => {
      freeze(ms);
      blockedMs += ms;
    },
    begin: (policy) => new Call(tracker, request, policy),
  };
}

test.each([
  ['freeze', undefined, 80_300],
  ['block', 'timeout', 0],
])('after a %s, a call past its deadline has the outcome %s', async (how, outcome, frozenMs) => {
  const process = standing();
  const call = process.begin({ timeoutMs: 300 });
  void call.run(undefined, () => new Promise(() => {}));
  process[how](80_000);
  await vi.advanceTimersByTimeAsync(300);
  expect([call.ending?.outcome, call.clock.frozenMs(Date.now())]).toEqual([outcome, frozenMs]);
  await vi.advanceTimersByTimeAsync(300);
  expect(call.ending.outcome).toBe('timeout');
});

test.each([
  ['client_timeout', 0, 'cancelled'],
  ['error', 0, 'cancelled'],
  ['error', 1_000, 'error'],
  ['ok', 0, 'ok'],
])('a call that ends as %s, %i ms after a freeze, counts as %s', (outcome, ms, counted) => {
  const { begin, freeze } = standing();
  const call = begin();
  freeze(80_000);
  const later = begin();
  vi.advanceTimersByTime(ms);
  for (const one of [call, later]) one.end({ outcome });
  expect([call.ending.outcome, later.ending.outcome]).toEqual([counted, outcome]);
});

test('a freeze during a wait is not taken off twice', () => {
  const { begin, freeze } = standing();
  const [call, wait] = [begin(), { from: 500, isGuess: false }];
  vi.advanceTimersByTime(500);
  call.beginWait(wait);
  freeze(80_000);
  call.endWait(wait);
  expect(['waitedMs', 'frozenMs', 'ownMs'].map((part) => call.clock[part](Date.now()))).toEqual([
    80_000, 0, 500,
  ]);
});

test('a process with no call keeps no timer, and its idle time is no freeze', () => {
  const { begin } = standing();
  begin().end({ outcome: 'ok' });
  vi.advanceTimersByTime(60_000);
  expect(vi.getTimerCount()).toBe(0);
  const call = begin();
  vi.advanceTimersByTime(60_000);
  expect(call.clock.ownMs(Date.now())).toBe(60_000);
});
