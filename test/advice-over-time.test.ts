/** Advice over days and months, from real spans in a real database, on a clock that the tests move. */
import { describe, expect, test } from 'vitest';
import { adviseServer } from '../lib/advice/advise-server';
import { snippetOf } from '../lib/advice/snippet';
import { whatIf } from '../lib/advice/what-if';
import { basisOf, headlineOf, periodOf } from '../lib/advice/words';
import { DAY, HOUR, iso, MINUTE, SECOND } from '../lib/model/time';
import { applyRetention } from '../lib/store/db/retention';
import { heartbeat, job, many, seeded } from './support/spans';
import { ENGINES, NOW, useStore } from './support/store';
import { watch } from './support/watch';

const AUTO = (minMs, maxMs) => ({
  'tailwatch.auto': true,
  'tailwatch.auto.min_ms': minMs,
  'tailwatch.auto.max_ms': maxMs,
});

describe.each(ENGINES)('advice on %s', (engine) => {
  const store = useStore(engine);
  const random = seeded(7);
  /** From 300 to 1,100 ms, so that the advice is 1.4 s. */
  const usual = () => 300 + 800 * random();
  const all = async (only) => adviseServer(store.db, await store.find(), store.now, only);
  const one = async (name = 'search') => (await all({ kind: 'tool', name }))[0];

  /** Calls that are spread over the last `lengthMs`. `need` is given each one's time and number. */
  const calls = (count, lengthMs, limitMs, need = usual, { tool, with: more, kind = 2 } = {}) =>
    many(count, (at) => {
      const end = store.now - lengthMs + Math.floor((lengthMs * at) / count);
      const ms = Math.round(need(end, at));
      return {
        end,
        tool,
        kind,
        ms: Math.min(ms, limitMs),
        outcome: ms <= limitMs ? 'ok' : kind === 2 ? 'timeout' : 'client_timeout',
        with: { 'tailwatch.limit_ms': limitMs, ...more },
      };
    });
  async function pass(lengthMs, count, ...rest) {
    store.now += lengthMs;
    if (lengthMs >= DAY) await applyRetention(store.db, store.now);
    if (count > 0) await store.send(calls(count, lengthMs, ...rest));
  }
  const slowBetween = (from, to) => (end) => usual() * (end >= from && end < to ? 8 : 1);

  describe('slowness', () => {
    test('of six minutes that paged no one sets no limit, on the day or when only its hour is kept', async () => {
      const from = NOW - 20 * SECOND - 36 * MINUTE;
      await store.send(calls(1_800, 3 * HOUR, 10_000, slowBetween(from, from + 6 * MINUTE)));
      const advice = await one();
      expect(advice).toMatchObject({ verdict: 'lower', timeoutMs: 1_400, samples: 1_740, frozen: false });
      expect(basisOf(advice, iso(NOW))).toContain(
        'Left out: 60 calls in 1 slow spell (it began 36 min ago and covers 6 min).',
      );
      expect(periodOf(advice, iso(NOW))).toBe(
        'From the calls of the last 7 days, without 1 slow spell, whatever range is shown.',
      );
      await pass(4 * DAY, 400, 1_400);
      expect(await one()).toMatchObject({ verdict: 'keep', leftOut: [{ reason: 'slow_spell', periods: 1 }] });
      await pass(5 * DAY, 400, 1_400);
      expect(await one()).toMatchObject({ verdict: 'keep', leftOut: [] });
    });

    test('of a busy hour is left out, though it has a third of the calls', async () => {
      await store.send([...calls(1_000, 7 * DAY, 10_000), ...calls(500, HOUR, 10_000, () => 4 * usual())]);
      expect(await one()).toMatchObject({
        timeoutMs: 1_400,
        shift: null,
        leftOut: [{ reason: 'slow_spell' }],
      });
    });

    test('that is always there counts', async () => {
      await store.send(calls(1_500, 3 * DAY, 60_000, (_, at) => usual() * (at % 30 ? 1 : 8)));
      const { timeoutMs, leftOut } = await one();
      expect([timeoutMs > 8_000, leftOut]).toEqual([true, []]);
    });

    test('that begins to come daily counts from its third day, though the limit cuts it off', async () => {
      await pass(5 * DAY, 1_000, 1_400);
      const verdicts = [];
      for (let day = 0; day < 3; day++) {
        await pass(DAY, 300, 1_400, slowBetween(store.now + 3 * HOUR, store.now + 5 * HOUR));
        verdicts.push((await one()).verdict);
      }
      expect(verdicts).toEqual(['keep', 'keep', 'raise']);
    });

    test.each([
      ['at another time each day', 4, DAY, (round) => (1 + 5 * round) * HOUR, 2 * HOUR, 300],
      ['once a week', 2, 7 * DAY, () => 3 * DAY, 5 * HOUR, 1_000],
    ])('that comes %s counts', async (_, rounds, everyMs, startOf, lengthMs, count) => {
      store.now += 11.5 * HOUR;
      for (let round = 0; round < rounds; round++) {
        const from = store.now + startOf(round);
        await pass(everyMs, count, 60_000, slowBetween(from, from + lengthMs));
      }
      const { timeoutMs, leftOut } = await one();
      expect([timeoutMs > 8_000, leftOut]).toEqual([true, []]);
    });
  });

  describe('calls that hang', () => {
    const hanging = (every) => (_, at) => (at % every ? usual() : Infinity);

    test('bring a fixed limit back for months, until more of them time out', async () => {
      const limits = [];
      for (let limitMs = 4_000; limits.length < 5; limits.push(limitMs)) {
        await pass(DAY, 400, limitMs, hanging(50));
        limitMs = (await one()).timeoutMs;
      }
      expect(limits).toEqual([8_000, 16_000, 32_000, 2_200, 2_200]);
      for (let month = 0; month < 2; month++) {
        await pass(30 * DAY, 0);
        await pass(2 * DAY, 400, 2_200, hanging(50));
        const advice = await one();
        expect(advice).toMatchObject({ triedMs: 32_000, cutsGoodCalls: false, pattern: 'progress' });
        expect(headlineOf(advice)).toBe('Hangs: keep 2.2 s');
      }
      await pass(3 * DAY, 1_200, 2_200, hanging(10));
      expect(await one()).toMatchObject({ verdict: 'raise', timeoutMs: 4_400, cutsGoodCalls: true });
    });

    test.each([
      ['hang', Infinity, { verdict: 'hangs', timeoutMs: 2_200, trial: { share: 0.05 } }],
      ['are only slow', 5_000, { verdict: 'raise', timeoutMs: 6_300 }],
    ])('are tried on a few calls by an auto limit, which finds that they %s', async (_, slowMs, found) => {
      const [need, auto] = [(__, at) => (at % 50 ? usual() : slowMs), AUTO(1_000, 20_000)];
      await pass(DAY, 500, 2_200, need, { with: auto });
      const advice = await one();
      expect(advice).toMatchObject({ verdict: 'keep', trial: { timeoutMs: 20_000, share: 0.1 } });
      expect(basisOf(advice, iso(store.now))).toContain('10% of calls are given 20 s');
      await pass(DAY, 500, 20_000, need, { with: { ...auto, 'tailwatch.auto.trial': true } });
      expect(await one()).toMatchObject({ ...found, limitMs: 2_200 });
    });

    test.each([
      ['some', (_, at) => (at % 5 ? 200 : 12_000), 'lower to 1 s', 30],
      ['all', () => 12_000, 'keep 10 s', 40],
    ])('are not told from %s that need more than a short max', async (_, need, action, maxSeconds) => {
      await store.send(calls(500, HOUR, 10_000, need, { with: AUTO(1_000, 10_000) }));
      const advice = await one();
      expect(headlineOf(advice)).toBe(`Hangs or outlasts its max: ${action}`);
      expect(advice.reason).toContain('Raise its max to 30 s');
      expect(advice.cutsGoodCalls).toBe(true);
      expect(snippetOf(advice, true).code).toContain(`min: 1_000, max: ${maxSeconds}_000`);
    });

    test('are not tried once the tool is known to be over its budget, nor for less than its min', async () => {
      const auto = { ...AUTO(1_000, 60_000), 'tailwatch.budget_ms': 2_000 };
      const need = (_, at) => (at % 10 ? usual() : 5_000);
      await pass(HOUR, 500, 30_000, need, { with: { ...auto, 'tailwatch.auto.trial': true } });
      await pass(HOUR, 500, 2_000, need, { with: auto });
      expect(await one()).toMatchObject({ verdict: 'over_budget', timeoutMs: 2_000, trial: null });
      await pass(HOUR, 500, 45_000, hanging(50), { tool: 'other', with: AUTO(45_000, 60_000) });
      expect(await one('other')).toMatchObject({ verdict: 'hangs', heldBy: 'min', trial: null });
    });

    test.each([
      [
        'the server behind a wrapper',
        { 'tailwatch.proxy': true, 'tailwatch.transport': 'stdio' },
        () => store.send(calls(500, HOUR, 5_000)),
        'another guard of the server ends them by 5 s',
      ],
      [
        'the only caller',
        { 'tailwatch.client.name': 'agent' },
        () =>
          store.send(
            calls(5, SECOND, 8_000, usual, { kind: 3, with: { 'tailwatch.server.name': 'docs' } }),
            'agent',
          ),
        'its callers end them by 8 s',
      ],
    ])('cannot be tried past the limit of %s, and the advice says so', async (_, more, send, words) => {
      await store.send(calls(500, HOUR, 2_200, hanging(50), { with: { ...AUTO(1_000, 30_000), ...more } }));
      expect((await one()).reason).not.toContain('Raise that limit');
      await send();
      expect((await one()).reason).toContain(words);
    });

    test("give a caller trials that are not taken for that caller's deadline", async () => {
      const auto = { 'tailwatch.server.name': 'docs', ...AUTO(1_000, 30_000) };
      await store.send(calls(400, HOUR, 2_200, hanging(50), { kind: 3, with: auto }), 'agent');
      store.now += MINUTE;
      const trial = { kind: 3, with: { ...auto, 'tailwatch.auto.trial': true } };
      await store.send(calls(1, SECOND, 30_000, usual, trial), 'agent');
      expect((await one()).callers).toMatchObject([{ configuredMs: 2_200 }]);
    });
  });

  test("a job's deadline allows for a queue that was seen a month ago", async () => {
    const jobs = (count, ms) =>
      Array.from({ length: count }, (_, at) =>
        job(store.now - HOUR + at * SECOND).step('ended', ms(at), {
          state: 'ready',
          outcome: 'ok',
          duration_ms: ms(at),
        }),
      );
    await store.send(jobs(300, (at) => 20_000 + 40 * at));
    expect(await all()).toMatchObject([
      { timeoutMs: 130_000, reason: expect.stringContaining('paid for and lost') },
    ]);
    await pass(DAY, 0);
    await store.send(jobs(2, () => 140_000));
    await pass(30 * DAY, 0);
    await store.send(jobs(400, (at) => 20_000 + 30 * at));
    expect(await all()).toMatchObject([{ timeoutMs: 280_000, samples: 702 }]);
  });

  test('a hand-written job gets no registerJob call once its jobs have been forgotten', async () => {
    const spans = Array.from({ length: 40 }, (_, at) => {
      const song = job(NOW - HOUR + at * SECOND, { declared: true });
      return [
        song.call('start', 10, 10),
        song.call('wait', 20_000, 19_000, { state: 'ready', outcome: 'ok' }),
      ];
    });
    await store.send(spans.flat());
    const code = async () => snippetOf((await all({ kind: 'job', name: 'song' }))[0], false)?.code;
    expect(await code()).toContain('instrument(server');
    await pass(9 * DAY, 0);
    expect(await code()).toBeUndefined();
  });

  describe('an alert', () => {
    test('for a limit that was too short changes nothing when it resolves', async () => {
      const fleet = watch(store);
      const other = { tool: 'other' };
      await store.send([...calls(500, 20 * SECOND, 400), ...calls(500, 20 * SECOND, 1_400, usual, other)]);
      await fleet.evaluate();
      const cut = await one();
      expect(cut).toMatchObject({ verdict: 'raise', frozen: false, pattern: null });
      expect(cut.cutCalls).toBe(whatIf(cut.distribution, 400, 400).cut);

      const headlines = new Set();
      for (let step = 0; step < 12; step++) {
        await fleet.pass(30, () => [
          ...calls(5, 5 * SECOND, 1_400),
          ...calls(2, 5 * SECOND, 1_400, usual, other),
        ]);
        if (step >= 9) for (const advice of await all()) headlines.add(headlineOf(advice));
      }
      expect(await fleet.alerts()).toMatchObject([{ resolvedAt: expect.any(String) }]);
      expect([...headlines]).toEqual(['Keep 1.4 s']);
      expect(await all()).toMatchObject([
        { name: 'other', samples: 644, leftOut: [] },
        { name: 'search', samples: 860, leftOut: [] },
      ]);
    });

    test('is left out, and freezes the limit, also after a slow spell that was as bad', async () => {
      const slow = () => 10 * usual();
      await store.send(
        calls(1_500, 2 * HOUR, 10_000, (end) => (Math.abs(NOW - HOUR - end) < 4 * MINUTE ? slow() : usual())),
      );
      await pass(MINUTE, 0);
      await store.send(calls(100, 10 * SECOND, 10_000, (_, at) => (at % 5 ? slow() : Infinity)));
      await watch(store).evaluate();
      expect(await one()).toMatchObject({
        timeoutMs: 1_400,
        frozen: true,
        leftOut: [{ reason: 'incident' }, { reason: 'slow_spell' }],
      });
    });

    test('takes no calls from a tool that had no part in it', async () => {
      const other = { tool: 'other' };
      await store.send([...calls(600, DAY, 1_400), ...calls(100, DAY, 1_400, usual, other)]);
      await pass(MINUTE, 0);
      await store.send([
        ...calls(100, 10 * SECOND, 1_400, () => Infinity),
        ...calls(250, 10 * SECOND, 1_400, usual, other),
      ]);
      await watch(store).evaluate();
      expect(await all()).toMatchObject([
        { name: 'other', verdict: 'keep', samples: 350, leftOut: [] },
        { name: 'search', verdict: 'keep', frozen: true, leftOut: [{ reason: 'incident', calls: 100 }] },
      ]);
    });
  });

  describe('the limit in force', () => {
    const on = (instance, spans) => store.send(spans, 'docs', { 'service.instance.id': instance });

    test('is the shortest of the instances, until that one has gone', async () => {
      await on('short', calls(200, 20 * MINUTE, 400));
      store.now += SECOND * 10;
      await on('long', calls(400, 20 * MINUTE, 5_000));
      expect(await one()).toMatchObject({
        limitMs: 400,
        limitsMs: [400, 5_000],
        cutsGoodCalls: true,
        reason: expect.stringContaining('Its instances run with 400 ms, 5 s'),
      });
      store.now += 30 * MINUTE;
      await on('long', calls(100, 30 * MINUTE, 5_000));
      expect(await one()).toMatchObject({ limitsMs: [5_000], cutsGoodCalls: false });
      await on('short', [heartbeat({ end: store.now, sequence: 1 })]);
      expect((await one()).limitsMs).toEqual([400, 5_000]);
    });

    test.each([
      ['max', 500, 1_200, 1_200, 'Raise to 1.4 s', 'min: 500, max: 30_000'],
      ['min', 3_000, 9_000, 3_000, 'Lower to 1.4 s', 'min: 1_000, max: 9_000'],
    ])('says that its %s holds it', async (bound, minMs, maxMs, limitMs, headline, bounds) => {
      await store.send(calls(400, HOUR, limitMs, usual, { with: AUTO(minMs, maxMs) }));
      const advice = await one();
      expect(headlineOf(advice)).toBe(`${headline} (held by its ${bound})`);
      expect(advice.reason).toContain(`stops at its ${bound} of ${limitMs / 1_000} s`);
      expect(snippetOf(advice, true).code).toContain(bounds);
    });

    test("is a client guard's if nothing else guards the server, and a caller else outwaits the server", async () => {
      const caller = { kind: 3, with: { 'tailwatch.server.name': 'docs', ...AUTO(1_000, 60_000) } };
      await store.send(calls(400, HOUR, 10_000, usual, caller), 'agent');
      expect(await one()).toMatchObject({
        verdict: 'lower',
        limitMs: 10_000,
        auto: true,
        guards: ['client'],
        forCallers: { timeoutMs: 1_400 },
      });
      await store.send(calls(10, MINUTE, 1_400));
      expect(await one()).toMatchObject({
        verdict: 'keep',
        auto: false,
        guards: ['shim', 'client'],
        forCallers: { timeoutMs: 1_600 },
      });
    });
  });
});
