import { describe, expect, test } from 'vitest';
import { adviseServer } from '../lib/advice/advise-server';
import { DAY, floorTo, HOUR, iso, MINUTE } from '../lib/model/time';
import { applyRetention } from '../lib/store/db/retention';
import { chartServer } from '../lib/views/server/chart-server';
import { attributes, many, nearestRank, seeded, span } from './support/spans';
import { ENGINES, NOW, occurred, useStore } from './support/store';

const end = NOW - 1_000;

describe.each(ENGINES)('on %s', (engine) => {
  const store = useStore(engine);
  const advice = async () => adviseServer(store.db, await store.find(), store.now);

  test('the timeout rate and the latency cover the outcomes that they should', async () => {
    const counts = {
      ok: 90,
      error: 10,
      caller_error: 7,
      timeout: 3,
      client_timeout: 2,
      cancelled: 4,
      disconnected: 1,
      rejected: 20,
    };
    const ms = { ok: 100, timeout: 2_000, client_timeout: 2_000 };
    await store.send(
      Object.entries(counts).flatMap(([outcome, count]) =>
        many(count, { end, outcome, ms: ms[outcome] ?? 1 }),
      ),
    );
    await store.send(many(500, { end, ms: 1, with: { 'mcp.method.name': 'ping' } }));
    await store.send([
      span({ end, with: { 'tailwatch.role': 'input_required' } }),
      span({ end, with: { 'tailwatch.role': 'duplicate' } }),
    ]);

    const server = await store.server();
    expect(occurred(server)).toEqual(counts);
    expect(server).toMatchObject({
      calls: 137,
      timeouts: 5,
      timeoutRate: 5 / 110,
      meanMs: 200,
      p50Ms: 100,
      p95Ms: 2_000,
      p99Ms: 2_000,
    });
    expect(server.lowerBound).toEqual({ p50: false, p95: true, p99: true });
    expect(server.methods.map(({ name, calls }) => [name, calls])).toEqual([
      ['ping', 500],
      ['tools/call (input required)', 1],
    ]);
  });

  test('any range gives exact counts, and percentiles within 0.5%', async () => {
    const random = seeded(7);
    const calls = Array.from({ length: 3_000 }, () => ({
      end: Math.floor(end - random() ** 4 * 60 * DAY),
      ms: 0.1 * 10 ** (random() * 8),
    }));
    await store.send(calls.map(span));
    const past = `from=${iso(NOW - 50 * HOUR)}&to=${iso(NOW - 17 * MINUTE)}`;
    for (const query of ['', 'range=7m', 'range=30h', 'range=9d', 'range=50d', past]) {
      const [fleet, charts] = [
        await store.fleet(query),
        await chartServer(store.db, await store.find(), store.query(query), NOW),
      ];
      const [server] = fleet.servers;
      const asked = store.query(query).range;
      expect([Date.parse(fleet.from) <= asked.from, Date.parse(fleet.to) >= asked.to]).toEqual([true, true]);
      const inside = calls
        .filter((call) => call.end >= Date.parse(fleet.from) && call.end < Date.parse(fleet.to))
        .map((call) => call.ms);
      const sums = [
        server.sparkline.calls,
        charts.points.map((point) => point.calls),
        charts.histogram.map((bar) => bar.ok),
      ];
      expect([server.calls, ...sums.map((counts) => counts.reduce((a, b) => a + b))]).toEqual(
        Array(4).fill(inside.length),
      );
      for (const percent of [50, 95, 99])
        expect(Math.abs(server[`p${percent}Ms`] / nearestRank(inside, percent) - 1)).toBeLessThan(0.005_01);
      expect(server.meanMs).toBeCloseTo(inside.reduce((a, b) => a + b) / inside.length, 2);
    }
  });

  test('no data is null, in the figures and in the charts', async () => {
    await store.send([span({ end: NOW - 2 * HOUR })]);
    const nothing = { calls: 0, timeoutRate: null, meanMs: null, p50Ms: null, p99Ms: null };
    expect((await store.fleet()).servers).toMatchObject([
      { ...nothing, status: { kind: 'idle', badShare: null } },
    ]);
    const { points } = await chartServer(store.db, await store.find(), store.query(''), NOW);
    expect(points).toMatchObject(Array.from({ length: 61 }, () => nothing));
  });

  test("a wait tool counts as a call, and stays out of its server's latency and advice", async () => {
    await store.send([
      span({ end, ms: 10 }),
      span({ end, ms: 45_000, tool: 'wait', outcome: 'ok', with: { 'tailwatch.tool.wait': true } }),
    ]);
    expect(await store.server()).toMatchObject({
      calls: 2,
      p99Ms: 10,
      meanMs: 10,
      tools: [{ name: 'search' }, { name: 'wait', p99Ms: 45_000 }],
    });
    expect((await advice()).map(({ name }) => name)).toEqual(['search']);
  });

  test("a silent departure at a usual deadline is a client timeout, until the caller's own span says otherwise", async () => {
    const gone = (ms) =>
      span({ end, ms, parentSpanId: 'c'.repeat(16), with: { 'error.type': 'connection_closed' } });
    const spans = [4_499, 4_500, 60_100, 60_101].map(gone);
    await store.send([...spans, span({ end, ms: 5_000, outcome: 'cancelled' })]);
    expect(await store.server()).toMatchObject({
      inferredTimeouts: 2,
      outcomes: { client_timeout: 2, disconnected: 2, cancelled: 1 },
    });
    await store.send([
      span({
        end,
        ms: 4_500,
        kind: 3,
        traceId: spans[1].traceId,
        spanId: 'c'.repeat(16),
        with: { 'error.type': 'cancelled' },
      }),
    ]);
    expect(await store.server()).toMatchObject({
      inferredTimeouts: 1,
      p50Ms: 60_000,
      outcomes: { client_timeout: 1, cancelled: 2 },
    });
  });

  test.each(['before', 'after'])(
    'a follow-up that arrives %s its call adds leaked work, not a call',
    async (order) => {
      const call = span({ end: end - 3_000, ms: 2_000, outcome: 'timeout' });
      const followUp = {
        ...span({ end, ms: 5_000, kind: 1, traceId: call.traceId, parentSpanId: call.spanId }),
        attributes: attributes({ 'tailwatch.role': 'follow_up' }),
      };
      for (const next of order === 'before' ? [followUp, call] : [call, followUp]) await store.send([next]);
      expect(await store.server()).toMatchObject({
        calls: 1,
        p99Ms: 2_000,
        overruns: { calls: 1, totalMs: 3_000 },
      });
    },
  );

  test('environments never mix, and a name in several must be told apart', async () => {
    await store.send(many(2, { end }), 'docs', { 'deployment.environment.name': ' Staging' });
    await store.send(many(3, { end }));
    await expect(store.server()).rejects.toMatchObject({
      status: 400,
      details: { environments: ['default', 'staging'] },
    });
    await expect(store.server('nobody')).rejects.toMatchObject({ status: 404 });
    expect(await store.server('DOCS ', 'environment=STAGING')).toMatchObject({
      name: 'docs',
      environment: 'staging',
      calls: 2,
    });
    expect((await store.fleet('environment=default')).servers).toMatchObject([
      { environment: 'default', calls: 3 },
    ]);
  });

  test('a server whose last calls were bad is not healthy, though their spans came too late to page', async () => {
    const late = NOW - 4 * MINUTE;
    const usual = () => many(500, { end: NOW - 3 * HOUR });
    const bad = () => [...many(2, { end: late }), ...many(8, { end: late, outcome: 'timeout' })];
    await store.send([...usual(), ...bad()], 'ailing');
    await store.send([...usual(), ...many(20, { end: late, ms: 8_000 })], 'dragging');
    await store.send([...usual(), ...bad(), ...many(60, { end })], 'recovered');
    expect((await store.fleet()).servers.map(({ name, status }) => `${name}: ${status.kind}`)).toEqual([
      'ailing: failing',
      'dragging: slow',
      'recovered: healthy',
    ]);
  });

  test('with no new call, a status never goes back from calm to trouble', async () => {
    const minute = floorTo(NOW, MINUTE);
    const [first, second] = [minute - 90_000, minute - 30_000];
    const usual = () => many(500, { end: NOW - 3 * HOUR });
    await store.send(
      [...usual(), ...many(8, { end: first, outcome: 'timeout' }), ...many(4, { end: second })],
      'mended',
    );
    // It has no past, so only the rule about every call failing can see this.
    await store.send([span({ end: second }), ...many(20, { end: second, outcome: 'error' })], 'newborn');
    const kinds = { mended: [], newborn: [] };
    for (store.now = minute + 30_000; store.now < minute + 6 * MINUTE; store.now += MINUTE)
      for (const { name, status } of (await store.fleet()).servers) kinds[name].push(status.kind);
    expect(kinds).toEqual({
      mended: ['failing', 'healthy', 'healthy', 'healthy', 'healthy', 'idle'],
      newborn: ['failing', 'failing', 'failing', 'failing', 'failing', 'idle'],
    });
  });

  test('the fleet is worst first by its last five minutes, with the reason in words', async () => {
    const calls = (at, ok, timeouts) => [
      ...many(ok, { end: at }),
      ...many(timeouts, { end: at, outcome: 'timeout' }),
    ];
    await store.send([...calls(end, 38, 14), ...calls(NOW - 3 * HOUR, 498, 2)], 'now');
    await store.send([...calls(end, 20, 0), ...calls(NOW - 30 * MINUTE, 0, 90)], 'recovered');
    await store.send([...calls(NOW - 3 * MINUTE, 900, 0), ...calls(end, 24, 6)], 'starting');
    await store.send([...calls(NOW - 3 * HOUR, 200, 0), ...many(20, { end, ms: 8_000 })], 'slower');
    await store.send(calls(end, 99, 1), 'blip');
    await store.send(calls(NOW - 20 * MINUTE, 5, 0), 'quiet');
    expect(
      (await store.fleet()).servers.map(({ name, status }) => `${name}: ${status.kind}: ${status.reason}`),
    ).toEqual([
      'now: failing: 14 of 52 calls timed out in 5 min; usually 0.4%',
      'starting: failing: 6 of 30 calls timed out in 80 s',
      'slower: slow: p95 is 8 s in the last 5 min; usually 10 ms',
      'blip: healthy: 1 of 100 calls timed out in 5 min',
      'recovered: healthy: 20 calls in 5 min, none failed',
      'quiet: idle: No calls in 5 min; last seen 20 min ago',
    ]);
  });

  test('advice follows the newest declared limit, and reaches back only as far as it must', async () => {
    const calls = (count, daysAgo, ms, limit) =>
      many(count, { end: end - daysAgo * DAY, ms, outcome: 'ok', with: { 'tailwatch.limit_ms': limit } });
    await store.send(calls(100, 0, 2_000, 60_000));
    await store.send([...calls(200, 20, 2_000, 9_000), ...calls(300, 40, 8_000, 9_000)]);
    expect(await advice()).toMatchObject([
      {
        kind: 'tool',
        name: 'search',
        samples: 300,
        from: iso(floorTo(NOW - 20 * DAY, DAY)),
        verdict: 'lower',
        p99Ms: 2_000,
        timeoutMs: 2_500,
        limitMs: 60_000,
      },
    ]);
  });

  test('retention drops each kind of data in its turn, and coarser figures remain', async () => {
    await store.send([span({ end })]);
    const left = async (days) => {
      store.now = NOW + days * DAY;
      await applyRetention(store.db, store.now);
      const tables = ['minute_rollups', 'spans', 'hour_rollups', 'day_rollups'];
      const rows = await Promise.all(tables.map((table) => store.rows(`select 1 from ${table}`)));
      expect(await store.rows('select 1 from span_traits')).toEqual(rows[1]);
      return [
        tables.filter((_, at) => rows[at].length > 0).length,
        (await store.fleet(`from=${iso(NOW - MINUTE)}`)).servers[0]?.calls,
      ];
    };
    const timeline = [];
    for (const days of [2, 3, 7, 8, 35, 43, 400, 451]) timeline.push(await left(days));
    expect(timeline).toEqual([
      [4, 1],
      [3, 1],
      [3, 1],
      [2, 1],
      [2, 1],
      [1, 1],
      [1, 1],
      [0, undefined],
    ]);
    await store.send([span({ end: store.now })]);
    expect((await store.server()).calls).toBe(1);
  });
});
