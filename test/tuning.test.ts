import { describe, expect, test } from 'vitest';
import { adviseFleet } from '../lib/advice/advise-fleet';
import { snippetOf } from '../lib/advice/snippet';
import { whatIf } from '../lib/advice/what-if';
import { basisOf } from '../lib/advice/words';
import { DAY, HOUR, iso, MINUTE, SECOND } from '../lib/model/time';
import { attributes, id, job, many, span } from './support/spans';
import { ENGINES, NOW, occurred, useStore } from './support/store';
import { watch } from './support/watch';

const limit = (ms, more) => ({ 'tailwatch.limit_ms': ms, ...more });
const by = (client, more) => ({ 'tailwatch.client.name': client, ...more });
/** Evenly over the time from `from` ago until `to` ago. */
const over = (count, from, to, fields) =>
  many(count, (at) => ({
    end: NOW - from + Math.floor(((from - to) * at) / count),
    outcome: 'ok',
    ...(typeof fields === 'function' ? fields(at) : fields),
  }));
const lately = (count, fields) => over(count, HOUR, SECOND, fields);
const version = (name) => ({ 'service.version': name });

describe.each(ENGINES)('tuning on %s', (engine) => {
  const store = useStore(engine);
  const all = async (query = {}) => (await adviseFleet(store.db, query, store.now)).advice;
  const one = async (query = { tool: 'search' }) => (await all(query))[0];
  const said = async () => (await one()).remarks.map(({ message }) => message);

  test('the fleet is listed by gain, and a tried limit is answered up to the present one', async () => {
    await store.send([
      ...lately(400, { tool: 'fine', ms: 500, with: limit(1_000) }),
      ...lately(2_000, (at) => ({
        tool: 'lax',
        ...(at < 3 ? { ms: 20_000, outcome: 'timeout' } : { ms: 500 }),
        with: limit(20_000),
      })),
      ...lately(1_000, (at) => ({
        ...(at % 25 === 0 ? { ms: 1_004, outcome: 'timeout' } : { ms: at % 150 === 1 ? 800 : 100 }),
        with: limit(1_000),
      })),
    ]);
    expect(await all()).toMatchObject([
      { name: 'search', verdict: 'raise', timeoutMs: 2_000, cutCalls: 40, cutsGoodCalls: true },
      { name: 'lax', verdict: 'lower', timeoutMs: 1_000, wastedMs: 57_000, cutsGoodCalls: false },
      { name: 'fine', verdict: 'keep', cutCalls: 0, wastedMs: 0, pattern: 'call' },
    ]);
    const advice = await one();
    expect([500, 1_000, 1_100].map((ms) => whatIf(advice.distribution, 1_000, ms))).toEqual([
      { cut: 47, unknown: 0, isPastLimit: false, of: 1_000 },
      { cut: 40, unknown: 0, isPastLimit: false, of: 1_000 },
      { cut: 0, unknown: 40, isPastLimit: true, of: 1_000 },
    ]);
    expect(snippetOf({ ...advice, name: 'a "b"' }, true).code).toContain(
      '"a \\"b\\"": {\n      timeoutMs: { auto: true, initial: 2_000, min: 1_000, max: 30_000 },',
    );
  });

  test('calls that finish after being cut off give the true p99, and are flagged', async () => {
    const cut = lately(20, { ms: 1_000, outcome: 'timeout', with: limit(1_000) });
    const followUps = cut.map(({ traceId, spanId }) => ({
      ...span({ end: NOW, ms: 4_000, traceId, parentSpanId: spanId }),
      attributes: attributes({ 'tailwatch.role': 'follow_up', 'tailwatch.outcome': 'ok' }),
    }));
    await store.send([...lately(480, { ms: 100, with: limit(1_000) }), ...cut]);
    await store.send(followUps);
    expect(await one()).toMatchObject({
      verdict: 'raise',
      p99Ms: 4_000,
      timeoutMs: 5_000,
      lateSamples: 20,
      samples: 500,
      pattern: 'progress',
    });
    expect(await said()).toEqual([
      'It is slow, and no call sent progress.',
      '20 calls worked on after a cancel or timeout, for 60 s in all. Pass the signal on to the I/O.',
    ]);
  });

  test('a slow tool is told its pattern, its time to first progress and its budget', async () => {
    const extra = { 'tailwatch.progress.first_ms': 2_500, 'tailwatch.budget_ms': 2_000 };
    await store.send(lately(300, { ms: 40_000, with: limit(45_000, extra) }));
    expect(await one()).toMatchObject({
      verdict: 'over_budget',
      timeoutMs: 45_000,
      pattern: 'job',
      firstProgress: { calls: 300, p50Ms: 2_500 },
      remarks: [{ code: 'needs_job' }],
    });
  });

  test("a client's unusual deadline is learned, and counts from then on", async () => {
    const left = (count, from, client = 'agent') =>
      over(count, from, from - MINUTE, (at) => ({
        ms: 7_290 + at,
        outcome: at % 2 ? 'cancelled' : 'disconnected',
        with: by(client),
      }));
    await store.send([...left(6, 30 * MINUTE), ...lately(400, (at) => ({ ms: 10 * at, with: by('agent') }))]);
    await store.send([...left(2, 10 * MINUTE), ...left(1, 10 * MINUTE, 'other')]);
    const server = await store.server();
    expect([occurred(server), server.inferredTimeouts]).toEqual([
      { ok: 400, cancelled: 3, disconnected: 4, client_timeout: 2 },
      2,
    ]);

    // Its own span still has the last word, and declares what it was configured with.
    const [inner] = left(1, 5 * MINUTE);
    const parentSpanId = id(8);
    await store.send([{ ...inner, parentSpanId }]);
    await store.send(
      [
        span({
          end: NOW - 5 * MINUTE,
          ms: 7_300,
          kind: 3,
          traceId: inner.traceId,
          spanId: parentSpanId,
          outcome: 'cancelled',
          with: by('agent', limit(60_000)),
        }),
      ],
      'agent',
    );
    expect((await store.server()).inferredTimeouts).toBe(2);
    await store.send(
      [
        span({
          end: NOW,
          kind: 3,
          outcome: 'ok',
          with: by('agent', limit(60_000, { 'tailwatch.server.name': 'docs' })),
        }),
      ],
      'agent',
    );
    expect((await one()).callers).toMatchObject([
      { client: 'agent', configuredMs: 60_000, observedMs: 7_300, observedCalls: 8, deadlineMs: 7_300 },
      { client: 'other', deadlineMs: null },
    ]);
  });

  test("advice past a caller's deadline says that no server timeout can help", async () => {
    await store.send(
      lately(400, (at) => ({
        ...(at % 10 ? { ms: 900 } : { ms: 4_995, outcome: 'client_timeout' }),
        with: by('agent', limit(60_000)),
      })),
    );
    expect(await said()).toEqual([
      expect.stringMatching(/^agent gives up at 5 s, short of the 10 s .* No server timeout can help/),
      'It is slow, and no call sent progress.',
    ]);
  });

  test('a deadline that the client has outlived before is forgotten after an hour', async () => {
    await store.send([
      ...lately(5, { ms: 45_000, with: by('agent') }),
      ...over(3, 500, 0, { ms: 300, outcome: 'client_timeout', with: by('agent') }),
    ]);
    expect((await one()).callers[0].deadlineMs).toBe(300);
    store.now += 2 * HOUR;
    expect((await one()).callers[0].deadlineMs).toBeNull();
  });

  test('a job gets three numbers from its own durations, and a wait of 600 s is called unusable', async () => {
    const spans = Array.from({ length: 300 }, (_, at) => {
      const [song, ms] = [job(NOW - HOUR + at * SECOND), 40_000 + (140_000 * (at + 1)) / 300];
      const settings = { limit_ms: 3_600_000, hold_ms: 600_000, poll_interval_ms: 2_000 };
      const wait = song.call('wait', 30_000, 29_000, settings);
      wait.attributes.push(...attributes(by(at === 0 ? 'mcp' : 'Cline')));
      return [
        song.step('queued', 0, settings),
        wait,
        song.step('ended', ms, { state: 'ready', outcome: 'ok', duration_ms: ms }),
      ];
    });
    await store.send(spans.flat());
    expect(await all()).toMatchObject([
      {
        kind: 'job',
        verdict: 'lower',
        timeoutMs: 720_000,
        holdMs: 45_000,
        pollIntervalMs: 5_500,
        expectedWaits: 2.9,
        expectedPolls: 20.5,
        remarks: [
          { message: 'A wait of 600 s is unusable: Cline gives up at 60 s, and 85.7% of jobs take longer.' },
        ],
      },
    ]);
  });

  describe('the samples', () => {
    const varied = (ms) => (at) => ({ ms: ms * (1 + (at % 10) / 10) });

    test.each([
      ['follow a slower deploy at once', 20 * MINUTE, 2_000, '2', { direction: 'slower', version: '2' }],
      ['follow a faster deploy at once', 20 * MINUTE, 100, '2', { direction: 'faster', version: '2' }],
      ['outlast a deploy that changes nothing', 20 * MINUTE, 500, '2', null],
      ['follow a slow half day', 12 * HOUR, 2_000, '1', { direction: 'slower', version: null }],
      ['outlast a fast weekend', 2 * DAY, 100, '1', null],
      ['follow four fast days', 4 * DAY, 100, '1', { direction: 'faster', version: null }],
    ])('%s', async (_, since, ms, name, shift) => {
      await store.send(over(3_000, 7 * DAY, since + MINUTE, varied(500)), 'docs', version('1'));
      await store.send(over(1_500, since, SECOND, varied(ms)), 'docs', version(name));
      const advice = await one();
      expect(advice.shift).toEqual(shift);
      expect(shift ? advice.p99Ms : advice.samples).toBe(shift ? 1.9 * ms : 4_500);
    });

    test('leave an incident out and say so, until it has lasted six hours', async () => {
      const fleet = watch(store);
      const calls = (count, from, share) =>
        over(count, from, from > HOUR ? HOUR : 0, (at) => ({
          ...(at % 100 < share ? { ms: 2_000, outcome: 'timeout' } : { ms: 400 }),
          with: limit(2_000),
        }));
      await store.send([...calls(2_000, DAY, 0), ...calls(100, 10 * SECOND, 90)]);
      await fleet.evaluate();
      const during = await one();
      expect(during).toMatchObject({ verdict: 'lower', samples: 2_000, frozen: true });
      expect(basisOf(during, iso(NOW))).toBe(
        'From 2,000 calls in the last 7 days. Left out: 100 calls in 1 incident (it began 20 s ago and covers 20 s).',
      );
      store.now += 7 * HOUR;
      await store.send(
        over(1_000, 0, -7 * HOUR, (at) => ({
          ...(at % 10 ? { ms: 2_000, outcome: 'timeout' } : { ms: 400 }),
          with: limit(2_000),
        })),
      );
      expect(await one()).toMatchObject({ verdict: 'raise', frozen: false });
    });

    test('keep an alert in if the limit has always been too short', async () => {
      await store.send(
        over(400, 10 * SECOND, 0, (at) => ({
          ...(at % 4 ? { ms: 400 } : { ms: 1_000, outcome: 'timeout' }),
          with: limit(1_000),
        })),
      );
      await watch(store).evaluate();
      expect(await one()).toMatchObject({
        verdict: 'raise',
        frozen: false,
        incident: { calls: 400, included: true },
      });
    });
  });
});
