import { expect, test } from 'vitest';
import { formatDuration, formatRate } from './format';

test('a duration has three digits and a readable unit', () => {
  expect([0.123_4, 12.34, 999.6, 2_000, 600_000, 5_400_000].map(formatDuration)).toEqual([
    '0.123 ms',
    '12.3 ms',
    '1 s',
    '2 s',
    '600 s',
    '90 min',
  ]);
});

test('a rate never rounds some to none, or most to all', () => {
  expect([0, 1e-6, 0.004, 0.269, 0.999_99, 1].map(formatRate)).toEqual([
    '0%',
    '<0.01%',
    '0.4%',
    '26.9%',
    '>99.9%',
    '100%',
  ]);
});
