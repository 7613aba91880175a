import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { loadAlertConfig } from '../lib/alerts/settings/config';
import { parseRule } from '../lib/alerts/settings/rule';
import { HOUR } from '../lib/model/time';
import { listCalls } from '../lib/views/calls/list-calls';
import { describeIncident } from '../lib/views/incident/describe-incident';
import { checkAsync } from './support/properties';
import { group, many, seeded } from './support/spans';
import { ENGINES, useStore } from './support/store';
import { calls, noticeTypes, watch } from './support/watch';

const on = (version, spans, instance = version) =>
  group(spans, 'docs', { 'service.version': version, 'service.instance.id': instance });
const sum = (parts, key) => parts.reduce((total, part) => total + part[key], 0);

describe.each(ENGINES)('what an alert says on %s', (engine) => {
  const store = useStore(engine);
  const past = (version, fields = () => ({})) =>
    on(
      version,
      many(300, (at) => ({ end: store.now - 1 - (at * HOUR) / 300, ms: 300, ...fields(at) })),
    );
  const incident = async (watching) =>
    describeIncident(store.db, watching.setup, (await watching.alerts())[0].id, store.now);
  const firstPage = async (watching) => (await watching.notices())[0].alerts[0];
  function watchWith(...rules) {
    const config = loadAlertConfig(undefined, { TAILWATCH_WEBHOOK_URL: 'http://127.0.0.1:9/' });
    return watch(store, { ...config, rules: rules.map((rule, at) => ({ ...parseRule(rule), id: `${at}` })) });
  }
  /** Lets time pass in steps of 25 s, which costs less. */
  async function stride(watching, steps, traffic) {
    for (let step = 0; step < steps; step++) {
      store.now += 20_000;
      await watching.pass(5, traffic);
    }
  }
  const off = (rule) => ({ rule, enabled: false });
  const listed = async (filter) =>
    (await listCalls(store.db, [await store.find()], store.query(filter), store.now)).count;

  test('timeouts on the old version during a rollout name the old version, in the first page', async () => {
    const watching = watch(store);
    await watching.post(past('2.0.0'));
    await watching.pass(20, (end) => [
      on('2.0.0', calls(end - 100, { ok: 2, timeout: 4 })),
      on('2.1.0', calls(end, { ok: 14 })),
    ]);
    const cause = '100% of timeouts are on 2.0.0, which has 30% of calls';
    expect(await firstPage(watching)).toMatchObject({ version: '2.0.0', cause });
    expect(await watching.alerts()).toMatchObject([{ version: '2.0.0', cause }]);
    expect(await incident(watching)).toMatchObject({ verdict: cause, deploy: null });
  });

  test.each([
    ['one version', ['1'], '1'],
    ['two versions alike', ['1', '2'], null],
  ])('failures on %s have no cause', async (_, versions, version) => {
    const watching = watch(store);
    await watching.post(...versions.map((one) => past(one)));
    await watching.pass(20, (end) => versions.map((one) => on(one, calls(end, { ok: 2, timeout: 4 }))));
    expect(await firstPage(watching)).toMatchObject({ version, cause: null });
  });

  test('a cause that appears later pages nobody again, and outlasts a rollback', async () => {
    const watching = watch(store);
    await watching.post(past('1'));
    await watching.pass(5, (end) => ['1', '2'].map((one) => on(one, calls(end, { ok: 2, timeout: 3 }))));
    await watching.pass(30, (end) => [on('1', calls(end, { ok: 10 })), on('2', calls(end, { timeout: 10 }))]);
    expect(await firstPage(watching)).toMatchObject({ version: null, cause: null });
    expect(await watching.alerts()).toMatchObject([
      { version: '2', cause: expect.stringContaining('on 2,') },
    ]);
    await stride(watching, 7, (end) => [on('1', calls(end, { ok: 40 }))]);
    expect(await noticeTypes(watching)).toEqual(['firing', 'resolved']);
    expect((await watching.notices())[1].alerts[0].version).toBe('2');
    expect((await watching.alerts())[0].cause).toBe((await incident(watching)).verdict);
  });

  test("a timeout threshold does not blame another tool's everyday errors", async () => {
    const watching = watchWith(
      { rule: 'threshold', metric: 'timeout_rate', above: '5%', tool: 'search' },
      ...['timeout_spike', 'error_spike', 'total_failure'].map(off),
    );
    await watching.pass(30, (end) => [
      on('1', [...calls(end, { ok: 10 }), ...calls(end, { error: 9, timeout: 1 }, { tool: 'lookup' })], 'a'),
      on('1', calls(end, { ok: 1, timeout: 4 }), 'b'),
    ]);
    const found = await incident(watching);
    expect(found).toMatchObject({
      verdict: '100% of timeouts are on the instance b, which has 33% of calls to search',
      bad: 24,
      during: { calls: 90, timeouts: 24 },
    });
    expect(await listed(found.badCalls)).toBe(24);
  });

  test('a p95 threshold names the slow tool, and begins when its calls slowed', async () => {
    const watching = watchWith({ rule: 'threshold', metric: 'p95', above: '2s' }, off('latency_spike'));
    await watching.post(past('1'));
    const slowedAt = store.now;
    await watching.pass(30, (end) => [
      on('1', [...calls(end, { ok: 12, error: 1 }), ...calls(end, { ok: 3 }, { tool: 'report', ms: 4_000 })]),
    ]);
    const found = await incident(watching);
    expect(found.verdict).toMatch(/^100% of slow calls are calls to report, which has 1\d% of calls$/);
    expect((await firstPage(watching)).cause).toContain('slow calls are calls to report');
    expect(Date.parse(found.alert.since)).toBeGreaterThanOrEqual(slowedAt);
    expect([found.bad, await listed(found.badCalls)]).toEqual([18, 18]);
  });

  test('the window holds the last bad calls, and never starts before the deploy', async () => {
    const watching = watch(store);
    await watching.post(past('1'));
    await watching.pass(10, (end) => [on('1', calls(end, { ok: 20 }))]);
    await watching.pass(5, (end) => [on('2', calls(end, { ok: 9, timeout: 9 }))]);
    await stride(watching, 8, (end) => [on('2', calls(end, { ok: 9, timeout: 6 }))]);
    await watching.pass(15, (end) => [on('2', calls(end, { ok: 20, timeout: 1 }))]);
    store.now += 10_000;
    await stride(watching, 5, (end) => [on('2', calls(end, { ok: 60 }))]);
    const { alert, during, deploy, bad, verdict } = await incident(watching);
    expect(alert).toMatchObject({ state: 'resolved', count: 60, since: deploy?.at, version: '2' });
    expect([bad, during.timeouts, during.from]).toEqual([60, 60, deploy.at]);
    expect(verdict).toBe('The timeouts are on 2, and began as it was deployed');
  });

  test('"before" leaves an earlier incident out', async () => {
    const watching = watch(store);
    await watching.post(past('1'));
    for (const steps of [7, 0]) {
      await watching.pass(10, (end) => [on('1', calls(end, { timeout: 10 }))]);
      await stride(watching, steps, (end) => [on('1', calls(end, { ok: 40 }))]);
    }
    expect(await watching.alerts()).toHaveLength(2);
    const { before } = await incident(watching);
    expect(before.timeouts).toBe(0);
    expect(before.calls).toBeGreaterThan(200);
  });

  test('a page goes out without its cause if the calls cannot be read, and the cause follows', async () => {
    const watching = watch(store);
    await watching.post(past('1'));
    await watching.post(on('1', calls(store.now, { ok: 20 })), on('2', calls(store.now, { timeout: 20 })));
    await store.rows('alter table span_traits rename to hidden');
    await watching.evaluate().finally(() => store.rows('alter table hidden rename to span_traits'));
    expect(await firstPage(watching)).toMatchObject({ state: 'firing', cause: null, version: null });
    expect(store.errors[0].message).toContain('cause could not be worked out');
    await watching.pass(5);
    expect(await watching.alerts()).toMatchObject([{ version: '2' }]);
  });

  test.runIf(engine === 'postgres')('a page does not wait for a query of its cause that hangs', async () => {
    const watching = watch(store, undefined, { waitMs: 20 });
    await watching.post(past('1'), on('1', calls(store.now, { timeout: 20 })));
    await store.db.transaction(async (tx) => {
      await tx.execute('lock table span_traits');
      await watching.evaluate();
    });
    expect(await firstPage(watching)).toMatchObject({ state: 'firing', version: null });
  });

  test('a database that is always too slow for the first page still gives every alert its cause', async () => {
    const watching = watch(store, undefined, { waitMs: 0 });
    const failing = (name) => group(calls(store.now, { timeout: 20 }), name, { 'service.version': '1' });
    await watching.post(failing('a'), failing('b'));
    const versions = async () => {
      await watching.evaluate();
      return (await watching.alerts()).map(({ version }) => version);
    };
    await expect.poll(versions, { timeout: 30_000 }).toEqual(['1', '1']);
  });

  test("a busy incident's cause is from a sample, and its counts are not", async () => {
    const watching = watch(store);
    const spread = (count, outcome) =>
      many(count, (at) => ({ end: store.now - 1 - (at * 9_000) / count, outcome }));
    await watching.post(on('1', spread(4_500, 'ok'), 'a'), on('1', spread(1_500, 'timeout'), 'b'));
    await watching.evaluate();
    const found = await incident(watching);
    expect(found).toMatchObject({
      sampled: true,
      bad: 1_500,
      calls: 6_000,
      suspects: [{ value: 'b', bad: 1_500 }],
    });
    expect((await firstPage(watching)).cause).toBe(found.verdict);
  });

  test.runIf(engine === ENGINES.at(-1))("an incident's counts agree everywhere", async () => {
    const story = fc.record({
      seed: fc.integer({ min: 1, max: 1e6 }),
      outcome: fc.constantFrom('timeout', 'error', 'rejected'),
      offset: fc.integer({ min: 0, max: 11 }),
      steps: fc.integer({ min: 2, max: 6 }),
      tail: fc.integer({ min: 0, max: 3 }),
      instances: fc.integer({ min: 1, max: 9 }),
    });
    const property = fc.asyncProperty(story, async ({ seed, outcome, offset, steps, tail, instances }) => {
      await store.clear();
      store.now += offset * 5_000;
      const [watching, random] = [watch(store), seeded(seed)];
      const draw = (count) => Math.floor(random() * count);
      let sent = 0;
      const traffic = (bad) => (end) => {
        sent += bad;
        const spans = many(12, (at) => ({ end: end - 1 - draw(4_999), outcome: at < bad ? outcome : 'ok' }));
        return spans.map((one) => on('1', [one], `${draw(2) ? 'i' : 'I'}${draw(instances)}`));
      };
      await watching.post(past('1'));
      await watching.pass(5 * steps, (end) => traffic(6 + draw(6))(end));
      await watching.pass(5 * tail, traffic(1));
      await stride(watching, 7, (end) => [...traffic(0)(end), ...traffic(0)(end)]);
      const found = await incident(watching);
      const { alert, during, breakdown, others, headline, markdown, badCalls } = found;
      expect(alert.state).toBe('resolved');
      expect([alert.count, found.bad, during.outcomes[outcome], await listed(badCalls)]).toEqual(
        Array(4).fill(sent),
      );
      expect(headline).toMatch(new RegExp(`^${sent} of ${during.calls} calls `));
      expect(markdown).toContain(headline);
      expect(markdown).toContain(`| During | ${during.calls} |`);
      for (const [dimension, shown] of Object.entries(breakdown)) {
        const parts = [...shown, others[dimension]];
        expect([sum(parts, 'bad'), sum(parts, 'calls')]).toEqual([sent, during.calls]);
        for (const { value, bad } of shown.filter((part) => part.value))
          expect(await listed({ ...badCalls, [dimension]: value })).toBe(bad);
      }
    });
    await checkAsync(property, 5);
  });
});
