import { once } from 'node:events';
import { createServer } from 'node:http';
import { buffer } from 'node:stream/consumers';
import { afterEach, expect, test } from 'vitest';
import { flush, instrumentClient } from '../shim/src/index';
import { cleanUp, connect, later, WRAPPER } from '../shim/test/support/harness';
import { EVERYWHERE, runTracedApp } from '../shim/test/support/traced';
import { useStore } from './support/store';

const store = useStore('pglite');
afterEach(cleanUp);

async function startIngest(bodies = []) {
  const server = createServer(async (request, response) => {
    const body = await buffer(request);
    store.now = Date.now();
    const { status } = await store.post(body, { 'content-type': request.headers['content-type'] });
    bodies.push(body);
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
  { linked: true, builtIn: ['servers', 'clients'], shimmed: EVERYWHERE, encoding: 'http' },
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
  // The call with a hand-written tracestate drops an inherited link, and so leaves the linked trace.
  expect({ spans, traces }).toEqual({ spans: 16, traces: setup.linked ? 3 : 2 });
});

test.each([
  { guarded: false, shimmed: false },
  { guarded: false, shimmed: true },
  { guarded: true, shimmed: false },
  { guarded: true, shimmed: true },
])(
  "behind the wrapper a server stays in its caller's trace, and each call counts once: %j",
  async (setup) => {
    const bodies = [];
    const endpoint = await startIngest(bodies);
    const { call } = await connect({
      sdk: 2,
      transport: 'stdio',
      builtInTracing: true,
      order: setup.shimmed ? 'before' : 'never',
      options: { endpoint },
      env: { APPLICATION_TRACES: `${endpoint}/v1/traces` },
      through: [WRAPPER, 'wrap', '--endpoint', endpoint, '--', process.execPath],
      prepare: (client) => setup.guarded && instrumentClient(client, { endpoint }),
    });
    const [traceId, parentSpanId] = ['ab'.repeat(16), 'cd'.repeat(8)];
    const _meta = { traceparent: `00-${traceId}-${parentSpanId}-01`, tracestate: 'vendor=1' };
    await call('echo', { value: 'traced' }, { _meta });
    await call('seen');
    await flush(30_000);

    const ownSpan = (tool) =>
      bodies
        .flatMap((body) => JSON.parse(body).resourceSpans.flatMap(({ scopeSpans }) => scopeSpans))
        .flatMap(({ scope, spans }) => (scope.name === 'tailwatch-mcp' ? [] : spans))
        .find(({ name }) => name === `tools/call ${tool}`);
    await expect.poll(() => ownSpan('echo') && ownSpan('seen')).toBeDefined();
    expect(ownSpan('echo')).toMatchObject({ traceId, parentSpanId });
    // The server's shim takes away all that the guard and the wrapper added.
    expect(ownSpan('echo').traceState).toMatch(setup.shimmed ? /^vendor=1$/ : /^tailwatch=[\w-]+,vendor=1$/);
    expect(ownSpan('seen').parentSpanId === undefined).toBe(setup.shimmed);

    const stored =
      'select count(*)::int as spans, count(distinct trace_id)::int as traces from spans where tool_call';
    await expect.poll(() => store.rows(stored)).toEqual([{ spans: setup.guarded ? 6 : 4, traces: 2 }]);
    store.now = Date.now();
    const { servers } = await store.fleet();
    expect(servers.reduce((sum, { calls }) => sum + calls, 0)).toBe(2);
  },
);
