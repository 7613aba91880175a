import { expect, test } from 'vitest';
import { pauseAfter } from './background';

test.for([
  [0, 2_500],
  [1_000, 1_500],
  [2_000, 1_250],
  [60_000, 1_250],
])('a round of %i ms in every 2.5 s is followed by a pause of %i ms', ([tookMs, pauseMs]) => {
  expect(pauseAfter(tookMs, 2_500)).toBe(pauseMs);
});
