/** One process of the demo fleet: `server.js NAME INSTANCE VERSION ENDPOINT`. It ends with its standard input. */
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { ENVIRONMENT, FLEET, type Scene } from './fleet';

const [name, instance, version = '', endpoint] = process.argv.slice(2);
const member = FLEET.find((candidate) => candidate.name === name);
if (!member) throw new Error(`The demo has no server named ${name}`);

// The story starts with the first call, however long the fleet takes to start.
let firstCallAt: number | undefined;
const scene = (): Scene => {
  firstCallAt ??= Date.now();
  return { seconds: (Date.now() - firstCallAt) / 1_000, instance: Number(instance), version };
};

const { serve } = await (member.sdk === 1 ? import('./serve-v1') : import('./serve-v2'));
const listener = await serve(
  { ...member, version },
  { ...member.options, endpoint, environment: ENVIRONMENT },
  scene,
);
process.stdin.on('end', () => process.exit());
if (listener) {
  process.stdin.resume();
  const http = createServer(listener).listen(0, '127.0.0.1', () => {
    console.log(`http://127.0.0.1:${(http.address() as AddressInfo).port}/mcp`);
  });
}
