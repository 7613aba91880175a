import { expect, test } from 'vitest';
import { HOUR, MINUTE, SECOND } from '../model/time';
import { nextClock } from './clocks';

/** How far behind a sender is taken to be after each of its requests, which come 5 s apart. */
function follow(lags, stated = false) {
  let clock;
  return lags.map(
    (lagMs, at) => (clock = nextClock(clock, { lagMs, stated, now: at * 5 * SECOND })).behindMs,
  );
}
const twelve = (lagAt) => Array.from({ length: 12 }, (_, at) => lagAt(at));

test('a steady lag is a clock, also through an exporter that holds spans for up to 5 s', () => {
  expect(follow([HOUR, HOUR + 200, HOUR + 100])).toEqual([0, 0, HOUR]);
  expect(follow(twelve((at) => HOUR + (at % 2) * 5 * SECOND)).indexOf(HOUR)).toBe(5);
});

test.each([
  ['catches up fast', (at) => HOUR - at * MINUTE],
  ['catches up at one and a half times the speed', (at) => HOUR - at * 2_500],
  ['is sent again and again', (at) => HOUR + at * 5 * SECOND],
  ['goes from the newest to the oldest', (at) => HOUR + at * MINUTE],
  ['comes between fresh spans', (at) => (at % 2) * HOUR],
])('back-fill that %s is no clock', (_, lagAt) => {
  expect(follow(twelve(lagAt))).toEqual(twelve(() => 0));
});

test('a sender that states its time is believed at once, but not for one request that was held up', () => {
  expect(follow([HOUR], true)).toEqual([HOUR]);
  expect(follow([20, 10 * MINUTE, 20], true)).toEqual([0, 0, 0]);
});

test('a correction outlasts a late request, and ends when the clock is set', () => {
  expect(follow([HOUR, HOUR, HOUR, 2 * HOUR, HOUR, 50]).slice(2)).toEqual([HOUR, HOUR, HOUR, 0]);
});
