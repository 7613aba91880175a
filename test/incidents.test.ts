import { describe, expect, test } from 'vitest';
import { addSilence } from '../lib/alerts/settings/silences';
import { resolveByHand } from '../lib/alerts/state/actions';
import { DAY, HOUR } from '../lib/model/time';
import { applyRetention } from '../lib/store/db/retention';
import { compareVersions } from '../lib/views/deploys/compare';
import { describeIncident, recordIncidents } from '../lib/views/incident/describe-incident';
import { chartServer } from '../lib/views/server/chart-server';
import { group, many } from './support/spans';
import { ENGINES, useStore } from './support/store';
import { calls, watch } from './support/watch';

const on = (version, instance, spans) =>
  group(spans, 'docs', { 'service.version': version, 'service.instance.id': instance });

describe.each(ENGINES)('incidents and deploys on %s', (engine) => {
  const store = useStore(engine);
  const past = (version, count, fields = {}) =>
    on(
      version,
      'a',
      many(count, (at) => ({ end: store.now - 1 - (at * HOUR) / count, ms: 300, ...fields })),
    );
  const rollingOut = (end) => [
    on('1.4.0', 'a', calls(end, { ok: 7 })),
    on('1.4.0', 'b', calls(end, { ok: 7 })),
    on('1.4.1', 'c', calls(end, { ok: 3, timeout: 3 })),
  ];
  const incident = async (watching, id?: string) =>
    describeIncident(store.db, watching.setup, id ?? (await watching.alerts())[0].id, store.now);
  const compare = async (asked = {}) => compareVersions(store.db, await store.find(), asked, store.now);

  test('a bad rolling deploy is named, and still is once its calls have expired', async () => {
    const watching = watch(store);
    await watching.post(past('1.4.0', 600));
    await watching.pass(60, rollingOut);
    await addSilence(
      store.db,
      { server: 'docs', reason: '[rolling](http://a.test) @back', minutes: 1 },
      store.now,
    );

    const live = await incident(watching);
    expect(live).toMatchObject({
      verdict: '100% of timeouts are on 1.4.1, which has 31% of calls',
      deploy: { version: '1.4.1', replaces: '1.4.0' },
      during: { timeouts: 36, calls: 232 },
      before: { timeouts: 0 },
      callsKept: true,
    });
    expect(live.examples.map(({ version, outcome }) => version + outcome)).toEqual(
      Array(5).fill('1.4.1timeout'),
    );
    expect(new Set(live.timeline.map(({ kind }) => kind))).toEqual(new Set(['deploy', 'alert', 'silence']));
    expect(live.markdown).toContain('| During | 232 | 15.5% (36 of 232) |');
    expect(live.markdown).toContain(String.raw`Silenced: \[rolling\](http\://a.test) \@back`);

    await resolveByHand(store.db, live.alert.id, store.now);
    store.now += HOUR;
    await recordIncidents(store.db, store.now);
    store.now += 10 * DAY;
    await applyRetention(store.db, store.now);
    expect(await store.rows('select from spans')).toEqual([]);
    const { verdict, breakdown, examples } = live;
    const kept = await incident(watching, live.alert.id);
    expect(kept).toMatchObject({ verdict, breakdown, examples, during: { timeouts: 36 }, callsKept: false });
    expect(kept.charts.points.reduce((sum, point) => sum + point.timeouts, 0)).toBe(36);
  });

  test("trouble that is everywhere blames nothing, and a tool's everyday errors do not cloud it", async () => {
    const watching = watch(store);
    await watching.post(
      past('1', 600),
      past('1', 600, { tool: 'lookup', outcome: 'error' }),
      past('1', 100, { tool: 'lookup' }),
    );
    await watching.pass(30, (end) =>
      ['a', 'b'].map((instance) =>
        on('1', instance, [
          ...calls(end, { ok: 3, timeout: 2 }),
          ...calls(end, { error: 3, timeout: 2 }, { tool: 'lookup' }),
        ]),
      ),
    );
    expect(await incident(watching)).toMatchObject({
      verdict: 'No tool, version, client, transport or instance stands out among the timeouts',
      suspects: [],
      deploy: null,
    });
  });

  test('two versions are compared by tool while both run, from the same time', async () => {
    const watching = watch(store);
    await watching.post(past('1.4.0', 600));
    await expect(compare()).rejects.toThrow('until two versions have reported');
    await watching.pass(180, (end, step) => [
      ...rollingOut(end),
      ...['1.4.0', '1.4.1'].map((version) =>
        on(version, version, [
          ...calls(end, { ok: 4 }, { tool: 'steady' }),
          ...calls(end, { ok: 4 }, { tool: 'slower', ms: version === '1.4.1' ? 900 : 300 }),
          ...calls(end, { ok: step % 10 ? 0 : 1 }, { tool: 'rare' }),
        ]),
      ),
    ]);
    const { tools, ...whole } = await compare();
    expect(whole).toMatchObject({
      verdict: 'worse',
      sideBySide: true,
      base: { version: '1.4.0' },
      candidate: { version: '1.4.1' },
    });
    expect(
      tools.map(({ name, verdict, candidate, reason }) => [name, verdict, candidate.calls, reason]),
    ).toEqual([
      ['search', 'worse', 216, '50% of calls time out or get no answer, against 0%'],
      ['slower', 'worse', 144, 'calls are at least 20% slower'],
      ['rare', 'too_few', 4, 'too few calls to say: each version needs 100'],
      ['steady', 'same', 144, 'no difference shows'],
    ]);
    expect((await compare({ base: '1.4.1', candidate: '1.4.0' })).verdict).toBe('better');
    await expect(compare({ candidate: '9' })).rejects.toMatchObject({
      status: 404,
      details: { parameter: 'candidate' },
    });
    const { deploys } = await chartServer(store.db, await store.find(), store.query(''), store.now);
    expect(deploys).toMatchObject([{ version: '1.4.1', replaces: '1.4.0' }]);
  });

  const between = (version, [fromMinutes, toMinutes], count, fields = () => ({})) =>
    on(
      version,
      version,
      many(count, (at) => ({
        end: store.now - 60_000 * (toMinutes + ((fromMinutes - toMinutes) * at) / count),
        ...fields(at),
      })),
    );

  test.each([
    ['a quick rollback', [15, 1], 300],
    ['one late call on the old version', [15, 14], 1],
  ])('%s does not undo the verdict', async (_, minutes, count) => {
    await watch(store).post(
      between('1', [50, 20.1], 500),
      between('2', [20, 15.1], 400, (at) => ({ outcome: at % 5 ? 'ok' : 'error' })),
      between('1', minutes, count),
    );
    expect(await compare()).toMatchObject({
      verdict: 'worse',
      sideBySide: false,
      tools: [{ base: { calls: 500 + count } }],
    });
  });

  test('a new tool is held against the others', async () => {
    await watch(store).post(
      between('1', [50, 21], 500),
      between('2', [20, 1], 300, () => ({ tool: 'broken', outcome: 'error' })),
      between('2', [20, 1], 300, (at) => ({ tool: 'fussy', outcome: at % 5 ? 'ok' : 'error' })),
      between('2', [20, 1], 300, (at) => ({ tool: 'hanging', outcome: at % 5 ? 'ok' : 'timeout' })),
    );
    expect((await compare()).tools.map(({ name, verdict }) => `${name} ${verdict}`)).toEqual([
      'broken worse',
      'hanging worse',
      'search too_few',
      'fussy same',
    ]);
  });

  test('a gate does not pass a version that has hardly been called', async () => {
    const watching = watch(store);
    await watching.post(past('1', 600));
    await watching.pass(10, (end) => [on('2', 'b', calls(end, { ok: 5 }))]);
    expect(await compare()).toMatchObject({ verdict: 'too_few', sideBySide: false });
  });
});
