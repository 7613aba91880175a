/** The time that tracing adds to a call, and the shim's memory while the dashboard is down. */
import { execFileSync } from 'node:child_process';
import path from 'node:path';
import { freePort } from '../test/support/postgres';
import { nearestRank } from '../test/support/spans';
import { installPeer } from './support/peers';

const ROUNDS = 5;
const peers = installPeer('@sentry/node@11.27.0');

const loop = path.join(import.meta.dirname, 'support/call-loop.mjs');
const run = (order) =>
  JSON.parse(
    execFileSync(process.execPath, ['--expose-gc', loop, JSON.stringify({ peers, ...order })], {
      env: {},
      stdio: 'pipe',
    }),
  );

const CASES = [
  [1, 'none'],
  [1, 'shim'],
  [1, 'sentry'],
  [2, 'none'],
  [2, 'shim'],
  [2, 'sentry'],
  [2, 'built-in'],
];
// In turns, so that a change in the machine's speed meets every case alike.
const rounds = Array.from({ length: ROUNDS }, () =>
  CASES.map(([sdk, tracing]) => run({ sdk, tracing, calls: 20_000 })),
);
const median = (at) =>
  nearestRank(
    rounds.map((round) => round[at].microseconds),
    50,
  );
console.table(
  CASES.map(([sdk, tracing], at) => ({
    sdk,
    tracing,
    'µs a call': Math.round(median(at)),
    'µs added': Math.round(median(at) - median(CASES.findIndex((other) => other[0] === sdk))),
    'bytes exported a call': Math.round(rounds[0][at].bytes),
  })),
);

const endpoint = `http://127.0.0.1:${await freePort()}`;
const runs = (tracing) =>
  Array.from({ length: 3 }, () => run({ sdk: 1, tracing, calls: 1_000_000, endpoint }));
const [bare, shimmed] = [runs('none'), runs('shim')];
const added = (when, key) =>
  Math.round(
    Math.max(...shimmed.map((one) => one[when][key])) - Math.min(...bare.map((one) => one[when][key])),
  );
const worst = (when) => ({
  'heap added, MB': added(when, 'heapMb'),
  'peak resident added, MB': added(when, 'peakMb'),
});
console.table({ 'half a million calls': worst('halfway'), 'a million calls': worst('end') });
