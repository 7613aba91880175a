/** A tool whose limit is set anew each round, from a day of calls that the last limit cut off. */
import { advise } from '../../lib/advice/advise';
import { chooseSamples } from '../../lib/advice/choose-samples';
import { historyOf, needsOlder, olderOf, weekOf } from '../../lib/advice/history';
import { sift } from '../../lib/advice/sift';
import { cutAt } from '../../lib/advice/slices';
import { add, binOf } from '../../lib/model/histogram';
import { emptyTally } from '../../lib/model/tally';
import { DAY, HOUR, MINUTE } from '../../lib/model/time';
import { stepsIn } from '../../lib/store/rollups/grains';
import { nearestRank } from '../../test/support/spans';

export const ROUNDS = 12;
const START = 1_000 * DAY;

const normal = (random) => Math.sqrt(-2 * Math.log(random())) * Math.cos(2 * Math.PI * random());
const logNormal = (medianMs, spread) => (random) => medianMs * Math.exp(spread * normal(random));
const humps = (share, fast, slow) => (random) => (random() < share ? slow : fast)(random);
const between = (from, to, random) => from + (to - from) * random();

export const SHAPES = {
  'log-normal': logNormal(300, 0.8),
  Pareto: (random) => 200 / random() ** (1 / 1.5),
  'two humps, 85% and 15%': humps(0.15, logNormal(200, 0.3), logNormal(3_000, 0.3)),
  'two humps, 97% and 3%': humps(0.03, logNormal(30, 0.3), logNormal(4_000, 0.3)),
  'calls of 40 to 180 s': (random) => between(40_000, 180_000, random),
};

export const JOB_SHAPES = {
  'jobs of 40 to 180 s': SHAPES['calls of 40 to 180 s'],
  'jobs of about 21 s': logNormal(21_000, 0.2),
  'jobs of about 60 s, widely spread': logNormal(60_000, 0.8),
};

/** A day is its calls in the order of their arrival: when each came, how long it needs, and whether it is a healthy one. */
export const steady = (shape) => (count, random) => {
  const times = new Float64Array(count).map(() => DAY * random()).sort();
  return Array.from(times, (at) => ({ at, ms: shape(random), isBad: false, limitMs: 0 }));
};

/** On two days in seven, calls take 5 to 20 times as long for between 10 minutes and 3 hours. */
export const withSpells = (day) => (count, random) => {
  const calls = day(count, random);
  if (random() > 2 / 7) return calls;
  const [lengthMs, times] = [between(10 * MINUTE, 3 * HOUR, random), between(5, 20, random)];
  const from = between(0, DAY - lengthMs, random);
  for (const call of calls)
    if (call.at >= from && call.at < from + lengthMs)
      Object.assign(call, { ms: times * call.ms, isBad: true });
  return calls;
};

/** Each day, calls take 2.5 to 3.5 times as long for two hours, which begin between 13:30 and 14:30. */
export const withPeaks = (day) => (count, random) => {
  const [from, times] = [between(13.5 * HOUR, 14.5 * HOUR, random), between(2.5, 3.5, random)];
  const calls = day(count, random);
  for (const call of calls) if (call.at >= from && call.at < from + 2 * HOUR) call.ms *= times;
  return calls;
};

/**
 * Jobs wait for one of a few workers, which are busy 60% of the time. On two days in seven, a batch of up to five jobs a
 * worker arrives at once.
 */
export const queueing = (shape) => (count, random) => {
  const jobs = steady(shape)(count, random);
  const workers = Math.ceil(jobs.reduce((sum, { ms }) => sum + ms, 0) / (0.6 * DAY));
  const batch = random() < 2 / 7 ? Math.ceil(5 * workers * random()) : 0;
  const at = DAY * random();
  jobs.push(...Array.from({ length: batch }, () => ({ at, ms: shape(random) })));
  const free = Array(workers).fill(0);
  return jobs
    .toSorted((a, b) => a.at - b.at)
    .map((job) => {
      const worker = free.indexOf(Math.min(...free));
      free[worker] = Math.max(free[worker], job.at) + job.ms;
      return { at: job.at, ms: free[worker] - job.at };
    });
};

/** The true quantiles and tail of the healthy calls, from about a million draws. */
export function truthOf(day, random, { draws = 1_000_000, samples = 5_000 } = {}) {
  const healthy = [];
  while (healthy.length < draws)
    for (const { ms, isBad } of day(samples, random)) if (!isBad) healthy.push(ms);
  const sorted = new Float64Array(healthy).sort();
  return {
    at: (share) => sorted[Math.ceil(share * sorted.length) - 1],
    above: (ms) => 1 - (sorted.findLastIndex((value) => value <= ms) + 1) / sorted.length,
  };
}

/** Stands in for the rollups. All else is the dashboard's own code, in the order of `readHistory` and `adviseServers`. */
function rollups() {
  const [times, bins, known] = [[], [], new Map()];
  const firstFrom = (time) => {
    let [low, high] = [0, times.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      if (times[middle] < time) low = middle + 1;
      else high = middle;
    }
    return low;
  };
  const tallyOf = (first, end) => {
    const tally = emptyTally();
    for (let at = first; at < end; at++)
      add(bins[at] < 0 ? tally.timedOut : tally.finished, Math.abs(bins[at]), 1);
    return tally;
  };
  return {
    add: (at, ms, limitMs) => {
      times.push(at);
      bins.push(ms > limitMs ? -binOf(limitMs) : binOf(ms));
    },
    read: async (ranges) =>
      ranges.flatMap(({ from, to }) => {
        const [first, end] = [firstFrom(from), firstFrom(to)];
        const key = `${first} ${end}`;
        return first === end
          ? []
          : { from, to, tally: known.get(key) ?? known.set(key, tallyOf(first, end)).get(key) };
      }),
  };
}

/** `autoMaxMs` makes it an auto limit, which can try a longer deadline on a share of its calls. */
export const tailwatch =
  ({ kind = 'tool', autoMaxMs } = {}) =>
  () => {
    const { add: store, read } = rollups();
    let now = START;
    return async (calls, limitMs) => {
      for (const call of calls) store(now + call.at, call.ms, call.limitMs);
      now += DAY;
      const sieve = { leftOut: [], deploys: [], findsSpells: kind === 'tool', read, now };
      const historyFrom = async (slices) => historyOf(await sift(slices, sieve), sieve, []);
      const week = await read(cutAt(weekOf(now).range, weekOf(now).starts));
      let history = await historyFrom(week);
      const older = needsOlder(history, kind)
        ? await read(cutAt(olderOf(now), stepsIn(olderOf(now), DAY)))
        : [];
      if (older.length > 0) history = await historyFrom([...older, ...week]);
      const past = history.periods.map(({ tally }) => tally);
      const advice = advise(chooseSamples(history.periods, now, kind).tally, {
        limitMs,
        kind,
        autoMaxMs,
        past,
      });
      return { ...advice, timeoutMs: Math.min(advice.timeoutMs ?? limitMs, autoMaxMs ?? Infinity) };
    };
  };

const simple = (rule) => () => (calls, limitMs) => ({
  timeoutMs: rule(
    calls.map(({ ms }) => ms),
    limitMs,
  ),
});
const ofAllSpans = (durations, limitMs) => Math.min(limitMs, nearestRank(durations, 99));

export const SIMPLE_METHODS = {
  'p99 of successes': simple((durations, limitMs) =>
    nearestRank(
      durations.filter((ms) => ms <= limitMs),
      99,
    ),
  ),
  'p99 of all spans': simple(ofAllSpans),
  '1.5 × p99': simple((durations, limitMs) => 1.5 * ofAllSpans(durations, limitMs)),
};

/** The limit after each round. */
export async function runLoop({ day, method, samples, startMs, hangs = 0, rounds = ROUNDS }, random) {
  const next = method();
  const limits = [];
  for (let limitMs = startMs, trial; limits.length < rounds; limits.push(limitMs)) {
    const calls = day(samples, random);
    for (const call of calls) {
      if (random() < hangs) call.ms = Infinity;
      call.limitMs = trial && random() < trial.share ? trial.timeoutMs : limitMs;
    }
    const advice = await next(calls, limitMs);
    [limitMs, trial] = [advice.timeoutMs ?? limitMs, advice.trial];
  }
  return limits;
}
