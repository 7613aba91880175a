/** Timelines: spans go through ingest, and the evaluator runs on the test's clock. */
import { describe, expect, test } from 'vitest';
import { Evaluator } from '../lib/alerts/evaluate';
import { saveRule } from '../lib/alerts/settings/stored';
import { acknowledge, resolveByHand } from '../lib/alerts/state/actions';
import { group, heartbeat, id, job, many } from './support/spans';
import { ENGINES, useStore } from './support/store';
import { calls, failing, healthy, noticeTypes, outage, watch } from './support/watch';

// Hours of timelines, so on the faster engine alone. The other tests of alerts run the same queries on both.
// They wait for nothing, so their time grows with the machine's load, and the limit is only for a hang.
describe.each(ENGINES.slice(-1))('alerts on %s', { timeout: 300_000 }, (engine) => {
  const store = useStore(engine);

  test('a jump to 20% pages once within 30 s, stays through silence, and resolves on healthy calls', async () => {
    const watching = watch(store);
    await watching.history(60, (at) => ({ outcome: at % 200 === 199 ? 'timeout' : 'ok' }));
    await watching.pass(15, failing);
    expect(await watching.alerts()).toEqual([]);
    await watching.pass(15, failing);
    expect((await watching.notices())[0].alerts).toMatchObject([
      {
        server: 'docs',
        rule: 'timeout_spike',
        tool: 'search',
        severity: 'critical',
        summary: expect.stringMatching(
          /^\d of \d\d calls timed out in \d\d s, mostly search; usually 0\.5%$/,
        ),
      },
    ]);
    expect((await watching.notices())[0].url).toBe(
      `http://localhost:4318/alerts/${(await watching.alerts())[0].id}`,
    );

    await watching.pass(30, (end) => calls(end, { rejected: 5 }));
    await watching.pass(300);
    await watching.pass(100, healthy);
    expect(await noticeTypes(watching)).toEqual(['firing']);
    expect((await store.fleet()).servers[0].alert.rule).toBe('timeout_spike');
    await watching.pass(30, healthy);
    expect(await noticeTypes(watching)).toEqual(['firing', 'resolved']);
    expect(await watching.alerts()).toMatchObject([
      { state: 'resolved', summary: expect.stringContaining('timed out or were refused') },
    ]);

    // The old incident is still within the longest window, and sets nothing off again.
    await watching.pass(5, failing);
    await watching.pass(20, healthy);
    expect(await noticeTypes(watching)).toEqual(['firing', 'resolved']);
    await watching.pass(5, outage);
    expect(await noticeTypes(watching)).toEqual(['firing', 'resolved', 'firing']);
  });

  test('one bad tool is not hidden by its busy neighbours, and a chronic 20% is never normal', async () => {
    const watching = watch(store);
    await watching.pass(15, (end) => [
      ...calls(end, { ok: 200 }),
      ...calls(end, { timeout: 2 }, { tool: 'rare' }),
    ]);
    expect(await watching.alerts()).toMatchObject([
      { tool: 'rare', summary: 'rare: 6 of 6 calls timed out in 15 s' },
    ]);

    await watching.post(
      group(
        many(7_200, (at) => ({
          end: store.now - 1_800_000 - at * 1_000,
          outcome: at % 5 ? 'ok' : 'timeout',
        })),
        'chronic',
      ),
    );
    await watching.pass(120, (end) => [group(failing(end), 'chronic')]);
    expect((await watching.alerts()).map(({ server }) => server)).toContain('chronic');
  });

  test("a tool's chronic isError rate pages no one, however busy it gets; a rise does", async () => {
    const watching = watch(store);
    await watching.history(20, (at) =>
      at % 10 ? {} : { tool: 'lookup', outcome: at % 30 ? 'ok' : 'error' },
    );
    const lookups = (counts) => (end) => [...healthy(end), ...calls(end, counts, { tool: 'lookup' })];
    await watching.pass(60, lookups({ ok: 40, error: 20 }));
    await watching.pass(30, (end) => [group(calls(end, { ok: 10, error: 10 }), 'new')]);
    expect(await watching.alerts()).toEqual([]);
    await watching.pass(10, lookups({ error: 60 }));
    expect(await watching.alerts()).toMatchObject([{ server: 'docs', rule: 'error_spike', tool: 'lookup' }]);
  });

  test('errors that are spread thinly over many tools are a spike of the server', async () => {
    const watching = watch(store);
    await watching.history(20, (at) => ({ tool: `tool${at % 20}` }));
    await watching.pass(5, (end) =>
      many(20, (at) => ({ end: end - 1, tool: `tool${at}`, outcome: 'error' })),
    );
    await watching.pass(5);
    expect(await watching.alerts()).toMatchObject([{ rule: 'error_spike', tool: null, count: 20 }]);
  });

  test('300 ms becoming 8 s pages; as a warning, it is sent again when timeouts make it critical', async () => {
    const watching = watch(store);
    await saveRule(store.db, undefined, { rule: 'latency_spike', severity: 'warning' }, store.now);
    await watching.history(10);
    await watching.pass(10, (end) => [
      ...calls(end, { ok: 5 }, { ms: 8_000 }),
      ...calls(end, { ok: 9 }, { tool: 'wait', ms: 45_000, with: { 'tailwatch.tool.wait': true } }),
    ]);
    const [alert] = await watching.alerts();
    expect(alert).toMatchObject({
      rule: 'latency_spike',
      severity: 'warning',
      summary: 'search: 10 of 11 calls took over 1.3 s in 10 s; usually 0%',
    });
    await acknowledge(store.db, alert.id, store.now);
    await watching.pass(5, outage);
    expect(await watching.alerts()).toMatchObject([
      {
        id: alert.id,
        rules: ['latency_spike', 'timeout_spike'],
        severity: 'critical',
        escalated: true,
        acknowledgedAt: null,
      },
    ]);
    expect(await noticeTypes(watching)).toEqual(['firing', 'firing']);
  });

  test('back-filled incidents page no one, and do not blunt the next real one', async () => {
    const watching = watch(store);
    const minutesAgo = (at, from, to) => at >= from * 60 && at < to * 60;
    await watching.history(60, (at) => ({
      outcome: minutesAgo(at, 5, 10) || minutesAgo(at, 50, 56) ? 'timeout' : 'ok',
    }));
    await watching.post(group(calls(store.now - 180_000, { timeout: 50 }), 'gone'));
    await watching.pass(5, failing);
    await watching.pass(15, healthy);
    expect(await watching.alerts()).toEqual([]);
    await watching.pass(5, outage);
    expect(await watching.alerts()).toMatchObject([{ server: 'docs' }]);
  });

  test('disconnects on one instance within a second count once; on many, or for longer, they are a spike', async () => {
    const watching = watch(store);
    const gone = (end, count, instance) =>
      group(calls(end, { disconnected: count }), 'docs', { 'service.instance.id': instance });
    await watching.pass(10, (end) => [gone(end, 30, 'a')]);
    expect(await watching.alerts()).toEqual([]);
    await watching.pass(5, (end) => [gone(end, 30, 'a'), gone(end, 1, 'b')]);
    expect(await watching.alerts()).toMatchObject([
      { count: 4, of: 4, summary: expect.stringContaining('were cut off') },
    ]);
  });

  test('a total hang ends no span, and pages; a few hangs on a busy server do not', async () => {
    const watching = watch(store);
    await watching.history(10);
    const hung = Array.from({ length: 4 }, () => ({
      'gen_ai.tool.name': 'search',
      'tailwatch.call.trace_id': id(16),
      'tailwatch.call.span_id': id(8),
    }));
    let sequence = 0;
    const beat = (end, ms, running = hung) =>
      heartbeat({
        end,
        sequence: ++sequence,
        running: running.map((call) => ({ ...call, 'tailwatch.call.elapsed_ms': ms })),
      });
    await watching.pass(20, (end, step) => [...calls(end, { ok: 50 }), beat(end, (step + 1) * 5_000)]);
    expect(await watching.alerts()).toEqual([]);
    await watching.pass(15, (end, step) => [beat(end, (step + 1) * 5_000)]);
    expect(await watching.alerts()).toMatchObject([
      {
        rule: 'stuck_calls',
        summary: '4 calls are stuck; search has made no progress for 15 s; p99 is 300 ms',
      },
    ]);
    await watching.pass(90, (end) => [...calls(end, { ok: 5 }, { tool: 'other' }), beat(end, 0, [])]);
    expect(await noticeTypes(watching)).toEqual(['firing']);
    await watching.pass(70, (end) => [...healthy(end), beat(end, 0, [])]);
    expect(await noticeTypes(watching)).toEqual(['firing', 'resolved']);
  });

  test('an open circuit, and then silence, are one alert, which can be resolved by hand', async () => {
    const watching = watch(store);
    const circuits = [
      {
        'gen_ai.tool.name': 'search',
        'tailwatch.circuit.state': 'open',
        'tailwatch.circuit.cause': 'HTTP 424',
      },
    ];
    await watching.pass(5, (end) => [heartbeat({ end, sequence: 1, circuits })]);
    await watching.pass(400);
    const [alert] = await watching.alerts();
    expect(alert).toMatchObject({
      state: 'firing',
      rules: ['circuit_open', 'server_silent'],
      summary: 'search is open on 1 of 1 instance: HTTP 424',
    });
    await resolveByHand(store.db, alert.id, store.now);
    await watching.pass(20);
    expect(await noticeTypes(watching)).toEqual(['firing', 'resolved']);
  });

  test('a server that comes back only for a moment is not resolved, and one that flaps pages twice', async () => {
    const watching = watch(store);
    let sequence = 0;
    const beat = (state) => (end) => [
      heartbeat({
        end,
        sequence: ++sequence,
        intervalMs: 15_000,
        circuits: [{ 'gen_ai.tool.name': 'search', 'tailwatch.circuit.state': state }],
      }),
    ];
    await watching.pass(5, beat('closed'));
    await watching.pass(70);
    await watching.pass(15, beat('closed'));
    await watching.pass(120);
    expect(await noticeTypes(watching)).toEqual(['firing']);
    for (let cycle = 0; cycle < 4; cycle++) {
      await watching.pass(70, beat('closed'));
      await watching.pass(10, beat('open'));
    }
    expect(await noticeTypes(watching)).toEqual(['firing', 'resolved', 'firing']);
  });

  test("a rare job's timeouts page, and days later do not swallow an outage", async () => {
    const watching = watch(store);
    for (let run = 0; run < 4; run++) {
      store.now += 1_200_000;
      await watching.pass(10, (end, step) =>
        step
          ? []
          : [
              job(end - 600_001).step('ended', 600_000, {
                state: 'failed',
                outcome: 'timeout',
                duration_ms: 600_000,
              }),
            ],
      );
    }
    const [old] = await watching.alerts();
    expect(old).toMatchObject({ tool: 'song', state: 'firing' });
    await acknowledge(store.db, old.id, store.now);
    store.now += 3 * 86_400_000;
    await watching.pass(10, outage);
    expect((await watching.notices()).slice(-2).map(({ type, alerts }) => [type, alerts[0].tool])).toEqual([
      ['alert.resolved', 'song'],
      ['alert.firing', 'search'],
    ]);
  });

  test("users' past aborts are not usual for the server, and an error spike resolves beside a chronic tool", async () => {
    const watching = watch(store);
    await watching.history(60, (at) => (at % 2 ? {} : { tool: 'lookup', outcome: at % 6 ? 'ok' : 'error' }));
    for (let event = 0; event < 8; event++)
      await watching.post(group(calls(store.now - 2_400_000 - event * 500_000, { disconnected: 10 })));
    const beside = (counts) => (end) => [
      ...calls(end, counts),
      ...calls(end, { ok: 2, error: 1 }, { tool: 'lookup' }),
    ];
    await watching.pass(20, beside({ error: 5 }));
    await watching.pass(130, beside({ ok: 5 }));
    expect(await noticeTypes(watching)).toEqual(['firing', 'resolved']);
    await watching.pass(35, failing);
    expect(await noticeTypes(watching)).toEqual(['firing', 'resolved', 'firing']);
  });

  test('jobs that time out, and jobs that stall, page', async () => {
    const watching = watch(store);
    const timedOut = { state: 'failed', outcome: 'timeout', duration_ms: 600_000 };
    await watching.pass(5, (end) => [
      group(
        [1, 2, 3, 4].map(() => job(end - 600_001).step('ended', 600_000, timedOut)),
        'late',
      ),
    ]);
    const song = job(store.now - 100_000);
    await watching.pass(5, (end) => [
      song.step('started', 0, { queued_ms: 0 }),
      heartbeat({ end, sequence: 1, jobs: [song.listed({ value: 1, age_ms: 90_000 })] }),
    ]);
    expect(await watching.alerts()).toMatchObject([
      { server: 'late', summary: expect.stringMatching(/^song: 4 of 4 jobs timed out/) },
      { server: 'docs', rule: 'stalled_jobs', summary: 'song: 1 of 1 job stalled (no progress for 90 s)' },
    ]);
  });

  test('many servers that fail together are one message, staging is none, and two evaluators make no more', async () => {
    const watching = watch(store);
    const names = ['a', 'b', 'c', 'd', 'e', 'f'];
    const everywhere = (list, traffic) => (end) => list.map((name) => group(traffic(end), name));
    await watching.post(
      ...everywhere(names.slice(0, 5), outage)(store.now),
      group(outage(store.now), 'a', { 'deployment.environment.name': 'Staging-EU' }),
    );
    await Promise.all([watching.evaluate(), new Evaluator(store.db, watching.setup).evaluate(store.now)]);
    await watching.pass(10, everywhere(names, outage));
    expect(await watching.alerts()).toHaveLength(7);
    await watching.pass(140, everywhere(names, healthy));
    expect((await watching.notices()).map(({ type, alerts }) => [type, alerts.length])).toEqual([
      ['alert.firing', 5],
      ['alert.firing', 6],
      ['alert.resolved', 6],
    ]);
  });
});
