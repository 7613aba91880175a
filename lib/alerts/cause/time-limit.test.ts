import { setImmediate as settled } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { TimeLimit } from './time-limit';

test('work that outlasts the limit is not waited for, not added to, and not lost', async () => {
  const limit = new TimeLimit(1, () => {});
  const begun = [];
  let finish;
  const work = (item) => (begun.push(item), new Promise((resolve) => (finish = resolve)));
  expect(await limit.run(['a', 'b'], work)).toEqual([]);
  expect(await limit.run(['c'], work)).toEqual([]);
  finish('late');
  await settled();
  expect([await limit.run([], work), begun]).toEqual([[['a', 'late']], ['a']]);
});

test('a failure is reported, and the other items go on', async () => {
  const errors = [];
  const limit = new TimeLimit(60_000, (error) => errors.push(error.message));
  const work = (item) => (item ? Promise.resolve(item) : Promise.reject(new Error('no')));
  expect([await limit.run([0, 1], work), errors]).toEqual([[[1, 1]], ['no']]);
});
