import { once } from 'node:events';
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';
import { expect, vi } from 'vitest';
import { later } from './harness';

const flat = (pairs = []) =>
  Object.fromEntries(pairs.map(({ key, value }) => [key, Object.values(value)[0]]));

/** Records OTLP requests. Set `status` to refuse them, or to 0 to leave them hanging. */
export async function startReceiver() {
  const byId = new Map();
  const state = { status: 200, requests: [], raw: '' };
  const server = createServer((request, response) => {
    void text(request).then(
      (body) => {
        state.requests.push({ url: request.url, headers: request.headers });
        if (state.status === 0) return;
        response.writeHead(state.status).end('{}');
        if (state.status !== 200) return;
        state.raw += body;
        for (const { resource, scopeSpans } of JSON.parse(body).resourceSpans) {
          for (const span of scopeSpans.flatMap((scope) => scope.spans)) {
            byId.set(span.spanId, {
              ...span,
              ms: Number(BigInt(span.endTimeUnixNano) - BigInt(span.startTimeUnixNano)) / 1e6,
              attributes: flat(span.attributes),
              resource: flat(resource.attributes),
              events: span.events.map((event) => ({ name: event.name, ...flat(event.attributes) })),
            });
          }
        }
      },
      () => {},
    );
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  later(() => server.close().closeAllConnections());

  const spans = () => [...byId.values()];
  const named = (name) => spans().filter((span) => span.name === name);
  const calls = (tool) => named(tool ? `tools/call ${tool}` : 'tools/call');
  return Object.assign(state, {
    endpoint: `http://127.0.0.1:${server.address().port}`,
    spans,
    named,
    calls,
    outcomes: (tool) => calls(tool).map((span) => span.attributes['tailwatch.outcome']),
    heartbeat: () => named('tailwatch.heartbeat').at(-1),
    async first(name) {
      // Unlike `expect.poll`, this works in concurrent tests.
      await vi.waitFor(() => expect(named(name).length, name).toBeGreaterThan(0), {
        timeout: 30_000,
        interval: 25,
      });
      return named(name)[0];
    },
  });
}
