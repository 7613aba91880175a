import { install } from './steps.mjs';

install();
await import('./build.mjs');
// npm runs scripts from the package's root; a relative --data means where the user typed it.
process.chdir(process.env.INIT_CWD ?? '.');
await import('../dist/cli/main.js');
