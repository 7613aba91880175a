import { expect, test } from 'vitest';
import { binomialCdf } from '../model/binomial';
import { add, binOf, size } from '../model/histogram';
import { advise } from './advise';
import { gainOf } from './gain';
import { kaplanMeier } from './survival';

/** From { duration: count }. */
function histogram(counts = {}) {
  const bins = new Map();
  for (const [ms, count] of Object.entries(counts)) add(bins, binOf(Number(ms)), count);
  return bins;
}

test('the binomial distribution matches its closed forms', () => {
  expect(binomialCdf(0, 299, 0.01)).toBeCloseTo(0.99 ** 299, 12);
  expect(binomialCdf(1, 473, 0.01)).toBeCloseTo(0.99 ** 473 + 4.73 * 0.99 ** 472, 12);
  expect(binomialCdf(500_000, 1_000_001, 0.5)).toBeCloseTo(0.5, 9);
});

// Weeks in remission on 6-mercaptopurine (Freireich et al. 1963), as tabulated in Klein and Moeschberger, Survival Analysis, section 4.2.
test('Kaplan–Meier reproduces the published table of the 6-MP trial', () => {
  const relapses = histogram({ 6: 3, 7: 1, 10: 1, 13: 1, 16: 1, 22: 1, 23: 1 });
  const censored = histogram({ 6: 1, 9: 1, 10: 1, 11: 1, 17: 1, 19: 1, 20: 1, 25: 1, 32: 2, 34: 1, 35: 1 });
  expect(kaplanMeier(relapses, censored).map(({ ms, survival }) => [ms, survival.toFixed(3)])).toEqual([
    [6, '0.857'],
    [7, '0.807'],
    [10, '0.753'],
    [13, '0.690'],
    [16, '0.627'],
    [22, '0.538'],
    [23, '0.448'],
  ]);
});

test.each([
  ['29 calls are too few', { ok: { 100: 29 } }, ['insufficient_data', null, null]],
  [
    'under 299, twice the longest success',
    { ok: { 100: 297, 900: 1 }, limit: 1_000 },
    ['provisional', 100, 1_800],
  ],
  ['under 299, never below the limit', { ok: { 100: 30 }, limit: 500 }, ['provisional', 100, 500]],
  ['under 299 with no limit, never below the floor', { ok: { 20: 30 } }, ['provisional', 20, 1_000]],
  ['at 299 the bound is the longest call', { ok: { 100: 298, 3_000: 1 } }, ['set', 100, 3_800]],
  ['at 473 it is the second longest', { ok: { 100: 471, 2_000: 1, 9_000: 1 } }, ['set', 100, 2_500]],
  ['at 472 it is still the longest', { ok: { 100: 470, 2_000: 1, 9_000: 1 } }, ['set', 100, 12_000]],
  ['a fast tool gets the floor', { ok: { 5: 1_000 }, limit: 60_000 }, ['lower', 5, 1_000]],
  ['10% over is too little to lower for', { ok: { 1_600: 1_000 }, limit: 2_200 }, ['keep', 1_600, 2_200]],
  ['10% under is too little to raise for', { ok: { 1_600: 1_000 }, limit: 1_800 }, ['keep', 1_600, 1_800]],
  ['too little headroom', { ok: { 1_900: 1_000 }, limit: 2_000 }, ['raise', 1_900, 2_400]],
  [
    'only the bound is past the limit',
    { ok: { 500: 992 }, timedOut: { 2_002: 8 }, limit: 2_000 },
    ['keep', 500, 2_000],
  ],
  [
    'p99 is past the limit',
    { ok: { 500: 950 }, timedOut: { 1_003: 30, 1_012: 15, 1_040: 5 }, limit: 1_000 },
    ['raise', null, 2_000],
  ],
  [
    'one success slips past the limit',
    { ok: { 500: 950, 2_030: 1 }, timedOut: { 2_001: 49 }, limit: 2_000 },
    ['raise', null, 4_000],
  ],
  [
    'doubling needs new evidence',
    { ok: { 500: 950 }, timedOut: { 2_001: 46, 4_001: 4 }, limit: 4_000 },
    ['keep', null, 4_000],
  ],
  [
    'new evidence doubles again',
    { ok: { 500: 950 }, timedOut: { 2_001: 45, 4_001: 5 }, limit: 4_000 },
    ['raise', null, 8_000],
  ],
  [
    'a limit is seen in where timeouts fall',
    { ok: { 500: 950 }, timedOut: { 4_960: 20, 5_010: 30 } },
    ['raise', null, 10_000],
  ],
  [
    'a few impatient callers are no limit',
    { ok: { 2_000: 990 }, timedOut: { 300: 10 } },
    ['set', 2_000, 2_500],
  ],
  ['cancels are not successes', { ok: { 500: 900 }, cutOff: { 9_000: 100 } }, ['provisional', null, 1_000]],
  [
    'calls that hang',
    { ok: { 500: 978, 16_000: 2 }, timedOut: { 30_000: 20 }, limit: 30_000 },
    ['hangs', null, 1_000],
  ],
  [
    'calls that hang, though most were cut off by earlier limits',
    { ok: { 500: 980 }, timedOut: { 8_000: 7, 16_000: 7, 32_000: 6 }, limit: 32_000 },
    ['hangs', null, 1_000],
  ],
  [
    'calls that ran on give the true p99',
    { ok: { 500: 950 }, timedOut: { 1_000: 50 }, ranOn: { 3_000: 49, 9_000: 1 }, limit: 1_000 },
    ['raise', 3_000, 3_800],
  ],
  [
    'those that did not may be the longest of all',
    { ok: { 500: 950 }, timedOut: { 1_000: 50 }, ranOn: { 1_500: 30 }, limit: 1_000 },
    ['raise', null, 2_000],
  ],
  [
    'a handler that only tidies up has not finished',
    { ok: { 500: 950 }, timedOut: { 1_000: 50 }, ranOn: { 1_100: 50 }, limit: 1_000 },
    ['raise', null, 2_000],
  ],
  [
    'over budget, the limit never grows',
    { ok: { 1_900: 1_000 }, limit: 2_000, budgetMs: 2_000 },
    ['over_budget', 1_900, 2_000],
  ],
  [
    'over budget, it may still shrink',
    { ok: { 4_000: 1_000 }, limit: 60_000, budgetMs: 2_000 },
    ['over_budget', 4_000, 5_000],
  ],
  ['the floor gives way to a budget', { ok: { 5: 1_000 }, budgetMs: 300 }, ['set', 5, 300]],
  [
    'so does provisional advice',
    { ok: { 900: 50 }, limit: 1_000, budgetMs: 1_500 },
    ['provisional', 900, 1_500],
  ],
  [
    'a restart at a short limit forgets nothing',
    { ok: { 4_000: 1_000 }, timedOut: { 1_000: 1 }, limit: 1_000 },
    ['raise', 4_000, 5_000],
  ],
  [
    'nor that calls hang',
    { ok: { 500: 980 }, timedOut: { 32_000: 20 }, limit: 10_000 },
    ['hangs', null, 1_000],
  ],
  [
    'unless the good ones need more',
    { ok: { 4_000: 980 }, timedOut: { 32_000: 20 }, limit: 1_000 },
    ['raise', null, 8_000],
  ],
  [
    'a budget is tried before it is called too small',
    { ok: { 900: 960 }, timedOut: { 1_000: 40 }, limit: 1_000, budgetMs: 1_500 },
    ['raise', null, 1_500],
  ],
  [
    'calls that are only slow',
    { ok: { 500: 977, 16_000: 3 }, timedOut: { 30_000: 20 }, limit: 30_000 },
    ['raise', null, 60_000],
  ],
])('%s', (_, { ok, timedOut, cutOff, ranOn, budgetMs, limit = null }, expected) => {
  const { verdict, p99Ms, timeoutMs } = advise(
    {
      finished: histogram(ok),
      timedOut: histogram(timedOut),
      cutOff: histogram(cutOff),
      ranOn: histogram(ranOn),
      ranOnFrom: histogram(ranOn && { [limit]: size(histogram(ranOn)) }),
    },
    { limitMs: limit, budgetMs },
  );
  expect([verdict, p99Ms, timeoutMs]).toEqual(expected);
});

test.each([
  ['every call is cut off', {}, { 30_000: 400 }, 30_000, true],
  ['a few of 200 hang', { 500: 190 }, { 60_000: 10 }, 60_000, false],
  ['it was just lowered under most calls', { 4_000: 1_000 }, {}, 1_000, true],
])('whether the limit cuts good calls when %s', (_, ok, timedOut, limitMs, expected) => {
  const durations = { finished: histogram(ok), timedOut: histogram(timedOut), cutOff: histogram() };
  expect(gainOf(advise(durations, { limitMs }), durations).cutsGoodCalls).toBe(expected);
});

test.each([
  ['are given longer at a deadline of a minute', 60_000, ['raise', 120_000]],
  ['hang at one of ten minutes', 600_000, ['hangs', 60_000]],
])('jobs that time out while the others are quick %s', (_, limitMs, expected) => {
  const [finished, timedOut] = [histogram({ 5_000: 800 }), histogram({ [limitMs]: 200 })];
  const { verdict, timeoutMs } = advise(
    { finished, timedOut, cutOff: histogram() },
    { limitMs, kind: 'job' },
  );
  expect([verdict, timeoutMs]).toEqual(expected);
});

test('a job is called the slowest only if it is', () => {
  const finished = histogram({ 5_000: 9_990, 100_000: 9, 900_000: 1 });
  expect(
    advise({ finished, timedOut: histogram(), cutOff: histogram() }, { limitMs: null, kind: 'job' }).reason,
  ).toContain('the slowest in 5,000 took 100 s');
});
