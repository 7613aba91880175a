import { expect, test } from 'vitest';
import { SignInThrottle } from './sign-in-throttle';

test('an address gets five guesses in five minutes, and holds no one else up', () => {
  const throttle = new SignInThrottle();
  for (let at = 0; at < 5; at++) {
    expect(throttle.waitMs('a', at * 1_000)).toBe(0);
    throttle.recordFailure('a', at * 1_000);
  }
  expect([throttle.waitMs('a', 10_000), throttle.waitMs('b', 10_000)]).toEqual([290_000, 0]);
  expect(throttle.waitMs('a', 300_000)).toBe(0);
});

test('many addresses get a hundred between them', () => {
  const throttle = new SignInThrottle();
  for (let at = 0; at < 100; at++) throttle.recordFailure(`address ${at}`, 0);
  expect(throttle.waitMs('new', 1_000)).toBe(299_000);
});
