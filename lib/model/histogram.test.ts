import { expect, test } from 'vitest';
import { binOf, decode, encode, Encoded, valueOf } from './histogram';

test('every duration from 0.1 ms to 24 h is within 0.5% of its bin, and bins rise with durations', () => {
  let worst = 0;
  let falls = 0;
  for (let ms = 0.1; ms <= 86_400_000; ms *= 1.000_1) {
    worst = Math.max(worst, Math.abs(valueOf(binOf(ms)) / ms - 1));
    if (binOf(ms * 1.000_1) < binOf(ms)) falls++;
  }
  expect(worst).toBeLessThan(0.005_01);
  expect(falls).toBe(0);
});

test('round limits come out exactly', () => {
  const limits = [0.1, 1, 300, 1_000, 1_500, 2_000, 45_000, 60_000, 600_000];
  expect(limits.map((ms) => valueOf(binOf(ms)))).toEqual(limits);
});

test('joined encodings decode to the sum', () => {
  const joined = Buffer.concat([
    encode(
      new Map([
        [0, 127],
        [3_000, 2 ** 40],
      ]),
    ),
    encode(
      new Map([
        [0, 1],
        [256, 128],
      ]),
    ),
  ]);
  expect(decode(new Encoded(joined))).toEqual(
    new Map([
      [0, 128],
      [3_000, 2 ** 40],
      [256, 128],
    ]),
  );
});
