import { describe, expect, test } from 'vitest';
import { METHODS, runLoop, SHAPES, truthOf } from '../../bench/support/closed-loop';
import { seeded } from '../../bench/support/random';

describe.each(Object.entries(SHAPES))('%s', (name, shape) => {
  const truth = truthOf(shape, seeded(name), 100_000);
  const loop = (setup) => runLoop({ shape, method: METHODS.Tailwatch, samples: 500, ...setup }, seeded(name));

  test.each([
    ['at p90', truth.at(0.9)],
    ['30 times too long', 30 * truth.at(0.99)],
  ])('from a limit %s, the advice ends close above p99', (_, startMs) => {
    const limitMs = loop({ startMs }).at(-1);
    expect(truth.above(limitMs)).toBeLessThanOrEqual(0.01);
    expect(limitMs / truth.at(0.99)).toBeLessThanOrEqual(2.2);
  });

  test.each([0.008, 0.02])('with %s of calls hanging, the limit stops growing', (hangs) => {
    const limits = loop({ startMs: truth.at(0.9), hangs, rounds: 30 });
    expect(Math.max(...limits)).toBeLessThanOrEqual(Math.max(130_000, 4 * truth.at(0.99)));
  });
});
