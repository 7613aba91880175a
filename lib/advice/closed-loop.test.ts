import { describe, expect, test } from 'vitest';
import {
  JOB_SHAPES,
  queueing,
  runLoop,
  SHAPES,
  steady,
  tailwatch,
  truthOf,
  withPeaks,
  withSpells,
} from '../../bench/support/closed-loop';
import { seeded } from '../../bench/support/random';

const draws = 50_000;

describe.each(Object.entries(SHAPES))('%s', (name, shape) => {
  const truth = truthOf(steady(shape), seeded(name), { draws });
  const p99 = truth.at(0.99);
  const loop = (setup) =>
    runLoop(
      { day: steady(shape), method: tailwatch(), samples: 500, startMs: truth.at(0.9), ...setup },
      seeded(name),
    );

  test.each([
    ['at p90', truth.at(0.9)],
    ['30 times too long', 30 * p99],
  ])('from a limit %s, the advice ends close above p99', async (_, startMs) => {
    const limitMs = (await loop({ startMs })).at(-1);
    expect(truth.above(limitMs)).toBeLessThanOrEqual(0.01);
    expect(limitMs / p99).toBeLessThanOrEqual(2.2);
  });

  test('with 0.8% of calls hanging, the limit stops growing', async () => {
    expect(Math.max(...(await loop({ hangs: 0.008, rounds: 30 })))).toBeLessThanOrEqual(
      Math.max(130_000, 4 * p99),
    );
  });

  test('with 2% hanging, the limit comes back and stays there', async () => {
    const late = (await loop({ hangs: 0.02, rounds: 30, samples: 1_000 })).slice(12);
    expect(truth.above(Math.min(...late))).toBeLessThanOrEqual(0.01);
    expect(Math.max(...late) / p99).toBeLessThanOrEqual(2.5);
  });

  test('with 2% hanging, an auto limit never climbs', async () => {
    const limits = await loop({ hangs: 0.02, samples: 2_000, method: tailwatch({ autoMaxMs: 600_000 }) });
    expect(truth.above(limits.at(-1))).toBeLessThanOrEqual(0.01);
    expect(Math.max(...limits) / p99).toBeLessThanOrEqual(3);
  });
});

test.each([
  ['slow spells do not count', (day) => withSpells(day)],
  ['daily peaks do', (day) => withSpells(withPeaks(day))],
])('%s', async (name, vary) => {
  const day = vary(steady(SHAPES['log-normal']));
  const truth = truthOf(day, seeded(name), { draws });
  const setup = { day, method: tailwatch(), samples: 2_000, startMs: 60_000, rounds: 20 };
  const late = (await runLoop(setup, seeded(name))).slice(7);
  expect(truth.above(Math.min(...late))).toBeLessThanOrEqual(0.01);
  expect(Math.max(...late) / truth.at(0.99)).toBeLessThanOrEqual(1.7);
});

test('a deadline allows for a queue', async () => {
  const day = queueing(JOB_SHAPES['jobs of about 21 s']);
  const setup = { day, method: tailwatch({ kind: 'job' }), samples: 500, startMs: 600_000 };
  const limitMs = (await runLoop(setup, seeded('queue'))).at(-1);
  expect(limitMs).toBeLessThan(600_000);
  expect(truthOf(day, seeded('queue'), { draws, samples: 500 }).above(limitMs)).toBeLessThanOrEqual(
    1 / 2_000,
  );
});
