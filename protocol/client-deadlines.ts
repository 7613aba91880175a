export * from '../shim/src/jobs/hold.ts';
