/** Where each way of setting a timeout ends up, in a closed loop. RUNS sets how many runs a case has. */
import { nearestRank } from '../test/support/spans';
import { METHODS, ROUNDS, runLoop, SHAPES, truthOf } from './support/closed-loop';
import { seeded } from './support/random';

const RUNS = Number(process.env.RUNS) || 100;
const percent = (share) => `${(100 * share).toFixed(1)}%`;
const runs = (setup, seed) => {
  const random = seeded(seed);
  return Array.from({ length: RUNS }, () => runLoop(setup, random));
};
const truths = new Map(Object.entries(SHAPES).map(([name, shape]) => [name, truthOf(shape, seeded(name))]));

for (const samples of [500, 5_000]) {
  const rows = {};
  for (const [name, shape] of Object.entries(SHAPES)) {
    const truth = truths.get(name);
    for (const [start, startMs] of Object.entries({ p90: truth.at(0.9), '30 × p99': 30 * truth.at(0.99) })) {
      const row = (rows[`${name}, from ${start}`] = {});
      for (const [label, method] of Object.entries(METHODS)) {
        const ends = runs({ shape, method, samples, startMs }, `${name} ${start} ${samples}`).map((limits) =>
          limits.at(-1),
        );
        row[label] =
          `${percent(truth.above(nearestRank(ends, 5)))}, ${(nearestRank(ends, 50) / truth.at(0.99)).toFixed(2)}`;
      }
    }
  }
  console.log(
    `${ROUNDS} rounds of ${samples}: good calls cut off in the worst of 95% of runs, and the median limit over the true p99`,
  );
  console.table(rows);
}

const rows = {};
for (const [name, shape] of Object.entries(SHAPES)) {
  for (const hangs of [0.008, 0.02]) {
    const row = (rows[`${name}, ${percent(hangs)} hang`] = {});
    for (const samples of [500, 5_000]) {
      const setup = {
        shape,
        method: METHODS.Tailwatch,
        samples,
        startMs: truths.get(name).at(0.9),
        hangs,
        rounds: 4 * ROUNDS,
      };
      const all = runs(setup, `${name} ${hangs} ${samples}`);
      const seconds = (round, rank) =>
        (
          nearestRank(
            all.map((limits) => limits[round - 1]),
            rank,
          ) / 1_000
        ).toFixed(0);
      row[samples] = [ROUNDS, 2 * ROUNDS, 4 * ROUNDS]
        .map((round) => `${seconds(round, 50)} (${seconds(round, 100)})`)
        .join(', ');
    }
  }
}
console.log('With calls that hang: the median (and longest) limit in seconds, after 12, 24 and 48 rounds');
console.table(rows);
