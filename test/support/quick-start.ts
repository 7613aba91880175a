/**
 * Node flags that keep V8 from optimising PGlite's WebAssembly. That takes two thirds of the CPU of a database's
 * start, and pays off only under load, so benchmarks and the slow suite's load tests go without them.
 */
export const QUICK_START = ['--no-wasm-dynamic-tiering', '--no-wasm-tier-up'];
