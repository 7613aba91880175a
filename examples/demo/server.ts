/** Runs one server of the demo: `server.js NAME INSTANCE VERSION ENDPOINT`. It ends with its standard input. */
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { ENVIRONMENT, FLEET, type CallContext } from './fleet';

const [name, instance, version = '', endpoint] = process.argv.slice(2);
const demo = FLEET.find((candidate) => candidate.name === name);
if (!demo) throw new Error(`The demo has no server named ${name}`);

// Scripted trouble is timed from the first call, however long the fleet takes to start.
let firstCallAt: number | undefined;
const callContext = (): CallContext => {
  firstCallAt ??= Date.now();
  return { seconds: (Date.now() - firstCallAt) / 1_000, instance: Number(instance), version };
};

const { serve } = await (demo.sdk === 1 ? import('./serve-v1') : import('./serve-v2'));
const listener = await serve(
  { ...demo, version },
  { ...demo.options, control: true, endpoint, environment: ENVIRONMENT },
  callContext,
);
process.stdin.on('end', () => process.exit());
if (listener) {
  process.stdin.resume();
  const http = createServer(listener).listen(0, '127.0.0.1', () => {
    console.log(`http://127.0.0.1:${(http.address() as AddressInfo).port}/mcp`);
  });
}
