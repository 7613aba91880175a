/** What a source cannot show never passes for a success. */
import { describe, expect, test } from 'vitest';
import { adviseFleet } from '../lib/advice/advise-fleet';
import { TOOLS } from '../lib/api/mcp/tools';
import { HOUR } from '../lib/model/time';
import { compareVersions } from '../lib/views/deploys/compare';
import { collectMetrics } from '../lib/views/metrics/collect';
import { exposition } from '../lib/views/metrics/exposition';
import { attributes, heartbeat, many, span } from './support/spans';
import { ENGINES, NOW, useStore } from './support/store';

const end = NOW - 1_000;
const FASTMCP = { 'fastmcp.server.name': 'docs' };
const TOOLHIVE = { 'mcp.server.name': 'docs' };

describe.each(ENGINES)('failures that are not visible, on %s', (engine) => {
  const store = useStore(engine);
  const send = (spans, version) => {
    const resource = { attributes: attributes({ 'service.name': 'docs', 'service.version': version }) };
    return store.post(JSON.stringify({ resourceSpans: [{ resource, scopeSpans: [{ spans }] }] }));
  };
  const callersOf = (spans, fields) =>
    spans.map(({ traceId, parentSpanId }) =>
      span({ end, kind: 3, traceId, spanId: parentSpanId, ...fields }),
    );
  const withParents = (count, fields) => many(count, { parentSpanId: 'ab'.repeat(8), ...fields });
  const advice = async () => (await adviseFleet(store.db, {}, store.now)).advice[0];
  const compare = async () => compareVersions(store.db, await store.find(), {}, store.now);

  test('a gateway alone gives no zero, in the API, the MCP tools or the metrics', async () => {
    await send(many(20, { end, with: TOOLHIVE }));
    expect(await store.server()).toMatchObject({
      timeoutRate: null,
      notVisible: { timeouts: 20, toolErrors: 20, rpcErrors: 20 },
      lowerBound: { p50: true, p95: true, p99: true },
      status: {
        kind: 'unverified',
        reason: '20 calls in 5 min; timeouts, isError results and JSON-RPC errors are not visible',
      },
    });
    const answer = await TOOLS.fleet_health.answer({ db: store.db, query: store.query(''), now: store.now });
    expect(answer.servers.items).toMatchObject([{ timeouts: 'not visible', errors: 'not visible' }]);
    const metrics = exposition(
      await collectMetrics({ ...store, now: () => store.now, evaluatedAt: () => 0 }),
    ).toString();
    expect(metrics).toMatch(/^tailwatch_not_visible_ratio\{.*failure="tool_error"\} 1$/m);
    expect(metrics).toMatch(/outcome="rejected"\} 0$/m);
    expect(metrics).not.toMatch(/outcome="(timeout|client_timeout|error)"|^tailwatch_timeout_ratio/m);
  });

  test('calls that were all refused do not read as "none failed"', async () => {
    await send(many(3, { end, with: { ...TOOLHIVE, 'http.response.status_code': 403 } }));
    expect((await store.server()).status.reason).toBe('3 of 3 calls refused as invalid in 5 min');
  });

  test("a mix of sources says how many calls hide what, until their callers' spans arrive", async () => {
    const blind = withParents(4, { end, with: FASTMCP });
    await send([...blind, ...many(96, (at) => ({ end, ms: at < 90 ? 10 : 100 * at }))]);
    expect(await store.server()).toMatchObject({
      timeoutRate: 0,
      lowerBound: { p50: false, p99: true },
      status: { kind: 'healthy', reason: '100 calls in 5 min; timeouts are not visible in 4 of 100 calls' },
    });
    await send(callersOf(blind));
    const server = await store.server();
    expect([server.notVisible, server.lowerBound.p99, server.status.reason]).toEqual([
      undefined,
      false,
      '100 calls in 5 min, none failed',
    ]);
  });

  test("Shinzo's spans count only until the shim reports the same calls", async () => {
    const shinzo = (at) => span({ end: at, kind: 1, with: { 'mcp.tool.name': 'search' } });
    await store.send([heartbeat({ end: end - 5_000, sequence: 1 })]);
    await send([shinzo(end - 60_000), shinzo(end), span({ end, outcome: 'error' })]);
    expect(await store.server()).toMatchObject({ calls: 2, outcomes: { error: 1 }, blindCalls: 1 });
  });

  test('advice gives no limit, until enough newer calls can show timeouts', async () => {
    await send(many(400, { end: end - 30 * HOUR, ms: 2_000, with: FASTMCP }));
    expect(await advice()).toMatchObject({
      verdict: 'not_visible',
      timeoutMs: null,
      p99Ms: null,
      reason: expect.stringContaining('p99 is 2 s or more'),
    });
    await send(many(300, { end, ms: 2_000 }));
    expect(await advice()).toMatchObject({ verdict: 'set', samples: 300, timeoutMs: 2_500 });
  });

  test('advice to raise a limit stands', async () => {
    const timedOut = { ...FASTMCP, 'error.type': 'timeout' };
    await send([
      ...many(300, { end, ms: 900, with: FASTMCP }),
      ...many(30, { end, ms: 1_000, with: timedOut }),
    ]);
    expect(await advice()).toMatchObject({
      verdict: 'raise',
      reason: expect.stringContaining('may need more'),
    });
  });

  test("a release is not called better for hiding its timeouts, until its callers' spans arrive", async () => {
    await send(
      many(200, (at) => ({ end: end - HOUR, ms: 900, outcome: at < 40 ? 'timeout' : 'ok' })),
      '1',
    );
    const blind = withParents(200, { end, ms: 100, with: FASTMCP });
    await send(blind, '2');
    expect(await compare()).toMatchObject({
      verdict: 'not_visible',
      notVisible: ['timeouts'],
      tools: [
        { reason: 'nothing looks worse, but timeouts are not visible', candidate: { timeoutRate: null } },
      ],
    });
    await send(callersOf(blind, { ms: 100 }));
    expect(await compare()).toMatchObject({
      verdict: 'better',
      notVisible: [],
      tools: [{ candidate: { timeoutRate: 0 } }],
    });
  });

  test('a release is neither worse nor the same for showing timeouts that the base hid', async () => {
    await send(many(200, { end: end - HOUR, with: FASTMCP }), '1');
    await send(
      many(200, (at) => ({ end, outcome: at < 40 ? 'timeout' : 'ok' })),
      '2',
    );
    expect(await compare()).toMatchObject({ verdict: 'not_visible', notVisible: ['timeouts'] });
  });

  test('a release that shows no failure is as good as a base that hid them', async () => {
    await send(many(200, { end: end - HOUR, with: FASTMCP }), '1');
    await send(many(200, { end }), '2');
    expect(await compare()).toMatchObject({ verdict: 'same', notVisible: ['timeouts'] });
  });
});
