import { ROOT_CONTEXT } from '@opentelemetry/api';
import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { Monitor } from './monitor';

beforeEach(() => vi.useFakeTimers({ now: 0 }));
afterEach(() => vi.useRealTimers());

/** `beats` are [time, calls listed, interval]. */
function monitored(transport) {
  const [beats, unlisted] = [[], []];
  const onEnd = ({ name, events, attributes }) => {
    if (name !== 'tailwatch.heartbeat') return;
    beats.push([Date.now(), events.length, attributes['tailwatch.heartbeat.interval_ms']]);
    unlisted.push(attributes['tailwatch.heartbeat.calls_unlisted']);
  };
  const monitor = new Monitor({ name: 's' }, { onStart() {}, onEnd, droppedBy: () => 0 }, Date.now);
  monitor.connected(transport, false, '1');
  const request = { id: 1, method: 'tools/call', tool: 't', client: {}, transport, parent: ROOT_CONTEXT };
  return {
    beats,
    unlisted,
    begin: () => monitor.begin(request, {}),
  };
}

test.each([
  ['http', 15_000],
  ['stdio', 60_000],
])('over %s, short calls leave the heartbeat at every %i ms', (transport, interval) => {
  const { beats, begin } = monitored(transport);
  for (let time = 0; time < 2 * interval; time += 500) {
    const call = begin();
    vi.advanceTimersByTime(500);
    call.end({ outcome: 'ok' });
  }
  expect(beats).toEqual([0, interval, 2 * interval].map((time) => [time, 0, interval]));
});

test('a call is listed from its first second on, once a second, until it ends', () => {
  const { beats, begin } = monitored('http');
  vi.advanceTimersByTime(300);
  const call = begin();
  vi.advanceTimersByTime(2_500);
  call.end({ outcome: 'ok' });
  vi.advanceTimersByTime(5_000);
  expect(beats.slice(1)).toEqual([
    [1_300, 1, 1_000],
    [2_300, 1, 1_000],
    [2_801, 0, 15_000],
  ]);
});

test('handlers that never return are remembered only up to a bound, and do not hurry the heartbeat', () => {
  const { beats, begin } = monitored('http');
  for (let count = 0; count < 1_000; count++) {
    const call = begin();
    void call.run(undefined, () => new Promise(() => {}));
    call.end({ outcome: 'timeout' });
  }
  vi.advanceTimersByTime(10_000);
  expect(beats.slice(1)).toEqual([[1_000, 200, 15_000]]);
});

test('the calls that a heartbeat has no room for are counted', () => {
  const { beats, unlisted, begin } = monitored('http');
  for (let count = 0; count < 1_200; count++) begin();
  vi.advanceTimersByTime(1_000);
  expect([beats.at(-1)[1], unlisted]).toEqual([1_000, [undefined, 200]]);
});
