const unitOf = (ms: number): number => 10 ** (Math.floor(Math.log10(ms)) - 1);

/** Rounds up to two significant digits. */
export const roundUp = (ms: number): number => Math.ceil(ms / unitOf(ms) - 1e-9) * unitOf(ms);

/** Rounds down to two significant digits, and to a whole number. */
export const roundDown = (ms: number): number => Math.floor(Math.floor(ms / unitOf(ms) + 1e-9) * unitOf(ms));
