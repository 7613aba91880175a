import { expect, test } from 'vitest';
import { forecast } from './disk-forecast';

const calls = { bytes: 20, bytesPerMs: 10, holdsMs: 8 };
const figures = { bytes: 0, bytesPerMs: 1, holdsMs: 400 };
const steady = { bytes: 50, bytesPerMs: 10, holdsMs: 3 };

test.each([
  ['while everything grows', 33, 3],
  ['after the calls have levelled off', 160, 100],
  ['at once', 0, 0],
  ['never', 460, null],
])('a disk fills %s', (_when, freeBytes, fullInMs) => {
  expect(forecast([figures, calls, steady], freeBytes)).toEqual({ growthBytes: 460, fullInMs });
});
