import { createHash } from 'node:crypto';

/** sfc32: a run draws billions of numbers, more than a 32-bit generator has. */
export function seeded(name) {
  const state = new Int32Array(new Uint8Array(createHash('sha256').update(name).digest()).buffer);
  return () => {
    const sum = (state[0] + state[1] + state[3]++) | 0;
    state[0] = state[1] ^ (state[1] >>> 9);
    state[1] = state[2] + (state[2] << 3);
    state[2] = ((state[2] << 21) | (state[2] >>> 11)) + sum;
    return ((sum >>> 0) + 0.5) / 2 ** 32;
  };
}

export function poisson(mean, random) {
  let count = 0;
  for (let term = Math.exp(-mean), left = random() - term; left > 0 && term > 0; left -= term)
    term *= mean / ++count;
  return count;
}
