/** A preload that makes timers of under a second fire at once. The clock of `fetch` counts such ticks, so its 300 s pass in about one. */
const { setTimeout: slow } = globalThis;
globalThis.setTimeout = (callback, ms, ...args) => slow(callback, ms < 1_000 ? 1 : ms, ...args);
