/**
 * Where each way of setting a timeout ends up, in a closed loop. RUNS sets how many runs a case has, SEED their random
 * numbers, and ONLY picks the tables whose title matches it. It exits with 1 if a target is missed.
 */
import { nearestRank } from '../test/support/spans';
import {
  JOB_SHAPES,
  queueing,
  ROUNDS,
  runLoop,
  SHAPES,
  SIMPLE_METHODS,
  steady,
  tailwatch,
  truthOf,
  withPeaks,
  withSpells,
} from './support/closed-loop';
import { seeded } from './support/random';

const { SEED = '', ONLY = '' } = process.env;
const RUNS = Number(process.env.RUNS) || 40;
const FLOOR_MS = 1_000;
const STARTS = { p90: (truth) => truth.at(0.9), '30 × p99': (truth) => 30 * truth.at(0.99) };

/** `cut` is the share of good calls that 95% of runs stay within, and `ratio` the median limit over the true p99. */
async function table(title, { shapes = SHAPES, dayOf, methods, sizes = [500, 5_000], meets, ...setup }) {
  if (!new RegExp(ONLY).test(title)) return;
  const rows = {};
  for (const [name, shape] of Object.entries(shapes)) {
    const day = dayOf(shape);
    for (const samples of sizes) {
      const truth = truthOf(day, seeded(name), { samples });
      const p99 = truth.at(0.99);
      const row = (rows[`${name}, ${samples} a round`] = {});
      for (const [label, method] of Object.entries(methods)) {
        const ends = [];
        // Half of the runs start too short, and half too long. The median is that of the worse half.
        for (const [start, startOf] of Object.entries(STARTS)) {
          const random = seeded(`${SEED} ${title} ${name} ${samples} ${start}`);
          const own = [];
          while (own.length < RUNS / 2)
            own.push(
              (await runLoop({ ...setup, day, method, samples, startMs: startOf(truth) }, random)).at(-1),
            );
          ends.push(own);
        }
        const cut = truth.above(nearestRank(ends.flat(), 5));
        const medianMs = Math.max(...ends.map((own) => nearestRank(own, 50)));
        const isMissed = label.startsWith('Tailwatch') && !meets({ cut, medianMs, p99, samples });
        if (isMissed) process.exitCode = 1;
        row[label] = `${(100 * cut).toFixed(2)}%, ${(medianMs / p99).toFixed(2)}${isMissed ? ' MISSED' : ''}`;
      }
    }
  }
  console.log(`${title}, after ${setup.rounds ?? ROUNDS} rounds`);
  console.table(rows);
}

const within =
  (times) =>
  ({ cut, medianMs, p99 }) =>
    cut <= 0.01 && medianMs <= Math.max(times * p99, FLOOR_MS);
const tool = {
  methods: { Tailwatch: tailwatch(), '1.5 × p99': SIMPLE_METHODS['1.5 × p99'] },
  meets: (result) => within(result.samples < 5_000 ? Infinity : 1.5)(result),
};
const both = { Tailwatch: tailwatch(), 'Tailwatch, auto': tailwatch({ autoMaxMs: 3_600_000 }) };

console.log('Good calls cut off in the worst of 95% of runs, and the median limit over the healthy p99');
await table('Steady calls', { ...tool, dayOf: steady, methods: { ...both, ...SIMPLE_METHODS } });
await table('Slow spells', { ...tool, dayOf: (shape) => withSpells(steady(shape)) });
await table('Daily peaks', { ...tool, dayOf: (shape) => withPeaks(steady(shape)) });
await table('Peaks and spells', { ...tool, dayOf: (shape) => withSpells(withPeaks(steady(shape))) });
await table('2% hanging', {
  dayOf: steady,
  methods: both,
  hangs: 0.02,
  rounds: 2 * ROUNDS,
  meets: within(2.5),
});
await table('Queueing jobs', {
  shapes: JOB_SHAPES,
  dayOf: queueing,
  methods: { Tailwatch: tailwatch({ kind: 'job' }), 'As a tool': tailwatch() },
  meets: ({ cut }) => cut <= 1 / 2_000,
});
