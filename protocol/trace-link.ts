export * from '../shim/src/trace-link.ts';
