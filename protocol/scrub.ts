export * from '../shim/src/scrub.ts';
