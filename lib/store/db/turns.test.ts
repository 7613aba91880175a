import { setImmediate } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { Turns } from './turns';

function setUp() {
  const state = { now: 0, order: [] };
  const turns = new Turns(1, () => state.now);
  const run = (lane, name, ms = 1, signal?: AbortSignal) =>
    turns.in(
      lane,
      signal,
    )(async () => {
      state.order.push(name);
      await setImmediate();
      state.now += ms;
    });
  return { state, run };
}

test('ingest and alerts go first, also with the statements that they ask for one after another', async () => {
  const { state, run } = setUp();
  const round = async () => {
    for (const name of ['alert 1', 'alert 2']) await run('urgent', name);
  };
  await Promise.all([run('people', 'page 1'), run('background', 'merge'), run('people', 'page 2'), round()]);
  expect(state.order).toEqual(['page 1', 'alert 1', 'alert 2', 'page 2', 'merge']);
});

test.each([100, 2_000])(
  'a back-fill in turns of %i ms leaves pages about a quarter of the time, and background work some',
  async (turnMs) => {
    const { state, run } = setUp();
    const keepBusy = async (lane, ms) => {
      while (state.now < 40 * turnMs) await run(lane, lane, ms);
    };
    await Promise.all([keepBusy('urgent', turnMs), keepBusy('people', 5), keepBusy('background', 5)]);
    const shareOf = (lane) => (5 * state.order.filter((name) => name === lane).length) / state.now;
    expect(shareOf('people')).toBeGreaterThan(0.18);
    expect(shareOf('people')).toBeLessThan(0.26);
    expect(shareOf('background')).toBeGreaterThan(0.05);
  },
);

test('what a reader who left was waiting to run never runs, and others go on', async () => {
  const { state, run } = setUp();
  const reader = new AbortController();
  const all = [run('people', 'first'), run('people', 'waiting', 1, reader.signal), run('people', 'other')];
  reader.abort();
  all.push(run('people', 'later', 1, reader.signal));
  const ends = await Promise.allSettled(all);
  expect(ends.map(({ status }) => status)).toEqual(['fulfilled', 'rejected', 'fulfilled', 'rejected']);
  expect(state.order).toEqual(['first', 'other']);
});
