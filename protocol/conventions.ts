export * from '../shim/src/conventions.ts';
