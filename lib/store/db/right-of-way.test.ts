import { setImmediate } from 'node:timers/promises';
import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { RightOfWay } from './right-of-way';

beforeEach(() => void vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout', 'Date'] }));
afterEach(() => void vi.useRealTimers());

function setUp() {
  const rightOfWay = new RightOfWay(Date.now);
  const take = rightOfWay.giveWay(async (work) => work());
  const log = [];
  const lasting = (ms, fails) => () =>
    new Promise((resolve, reject) => setTimeout(fails ? reject : resolve, ms));
  return {
    log,
    ingest: (ms, fails = false) => void rightOfWay.take(lasting(ms, fails)).catch(() => {}),
    read: (ms) => void take(() => (log.push('begun'), lasting(ms)())).then(() => log.push('answered')),
    pass: async (ms) => {
      await vi.advanceTimersByTimeAsync(ms);
      await setImmediate();
      await setImmediate();
    },
  };
}

test.for([false, true])(
  'a statement waits for a short transaction of ingest (which fails: %s)',
  async (fails) => {
    const { log, ingest, read, pass } = setUp();
    ingest(20, fails);
    read(1);
    await pass(19);
    expect(log).toEqual([]);
    await pass(3);
    expect(log).toEqual(['begun', 'answered']);
  },
);

test('an answer that comes during one is held until it ends', async () => {
  const { log, ingest, read, pass } = setUp();
  read(5);
  await pass(1);
  ingest(20);
  await pass(19);
  expect(log).toEqual(['begun']);
  await pass(1);
  expect(log).toEqual(['begun', 'answered']);
});

test('a transaction that never ends holds pages up for 60 ms', async () => {
  const { log, ingest, read, pass } = setUp();
  ingest(1e9);
  read(1);
  await pass(62);
  expect(log).toEqual(['begun', 'answered']);
});

test('a transaction that follows another at once holds nobody up', async () => {
  const { log, ingest, read, pass } = setUp();
  ingest(20);
  await pass(20);
  ingest(20);
  read(1);
  await pass(2);
  expect(log).toEqual(['begun', 'answered']);
});
