import fc from 'fast-check';
import { expect, test } from 'vitest';
import { check } from '../../test/support/properties';
import { nearestRank } from '../../test/support/spans';
import { add, binOf, decode, encode, Encoded, merge } from './histogram';
import { percentiles } from './stats';

// From 0.1 ms to 24 h.
const durations = fc.array(
  fc.integer({ min: -1e6, max: 7.93e6 }).map((power) => 10 ** (power / 1e6)),
  { maxLength: 60 },
);
const parts = fc.array(durations, { minLength: 1, maxLength: 6 });

const joined = (histograms) => decode(new Encoded(Buffer.concat(histograms.map(encode))));

function histogramOf(values, count = 1) {
  const histogram = new Map();
  for (const ms of values) add(histogram, binOf(ms), count);
  return histogram;
}

test('however durations are split, merged in memory or joined as bytes, they give the same histogram', () => {
  check(
    fc.property(parts, fc.integer({ min: 1, max: 2 ** 40 }), (split, count) => {
      const each = split.map((values) => histogramOf(values, count));
      const whole = histogramOf(split.flat(), count);
      expect(each.reduceRight(merge, new Map())).toEqual(whole);
      expect(joined(each)).toEqual(whole);
    }),
  );
});

test('what is taken back out leaves no trace', () => {
  check(
    fc.property(durations, durations, (kept, taken) => {
      expect(merge(histogramOf([...taken, ...kept]), histogramOf(taken, -1))).toEqual(histogramOf(kept));
      expect(joined([histogramOf(taken, -1), histogramOf([...taken, ...kept])])).toEqual(histogramOf(kept));
    }),
  );
});

test('any percentile of a merge is within 1% of the exact one', () => {
  check(
    fc.property(parts, fc.integer({ min: 1, max: 100 }), (split, percent) => {
      fc.pre(split.flat().length > 0);
      const finished = joined(split.map((values) => histogramOf(values)));
      const [{ ms }] = percentiles({ finished, timedOut: new Map() }, percent);
      expect(Math.abs(ms / nearestRank(split.flat(), percent) - 1)).toBeLessThan(0.01);
    }),
  );
});
