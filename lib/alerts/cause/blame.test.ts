import { expect, test } from 'vitest';
import { seeded } from '../../../test/support/spans';
import { DIMENSIONS, failingVersion, suspectsIn } from './blame';

/** Each dimension as `{ value: [bad, calls] }`. One that is left out has a single value. */
function blame(given) {
  const partsOf = (counts) =>
    Object.entries(counts)
      .map(([value, [bad, calls]]) => ({ value: value || null, bad, calls }))
      .toSorted((a, b) => b.bad - a.bad);
  const some = partsOf(Object.values(given)[0]);
  const sum = (key) => some.reduce((total, part) => total + part[key], 0);
  const all = { bad: sum('bad'), calls: sum('calls') };
  const parts = Object.fromEntries(
    DIMENSIONS.map((key) => [key, partsOf(given[key] ?? { one: [all.bad, all.calls] })]),
  );
  return suspectsIn(parts, all, 'timeouts').map(({ sentence }) => sentence);
}

test('names the version before the one instance that runs it', () => {
  expect(
    blame({
      instance: { a: [46, 310], b: [2, 345], c: [2, 345] },
      version: { '1.4.1': [46, 310], '1.4.0': [4, 690] },
    }),
  ).toEqual([
    '92% of timeouts are on 1.4.1, which has 31% of calls',
    '92% of timeouts are on the instance a, which has 31% of calls',
  ]);
});

test('names the instance first if its version is sound elsewhere', () => {
  const [first] = blame({
    instance: { a: [48, 100], b: [1, 400], c: [1, 500] },
    version: { new: [49, 500], old: [1, 500] },
  });
  expect(first).toBe('96% of timeouts are on the instance a, which has 10% of calls');
});

test('blames neither what is merely busy, nor a few calls, nor what was not reported', () => {
  expect(blame({ tool: { busy: [90, 900], rare: [10, 100] } })).toEqual([]);
  expect(blame({ tool: { a: [3, 10], b: [0, 10] } })).toEqual([]);
  expect(blame({ client: { '': [50, 100], planner: [0, 900] } })).toEqual([]);
});

test('when trouble is spread evenly, chance names something in under 2% of incidents', () => {
  const random = seeded(7);
  const named = Array.from({ length: 2_000 }, () => {
    const parts = ['a', 'b', 'c'].map((name) => [
      name,
      [Array.from({ length: 40 }, random).filter((draw) => draw < 0.1).length, 40],
    ]);
    return blame({ instance: Object.fromEntries(parts) });
  }).flat();
  expect(named.length).toBeLessThan(40);
});

test.each([
  ['the only one', { a: [3, 10] }, 'a'],
  ['one with every bad call, however few', { a: [3, 10], b: [0, 2] }, 'a'],
  ["one beside another's everyday timeout", { a: [40, 100], b: [1, 100] }, 'a'],
  ['none of two that fail alike', { a: [20, 50], b: [19, 50] }, null],
  ['none if a canary fails as the rest do', { a: [95, 190], b: [5, 10] }, null],
  ['none if most bad calls name none', { '': [30, 30], a: [2, 10] }, null],
  ['none without bad calls', { a: [0, 10] }, null],
])('the failing version is %s', (_, counts, version) => {
  const parts = Object.entries(counts).map(([value, [bad, calls]]) => ({ value: value || null, bad, calls }));
  expect(failingVersion(parts)).toBe(version);
});
