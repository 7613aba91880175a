/** A tool whose limit is set anew each round, from calls that the last limit cut off. */
import { advise } from '../../lib/advice/advise';
import { chooseSamples } from '../../lib/advice/choose-samples';
import { add, binOf } from '../../lib/model/histogram';
import { emptyTally } from '../../lib/model/tally';
import { DAY } from '../../lib/model/time';
import { nearestRank } from '../../test/support/spans';

export const ROUNDS = 12;

const normal = (random) => Math.sqrt(-2 * Math.log(random())) * Math.cos(2 * Math.PI * random());
const logNormal = (medianMs, spread) => (random) => medianMs * Math.exp(spread * normal(random));
const humps = (share, fast, slow) => (random) => (random() < share ? slow : fast)(random);

export const SHAPES = {
  'log-normal': logNormal(300, 0.8),
  Pareto: (random) => 200 / random() ** (1 / 1.5),
  'two humps, 85% and 15%': humps(0.15, logNormal(200, 0.3), logNormal(3_000, 0.3)),
  'two humps, 97% and 3%': humps(0.03, logNormal(30, 0.3), logNormal(4_000, 0.3)),
  'jobs of 40 to 180 s': (random) => 40_000 + 140_000 * random(),
};

/** The true quantiles and tail of a shape, from a million draws. */
export function truthOf(shape, random, draws = 1_000_000) {
  const sorted = Float64Array.from({ length: draws }, () => shape(random)).sort();
  return {
    at: (share) => sorted[Math.ceil(share * draws) - 1],
    above: (ms) => 1 - (sorted.findLastIndex((value) => value <= ms) + 1) / draws,
  };
}

/** `days`: how many rounds, of a day each, it may look back on. */
const tailwatch = (days) => () => {
  const periods = [];
  return (durations, limitMs) => {
    const calm = emptyTally();
    for (const ms of durations)
      add(ms > limitMs ? calm.timedOut : calm.finished, binOf(Math.min(ms, limitMs)), 1);
    periods.unshift({ from: periods.length * DAY, calm, incident: emptyTally() });
    return advise(chooseSamples(periods.slice(0, days), periods.length * DAY).tally, { limitMs }).timeoutMs;
  };
};
const ofAllSpans = (durations, limitMs) => Math.min(limitMs, nearestRank(durations, 99));

export const METHODS = {
  Tailwatch: tailwatch(Infinity),
  'Tailwatch, one round at a time': tailwatch(1),
  'p99 of successes': () => (durations, limitMs) =>
    nearestRank(
      durations.filter((ms) => ms <= limitMs),
      99,
    ),
  'p99 of all spans': () => ofAllSpans,
  '1.5 × p99': () => (durations, limitMs) => 1.5 * ofAllSpans(durations, limitMs),
};

/** The limit after each round. */
export function runLoop({ shape, method, samples, startMs, hangs = 0, rounds = ROUNDS }, random) {
  const next = method();
  let limitMs = startMs;
  return Array.from({ length: rounds }, () => {
    const durations = Array.from({ length: samples }, () => (random() < hangs ? Infinity : shape(random)));
    return (limitMs = next(durations, limitMs) ?? limitMs);
  });
}
