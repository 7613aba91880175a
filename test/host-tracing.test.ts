import { once } from 'node:events';
import { createServer } from 'node:http';
import { buffer } from 'node:stream/consumers';
import { afterEach, expect, test } from 'vitest';
import { cleanUp, later } from '../shim/test/support/harness';
import { EVERYWHERE, runTracedApp } from '../shim/test/support/traced';
import { useStore } from './support/store';

const store = useStore('pglite');
afterEach(cleanUp);

async function startIngest() {
  const server = createServer(async (request, response) => {
    const body = await buffer(request);
    store.now = Date.now();
    const { status } = await store.post(body, { 'content-type': request.headers['content-type'] });
    response.writeHead(status).end();
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  later(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${server.address().port}`;
}

test.each([
  { builtIn: ['servers', 'clients'], shimmed: EVERYWHERE, encoding: 'http' },
  { builtIn: ['servers', 'clients'], shimmed: ['clients'], encoding: 'http' },
  { builtIn: ['servers', 'clients'], shimmed: ['clients', 'front'], encoding: 'proto' },
  { builtIn: ['servers'], shimmed: ['clients', 'front'], encoding: 'http' },
  { builtIn: ['servers', 'clients'], shimmed: ['front', 'back'], encoding: 'http' },
])("each call counts once when the application's spans arrive too: %j", async ({ encoding, ...setup }) => {
  const endpoint = await startIngest();
  const exportTo = { url: `${endpoint}/v1/traces`, encoding };
  await runTracedApp({ tracer: 'otel', sdk: 2, endpoint, exportTo, ...setup });
  store.now = Date.now();
  const { servers } = await store.fleet();
  expect(servers.reduce((sum, { calls }) => sum + calls, 0)).toBe(8);
  // Both sides of every call are stored, and each of the agent's steps is one trace with all that it caused.
  const [{ spans, traces }] = await store.rows(
    'select count(*)::int as spans, count(distinct trace_id)::int as traces from spans where tool_call',
  );
  expect({ spans, traces }).toEqual({ spans: 16, traces: 2 });
});
