import { expect, test } from 'vitest';
import { seeded } from '../../../bench/support/random';
import { deadlinesIn } from './deadlines';

const apart = (durations, said = false) => durations.map((ms, at) => [at * 10_000, ms, said]);
const learned = (departures) => deadlinesIn(departures).map(({ ms }) => ms);
const byHand = (count, random) => Array.from({ length: count }, () => 1_000 * 20 ** random());

test.each([
  ['five departures at an unusual moment', apart([7_290, 7_296, 7_301, 7_281, 7_310]), [7_300]],
  ['four are too few', apart([7_290, 7_296, 7_301, 7_281]), []],
  ['three that say "timeout" are enough', apart([295, 299, 301], true), [300]],
  [
    'one user who stops many calls at once is one occasion',
    Array.from({ length: 20 }, (_, at) => [at, 7_300, false]),
    [],
  ],
  ['a quick abort, as in search as you type, is no deadline', apart([150, 151, 152, 150, 149, 150]), []],
  [
    'the newer of two comes first',
    apart([...Array(9).fill(4_000), ...Array(5).fill(12_500)]),
    [12_500, 4_000],
  ],
  [
    'a timer stands out among people',
    apart([...byHand(60, seeded('mix')), ...Array(12).fill(8_500)]),
    [8_500],
  ],
])('%s', (_, departures, expected) => expect(learned(departures)).toEqual(expected));

test.each([20, 100, 1_000])('%s people who press stop make no deadline', (count) => {
  const random = seeded(`people ${count}`);
  expect(Array.from({ length: 200 }, () => learned(apart(byHand(count, random)))).flat()).toEqual([]);
});
