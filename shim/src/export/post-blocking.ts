import { Worker } from 'node:worker_threads';
import type { Destination } from './destination.js';
import { packBody, requestOptions } from './send.js';

// The worker can load only Node's own modules, since an application's bundle has no file for ours or a library's.
const SOURCE = `
const { url: address, proxy, options, bodies, state } = require('node:worker_threads').workerData;
const { once } = require('node:events');
const url = new URL(address);
const { urlToHttpOptions } = require('node:url');
const request = (to, more) => require(to.startsWith('https:') ? 'node:https' : 'node:http').request(to, more);
const tlsNameOf = (to) => {
  const { hostname: host } = urlToHttpOptions(new URL(to));
  return { host, servername: require('node:net').isIP(host) ? '' : host };
};
const askProxy = ({ headers, ...more }) =>
  request(proxy.origin, { ...tlsNameOf(proxy.origin), ...more, headers: { ...headers, ...proxy.headers } });

async function open() {
  const method = 'POST';
  if (!proxy) return request(address, { ...options, method });
  const headers = { ...options.headers, host: url.host };
  const { auth, path } = urlToHttpOptions(url);
  if (url.protocol === 'http:') return askProxy({ method, auth, path: url.origin + path, headers });
  const host = url.hostname + ':' + (url.port || 443);
  const tunnel = askProxy({ method: 'CONNECT', path: host, headers: { host } });
  const [{ statusCode }, socket] = await once(tunnel.end(), 'connect');
  if (statusCode !== 200) throw new Error();
  const createConnection = () => require('node:tls').connect({ ...options, ...tlsNameOf(address), socket });
  return request(address, { method, headers, createConnection });
}

(async () => {
  for (const body of bodies) {
    const [response] = await once((await open()).end(body), 'response');
    if (response.resume().statusCode >= 300) return;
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
  // Node's own support for proxies is off too, since the destination has decided that.
  const env = { ...process.env, NODE_OPTIONS: '', NODE_USE_ENV_PROXY: '' };
  const { url, proxy } = destination;
  const [options, packed] = [
    requestOptions(destination, 'POST'),
    bodies.map((body) => packBody(destination, body)),
  ];
  const workerData = { url, proxy, options, bodies: packed, state };
  const worker = new Worker(SOURCE, { eval: true, execArgv: [], env, workerData });
  worker.on('error', () => {}).unref();
  Atomics.wait(state, 0, 0, timeoutMs);
  void worker.terminate();
  return Atomics.load(state, 1);
}
