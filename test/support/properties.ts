import fc from 'fast-check';

/** The same cases in every run, unless SEED asks for others. */
const seed = Number(process.env.SEED ?? 1);

export function check(property, numRuns = 300) {
  void fc.assert(property, { seed, numRuns });
}

/** For a property whose runs are costly. RUNS asks for more of them. */
export const checkAsync = (property, numRuns) =>
  fc.assert(property, { seed, numRuns: Number(process.env.RUNS ?? numRuns) });
