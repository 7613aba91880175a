export * from '../shim/src/fields.ts';
