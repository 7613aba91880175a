import { expect, test } from 'vitest';
import { alertsAMonth } from '../../../bench/support/simulated-burn';
import { seeded } from '../../../test/support/spans';

test.each([
  [10 / 60, 0.999],
  [1, 0.99],
  [60, 0.999],
])('a server with %d calls a minute that just meets %d is not paged in three months', (perMinute, target) => {
  expect(alertsAMonth({ perMinute, target, rate: 1 - target, months: 3 }, seeded(7))).toEqual({
    pages: 0,
    warnings: 0,
  });
});

test('the same server is paged if it fails twenty times as often', () => {
  expect(alertsAMonth({ perMinute: 1, target: 0.99, rate: 0.2, months: 1 }, seeded(7)).pages).toBeGreaterThan(
    0,
  );
});
