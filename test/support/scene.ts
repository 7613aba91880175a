import { group, heartbeat, id, job, many, span } from './spans';

export const AWKWARD = `<img src=x onerror=alert(1)> a/b?c#d 100%25 "写真" 'שלום' \\ &`;

/** Fills a running dashboard with something for every page: a bad deploy of a server whose every name is awkward. */
export async function setScene(dashboard, now = Date.now()) {
  const [name, tool, version] = ['server', 'tool', 'v2'].map((word) => `${word} ${AWKWARD}`);
  const of = (spans, own, instance = own) =>
    group(spans, name, { 'service.version': own, 'service.instance.id': instance });
  // The server's name marks these spans as the shim's, whose error text is kept whole.
  const shim = { 'tailwatch.server.name': name, 'tailwatch.limit_ms': 2_000 };
  const call = { tool, ms: 300, with: { ...shim, 'tailwatch.client.name': AWKWARD } };
  const song = job(now - 60_000);
  const traceId = id(16);
  const resourceSpans = [
    of(
      many(600, (at) => ({ ...call, end: now - 20_000 - at * 6_000 })),
      'v1',
    ),
    of(
      many(40, (at) => ({ ...call, end: now - at * 100 })),
      'v1',
    ),
    of(
      many(20, (at) => ({
        ...call,
        end: now - 1 - at * 200,
        ms: 2_000,
        outcome: 'timeout',
        traceId: at ? id(16) : traceId,
        status: { code: 2, message: AWKWARD },
      })),
      version,
    ),
    group([
      span({ end: now - 2_100, ms: 500, traceId }),
      span({ end: now, with: { 'mcp.method.name': 'ping' } }),
      song.step('started', 0),
      heartbeat({
        end: now,
        sequence: 1,
        intervalMs: 600_000,
        jobs: [song.listed({ value: 1, total: 4 })],
        circuits: [{ 'gen_ai.tool.name': 'search', 'tailwatch.circuit.state': 'closed' }],
      }),
    ]),
  ];
  const { partialSuccess } = await (await dashboard.send({ resourceSpans })).json();
  if (partialSuccess?.errorMessage) throw new Error(partialSuccess.errorMessage);
  return { name, tool, version, jobId: song.id, traceId };
}
