import { Worker } from 'node:worker_threads';
import type { Destination } from './destination.js';
import { withTime } from './send.js';

const SOURCE = `
const { destination: { url, headers }, bodies, state } = require('node:worker_threads').workerData;
const { request } = require(url.startsWith('https:') ? 'node:https' : 'node:http');
const send = (body) => new Promise((resolve, reject) => {
  request(url, { method: 'POST', headers }, (response) => {
    response.resume();
    if (response.statusCode < 300) resolve(); else reject();
  }).on('error', reject).end(body);
});
(async () => {
  for (const body of bodies) {
    await send(body);
    Atomics.add(state, 1, 1);
  }
})().catch(() => {}).then(() => {
  Atomics.store(state, 0, 1);
  Atomics.notify(state, 0);
});
`;

/**
 * Sends from a worker thread while this one waits, and returns how many bodies were accepted. After
 * `process.exit()` the event loop never turns again, so nothing asynchronous would leave.
 */
export function postBlocking(destination: Destination, bodies: Uint8Array[], timeoutMs: number): number {
  const state = new Int32Array(new SharedArrayBuffer(8));
  // The worker gets no flags and no NODE_OPTIONS, since the application's preloads would cost more than the export.
  const env = { ...process.env, NODE_OPTIONS: '' };
  const workerData = { destination: withTime(destination), bodies, state };
  const worker = new Worker(SOURCE, { eval: true, execArgv: [], env, workerData });
  worker.on('error', () => {}).unref();
  Atomics.wait(state, 0, 0, timeoutMs);
  void worker.terminate();
  return Atomics.load(state, 1);
}
