import { expect, test } from 'vitest';
import { StallMeter } from './stalls';

test('a result is dropped if the process stood still for much of its time, and not if it only took long', async () => {
  let now = 0;
  const meter = new StallMeter(() => now);
  const lasting = (...pauses) =>
    meter.unlessStalled(async () => {
      for (const pause of pauses) {
        meter.read();
        now += pause;
      }
      return 'timeout';
    });
  const waiting = Array(100).fill(200);
  expect(await lasting(...waiting)).toBe('timeout');
  expect(await lasting(200, 3_600_000)).toBeUndefined();
  expect(await lasting(...waiting, 1_500)).toBe('timeout');
});
