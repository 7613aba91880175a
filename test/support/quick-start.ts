/**
 * Node flags that keep V8 from optimising PGlite's WebAssembly. That takes two thirds of the CPU of a database's
 * start, and pays off only under load, so the dashboards of benchmarks and of load tests go without them.
 */
export const QUICK_START = ['--no-wasm-dynamic-tiering', '--no-wasm-tier-up'];
