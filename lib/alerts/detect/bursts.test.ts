import { describe, expect, test } from 'vitest';
import { DAY, MINUTE, SECOND, TICK_MS } from '../../model/time';
import { timeoutSpike } from '../rules/timeout-spike';
import { checksFor } from '../state/checks';
import { judge } from '../state/judge';
import { baselineOf, usualRate } from './baseline';

const CHECKS = checksFor([], { name: 'any', environment: 'any' }, [timeoutSpike]);

const sliceAt = (from, width, calls, bad) => ({
  from,
  to: from + width,
  calls,
  ok: calls - bad,
  bad,
  timeouts: bad,
  rejected: 0,
});

/** A day in which each entry of `troubles` says how many minutes had how many timeouts. */
function learn(perMinute, ...troubles) {
  const counts = troubles.flatMap(([minutes, bad]) => Array.from({ length: minutes }, () => bad));
  const day = Array.from({ length: 1_440 }, (_, at) =>
    sliceAt(at * MINUTE, MINUTE, perMinute, at % 5 === 0 ? (counts[at / 5] ?? 0) : 0),
  );
  return baselineOf(day, [], [timeoutSpike]);
}

/** The seconds until the rule fires, if it does. Each number is one tick's timeouts. */
function secondsToFire(baseline, perTick, ticks, briefIncidents = 0) {
  const slices = [];
  for (const [at, bad] of ticks.entries()) {
    slices.unshift(sliceAt(DAY + at * TICK_MS, TICK_MS, Math.max(perTick, bad), bad));
    const evidence = {
      scopes: [{ kind: 'server', name: null, wait: false, slices, baseline }],
      notBefore: 0,
      briefIncidents: Array.from({ length: briefIncidents }, () => timeoutSpike.name),
    };
    if (judge([], evidence, CHECKS, slices[0].to).length > 0) return ((at + 1) * TICK_MS) / SECOND;
  }
  return undefined;
}

const lasting = (seconds, ...pattern) =>
  Array.from({ length: (seconds * SECOND) / TICK_MS }, (_, at) => pattern[at % pattern.length]);

describe('a quiet server', () => {
  const steady = learn(10, [68, 1], [2, 2]);
  const stalling = learn(10, [50, 1], [5, 2]);

  test('is known to be bursty from pairs of timeouts that its dispersion does not show', () => {
    expect(usualRate({ baseline: stalling }, timeoutSpike.name)).toMatchObject({ dispersion: 1, burstMs: 0 });
    expect(secondsToFire(stalling, 1, [3, 2, 0, 0])).toBeUndefined();
  });

  test('pages at once if its pairs are those of chance', () => {
    expect(secondsToFire(steady, 1, [3])).toBe(5);
  });

  test('pages for a total outage soon after it outlasts a stall', () => {
    expect(secondsToFire(stalling, 1, lasting(60, 1))).toBe(30);
  });
});

describe('a busy server', () => {
  // Its stalls take about 2 s of calls, or about 10 s.
  const shortStalls = learn(600, [170, 25]);
  const longStalls = learn(600, [40, 100]);
  const oneInFive = lasting(120, 10);

  test('is not made bursty by three bad minutes', () => {
    expect(secondsToFire(learn(600, [3, 50]), 50, oneInFive)).toBe(5);
  });

  test.each([
    ['one stall of 20 s', [50, 50, 50, 50, 0]],
    ['three stalls in half a minute', [50, 20, 0, 30, 0, 40, 0]],
  ])('with short stalls does not page for %s', (_, ticks) => {
    expect(secondsToFire(shortStalls, 50, ticks)).toBeUndefined();
  });

  test('with short stalls pages within a minute if one call in five times out, and sooner if all do', () => {
    expect(secondsToFire(shortStalls, 50, oneInFive)).toBe(45);
    expect(secondsToFire(shortStalls, 50, lasting(60, 50))).toBe(30);
  });

  test('is not judged by its moments if its stalls are long, or if its alerts are often brief', () => {
    const minute = oneInFive.slice(0, 12);
    expect(secondsToFire(longStalls, 50, minute)).toBeUndefined();
    expect(secondsToFire(shortStalls, 50, minute, 4)).toBe(45);
    expect(secondsToFire(shortStalls, 50, minute, 5)).toBeUndefined();
  });
});
