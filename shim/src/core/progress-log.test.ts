import { expect, test } from 'vitest';
import { ProgressLog } from './progress-log';

test("a provider's repeat is no progress, and the stretch to the end is a gap", () => {
  const log = new ProgressLog(undefined);
  log.begin(0);
  expect([1_000, 2_000].map((now) => log.note({ message: 'processing' }, now, false))).toEqual([true, false]);
  log.end(75_000);
  expect(log.attributes(75_000, (text) => text)).toMatchObject({
    'tailwatch.progress.longest_gap_ms': 74_000,
    'tailwatch.progress.age_ms': 74_000,
  });
});
