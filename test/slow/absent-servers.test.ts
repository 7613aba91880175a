/** Traffic that stops against days of history, and whole fleets that fall silent. All under default rules. */
import { afterEach, describe, expect, test } from 'vitest';
import { addSilence } from '../../lib/alerts/settings/silences';
import { saveChannel } from '../../lib/alerts/settings/stored';
import { MINUTE } from '../../lib/model/time';
import { cleanUp } from '../../shim/test/support/harness';
import { beat, beats, between, BUSY, from, namesOf, STOPPED, types, withPast } from '../support/absences';
import { pager } from '../support/pager';
import { group, heartbeat } from '../support/spans';
import { ENGINES, useStore } from '../support/store';
import { calls, healthy } from '../support/watch';

afterEach(cleanUp);

const store = useStore(ENGINES.at(-1));

describe('steady traffic stops', () => {
  test('a server without the shim pages, and resolves when calls are back', async () => {
    const paging = await pager(store);
    await withPast(store, paging, { days: 7.2, isOn: between(9, 17), perMinute: 5 });
    await paging.wait(28);
    expect(await paging.pages()).toEqual([]);
    await paging.wait(3);
    const summary = expect.stringMatching(
      /^No calls for 3\d min; usually 60 or more an hour at this time, going by 7 earlier days\. Check that it is up/,
    );
    expect(await paging.pages()).toMatchObject([{ rule: 'traffic_stopped', severity: 'critical', summary }]);
    expect(await paging.status()).toMatchObject({ kind: 'silent', reason: summary });
    await paging.wait(2, (end) => [group(healthy(end))]);
    expect(types(await paging.pages())).toEqual(['firing', 'resolved']);
    expect(await paging.replayed('traffic_stopped')).toHaveLength(1);
  });

  test('so does a live process whose listener closed, as a warning until a week is known', async () => {
    const paging = await pager(store);
    await withPast(store, paging, BUSY);
    await paging.wait(3.5, (end) => [group([beat(end)])]);
    expect(await paging.pages()).toMatchObject([
      {
        rule: 'traffic_stopped',
        severity: 'warning',
        summary: expect.stringContaining('The process still reports'),
      },
    ]);
  });

  test.each([
    ['a quiet night', { ...BUSY, isOn: between(6, 12.51) }],
    ['a batch that ends an hour early', { ...BUSY, isOn: between(8, 13.5) }],
    ['a batch that has never run before', { ...BUSY, days: 0.15 }],
    [
      'a weekend',
      {
        days: 7.2,
        perMinute: 3,
        isOn: (time) => between(10, new Date(time).getUTCDay() === 4 ? 12.51 : 17)(time),
      },
    ],
  ])('%s pages no one', async (_, past) => {
    const paging = await pager(store);
    await withPast(store, paging, past);
    await paging.wait(past.days > 7 ? 35 : 12);
    expect(await paging.pages()).toEqual([]);
  });

  test('nor does a stdio server whose user closes it', async () => {
    const paging = await pager(store);
    await withPast(store, paging, BUSY);
    await paging.post(group([beat(store.now, { ...STOPPED, 'tailwatch.transport': 'stdio' })]));
    await paging.wait(6);
    expect(await paging.pages()).toEqual([]);
  });

  test('nor does a time in which Tailwatch refuses spans, as when its disk is full', async () => {
    const paging = await pager(store);
    await withPast(store, paging, BUSY);
    await paging.wait(6, (now) => {
      store.ingest.refusedAt = now;
      return [];
    });
    expect(await paging.pages()).toEqual([]);
  });

  test('nor does a collector that takes a while to work off its backlog', async () => {
    const paging = await pager(store);
    await withPast(store, paging, BUSY);
    let sentUntil = store.now;
    store.now += 40 * MINUTE;
    await paging.wait(5, () => [1, 2, 3].map(() => group(calls((sentUntil += MINUTE), { ok: 10 }))));
    expect(await paging.pages()).toEqual([]);
  });

  test('a process that is back after a crash, but gets no calls, alerts again', async () => {
    const paging = await pager(store);
    await withPast(store, paging, BUSY);
    await paging.pass(15, (end, step) => (step ? [] : [heartbeat({ end, sequence: 1 })]));
    await paging.pass(30);
    await paging.pages();
    store.now += 10 * MINUTE;
    await paging.wait(5.5, (end) => [from('two', [beat(end)])]);
    expect((await paging.pages()).map(({ rule, state }) => `${rule} ${state}`)).toEqual([
      'server_silent firing',
      'server_silent resolved',
      'traffic_stopped firing',
    ]);
  });

  test("nor does Tailwatch's own downtime, though a server that died meanwhile does", async () => {
    const paging = await pager(store);
    await withPast(store, paging, { ...BUSY, names: ['docs', 'dead'] });
    await paging.post(group([beat(store.now)], 'shim'));
    store.now += 40 * MINUTE;
    await paging.pass(10);
    expect(await paging.pages()).toEqual([]);
    await paging.wait(3.5, (end) => [group(healthy(end)), group([beat(end)], 'shim')]);
    expect(await paging.pages()).toMatchObject([{ server: 'dead', rule: 'traffic_stopped' }]);
  });
});

describe('a collector stops', () => {
  test('200 servers make one alert, which goes to the channels of each and resolves once', async () => {
    const [paging, names] = [await pager(store), namesOf(200)];
    await addSilence(store.db, { server: 's000', reason: 'moving', minutes: 60 }, store.now);
    await paging.pass(5, beats(names));
    await paging.pass(130);
    expect(await paging.alerts()).toHaveLength(1);
    expect(await paging.pages()).toMatchObject([
      {
        server: 's001',
        rule: 'fleet_silent',
        severity: 'critical',
        summary: expect.stringMatching(
          /^200 servers stopped reporting together \d+ s ago: s000, .* and 195 more\. Check/,
        ),
      },
    ]);
    expect(new Set((await store.fleet()).servers.map(({ status }) => status.kind))).toEqual(
      new Set(['silent']),
    );
    for (const name of ['s150', 'other'])
      await saveChannel(
        store.db,
        paging.setup,
        undefined,
        { type: 'webhook', name, url: 'http://127.0.0.1:9/', servers: [name] },
        store.now,
      );
    expect((await paging.alerts())[0].channels.slice(1)).toEqual(['s150']);
    await store.rows('delete from channels');

    await paging.pass(10, beats(names.slice(0, 100)));
    await paging.pass(70, beats(names));
    expect(types(await paging.pages())).toEqual(['firing', 'resolved']);
  });

  test('servers without the shim make one too, and one that stays dead then gets its own', async () => {
    const [paging, names] = [await pager(store), namesOf(4)];
    const past = { days: 1.15, isOn: between(9, 16) };
    await withPast(store, paging, { ...past, names: names.slice(0, 2), perMinute: 10 });
    await withPast(store, paging, { ...past, names: names.slice(2), perMinute: 2 });
    await paging.wait(20);
    expect(await paging.alerts()).toMatchObject([{ rule: 'fleet_silent', count: 4, severity: 'warning' }]);
    expect((await paging.status('s003')).kind).toBe('silent');
    await paging.wait(5, (end) => ['s000', 's002', 's003'].map((name) => group(calls(end, { ok: 1 }), name)));
    expect(await paging.pages()).toMatchObject([
      { rule: 'fleet_silent' },
      { type: 'alert.resolved' },
      { server: 's001', rule: 'traffic_stopped' },
    ]);
  });

  test("callers' spans that take another way leave it one alert, but page for a server that fails", async () => {
    const [paging, names] = [await pager(store), namesOf(6)];
    const callers = (failing) => (end) => [
      group(
        names.flatMap((name) =>
          calls(
            end,
            { [name === failing ? 'client_timeout' : 'ok']: 10 },
            { kind: 3, with: { 'tailwatch.server.name': name } },
          ),
        ),
        'agent',
      ),
    ];
    await paging.pass(5, beats(names));
    await paging.pass(60, callers());
    await paging.wait(4, callers());
    expect(await paging.pages()).toMatchObject([{ rule: 'fleet_silent', count: 6 }]);
    await paging.wait(1, callers('s005'));
    expect((await paging.pages()).slice(1)).toMatchObject([{ server: 's005', rule: 'timeout_spike' }]);
  });

  test('stdio servers that their user closes together page no one', async () => {
    const [paging, names] = [await pager(store), namesOf(4)];
    await withPast(store, paging, BUSY);
    await withPast(store, paging, { days: 0.05, names, perMinute: 5 });
    const closed = [beat(store.now, { ...STOPPED, 'tailwatch.transport': 'stdio' })];
    await paging.post(...['docs', ...names].map((name) => group(closed, name)));
    await paging.wait(5);
    expect(await paging.pages()).toEqual([]);
  });

  test('one server that dies among many has an alert of its own', async () => {
    const [paging, names] = [await pager(store), namesOf(9)];
    await paging.pass(5, beats(names));
    await paging.pass(30, (end, step) =>
      step % 3 === 2 ? beats(names)(end).slice(1) : beats(names)(end).slice(1, 2),
    );
    expect(await paging.pages()).toMatchObject([{ server: 's000', rules: ['server_silent'] }]);
  });
});
