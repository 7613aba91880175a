import { describe, expect, test } from 'vitest';
import { summaryOf, titleOf } from '../lib/alerts/message/notice';
import { replay } from '../lib/alerts/replay';
import { parseRule } from '../lib/alerts/settings/rule';
import { addSilence } from '../lib/alerts/settings/silences';
import { removeRule, saveRule } from '../lib/alerts/settings/stored';
import { group } from './support/spans';
import { ENGINES, useStore } from './support/store';
import { calls, healthy, outage, noticeTypes, watch } from './support/watch';

describe.each(ENGINES)('rules and silences on %s', (engine) => {
  const store = useStore(engine);

  test('a rule can be turned off or tuned by server, and a silence holds a page until it expires', async () => {
    const watching = watch(store);
    await saveRule(
      store.db,
      undefined,
      { rule: 'Timeout spike', server: 'batch-*', enabled: 'false' },
      store.now,
    );
    await saveRule(
      store.db,
      undefined,
      { rule: 'timeout_spike', server: 'BATCH-main', enabled: true, minCount: '10' },
      store.now,
    );
    await addSilence(store.db, { server: 'batch-main', reason: 'migration', minutes: 1 }, store.now);
    const both = (end) => ['batch-main', 'batch-side'].map((name) => group(outage(end), name));
    await watching.pass(5, both);
    expect(await watching.alerts()).toEqual([]);
    await watching.pass(50, both);
    expect(await watching.alerts()).toMatchObject([
      { server: 'batch-main', silencedUntil: '2026-12-31T12:31:20.000Z' },
    ]);
    expect(await noticeTypes(watching)).toEqual([]);
    await watching.pass(5);
    expect(await noticeTypes(watching)).toEqual(['firing']);
  });

  test('a fixed threshold fires below any spike, and the replay finds what rules would have done', async () => {
    const watching = watch(store);
    await watching.history(30, (at) => ({ outcome: at >= 1_800 && at < 1_950 && at % 2 ? 'timeout' : 'ok' }));
    const threshold = {
      rule: 'threshold',
      tool: 'Search',
      metric: 'p95',
      above: '250 ms',
      windowMinutes: 1,
      minCalls: 5,
    };
    const replayed = async (rule) =>
      (await replay(store.db, await store.find(), parseRule(rule), [], store.now)).alerts;
    expect(await replayed({ rule: 'timeout_spike' })).toMatchObject([
      { firedAt: '2026-12-31T11:26:00.000Z', resolvedAt: '2026-12-31T11:33:00.000Z' },
    ]);
    expect(await replayed({ rule: 'timeout_spike', minRate: '60%' })).toEqual([]);
    expect(await replayed(threshold)).toMatchObject([{ resolvedAt: null }]);
    expect(await watching.alerts()).toEqual([]);

    await saveRule(store.db, undefined, threshold, store.now);
    await watching.pass(5, healthy);
    expect(await watching.alerts()).toMatchObject([
      {
        rule: 'threshold',
        summary: expect.stringMatching(
          /^search: p95 of \d+ calls is 300 ms in 1 min, over the threshold of 250 ms$/,
        ),
      },
    ]);
    await watching.pass(130, (end) => calls(end, { ok: 5 }, { ms: 10 }));
    expect(await noticeTypes(watching)).toEqual(['firing', 'resolved']);
  });

  const slow = (count) => (end) => calls(end, { ok: count }, { ms: 2_000 });
  const P95 = { rule: 'threshold', metric: 'p95', above: '1s', windowMinutes: 1, minCalls: 20 };

  test('the more exact threshold wins, and a replay says so', async () => {
    const watching = watch(store);
    const saved = [];
    for (const rule of [{ ...P95, server: 'crm, DOCS', above: '5s' }, P95])
      saved.push(await saveRule(store.db, undefined, rule, store.now));
    await watching.pass(10, (end) => ['docs', 'other'].map((name) => group(slow(20)(end), name)));
    expect((await watching.alerts()).map(({ server }) => server)).toEqual(['other']);
    const replayed = async (rule) => replay(store.db, await store.find(), parseRule(rule), saved, store.now);
    expect(await replayed(P95)).toMatchObject({ alerts: [], overruledBy: { server: 'crm, DOCS' } });
    expect(await replayed({ ...P95, server: 'docs' })).toMatchObject({ alerts: [{}], overruledBy: null });
  });

  test('a threshold resolves on a few good calls, but not on a few bad ones or a short pause', async () => {
    const watching = watch(store);
    await saveRule(store.db, undefined, P95, store.now);
    const minutes = async (count, traffic) => {
      for (let minute = 0; minute < count; minute++) {
        store.now += 55_000;
        await watching.pass(5, traffic);
      }
    };
    await watching.pass(10, slow(20));
    await minutes(4);
    await minutes(4, slow(1));
    expect(await noticeTypes(watching)).toEqual(['firing']);
    await minutes(4, (end) => calls(end, { ok: 1 }));
    expect(await watching.alerts()).toMatchObject([{ resolution: 'recovered' }]);
  });

  test('a threshold is closed after half an hour with no call, but not for the time that Tailwatch was down', async () => {
    const watching = watch(store);
    await saveRule(store.db, undefined, P95, store.now);
    await watching.pass(10, slow(20));
    store.now += 3_600_000;
    for (let step = 0; step <= 60; step++, store.now += 30_000) {
      if (step === 60) expect(await watching.alerts()).toMatchObject([{ state: 'firing' }]);
      await watching.evaluate();
    }
    expect(await watching.alerts()).toMatchObject([{ resolution: 'no_calls' }]);
  });

  test('a new severity reaches a firing alert, and a rule that goes is no recovery', async () => {
    const watching = watch(store);
    await watching.pass(5, outage);
    const { id } = await saveRule(
      store.db,
      undefined,
      { rule: 'timeout_spike', severity: 'warning' },
      store.now,
    );
    await watching.pass(5);
    expect(await watching.alerts()).toMatchObject([
      { severity: 'warning', findings: [{ severity: 'warning' }, {}] },
    ]);
    await removeRule(store.db, id);
    await watching.pass(5);
    await saveRule(store.db, undefined, { rule: 'timeout_spike', enabled: false }, store.now);
    await watching.pass(5);
    const notices = await watching.notices();
    expect(notices.map(titleOf)).toEqual(
      ['', 'Now a warning: ', 'Now critical: ', 'Closed without a recovery: '].map(
        (start) => `${start}docs: timeout spike`,
      ),
    );
    expect(summaryOf(notices[3])).toMatch(
      /^The alert was closed by a change to its rule\. Last seen: .*timed out/,
    );
    expect(await watching.alerts()).toMatchObject([{ state: 'resolved', resolution: 'rule_changed' }]);
  });
});
