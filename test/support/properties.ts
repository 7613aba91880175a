import fc from 'fast-check';

/** The same cases in every run, unless SEED asks for others. */
export function check(property, numRuns = 300) {
  return fc.assert(property, { seed: Number(process.env.SEED ?? 1), numRuns });
}
