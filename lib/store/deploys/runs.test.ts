import { expect, test } from 'vitest';
import { MINUTE } from '../../model/time';
import { deploysIn, runsOf } from './runs';

const hoursOf = (updates) =>
  updates.split(', ').map((one) => {
    const [version, first, last] = one.split(/[ -]/);
    return { version, firstAt: first * MINUTE, lastAt: last * MINUTE };
  });

test.each([
  ['a quiet night is no deploy', 'a 0-50, a 600-650', 'a 0-650'],
  ['a rolling deploy overlaps', 'a 0-59, a 60-80, b 70-119, b 120-130', 'a 0-80, b 70-130'],
  ['a canary stays one run beside the old', 'a 0-59, b 30-59, a 60-119, b 60-119', 'a 0-119, b 30-119'],
  ['a rollback is a deploy', 'a 0-30, b 30-59, b 60-70, a 70-119', 'a 0-30, b 30-70, a 70-119'],
  [
    'two that take turns are not',
    'a 0-1, b 60-61, a 120-121, b 180-181, a 240-241, b 300-301',
    'a 0-1, b 60-301, a 120-241',
  ],
])('%s', (_, updates, expected) => {
  const runs = runsOf(hoursOf(updates).toReversed());
  expect(runs.map(({ version, from, to }) => `${version} ${from / MINUTE}-${to / MINUTE}`).join(', ')).toBe(
    expected,
  );
});

test.each([
  ['a rollback within the hour is marked', 'a 0-59, b 20-25', 'a>b 20, b>a 25'],
  [
    'and the next deploy replaces what was rolled back to',
    'a 0-50, b 20-25, c 50-59',
    'a>b 20, b>a 25, a>c 50',
  ],
  ['a canary that has just been quiet is not', 'a 0-59, b 20-55', 'a>b 20'],
  ['nor is an old straggler', 'a 0-59, b 20-25, c 25-59', 'a>b 20, b>c 25'],
])('%s', (_, updates, expected) => {
  const deploys = deploysIn(runsOf(hoursOf(updates)), { from: 0, to: Infinity });
  expect(
    deploys
      .map(({ at, version, replaces }) => `${replaces}>${version} ${Date.parse(at) / MINUTE}`)
      .join(', '),
  ).toBe(expected);
});
