/** Outages in which nothing arrives, and the silences that must stay quiet. All under default rules. */
import { afterEach, describe, expect, test } from 'vitest';
import { addSilence } from '../lib/alerts/settings/silences';
import { saveChannel } from '../lib/alerts/settings/stored';
import { resolveByHand } from '../lib/alerts/state/actions';
import { DAY, HOUR, MINUTE } from '../lib/model/time';
import { retire } from '../lib/store/servers/retire-and-merge';
import { cleanUp } from '../shim/test/support/harness';
import { pager } from './support/pager';
import { group, heartbeat, many } from './support/spans';
import { ENGINES, useStore } from './support/store';
import { calls, healthy } from './support/watch';

afterEach(cleanUp);

const beat = (end, extra) => heartbeat({ end, sequence: end, intervalMs: 15_000, with: extra });
const STOPPED = { 'tailwatch.heartbeat.phase': 'stopped' };
const from = (instance, spans, name = 'docs') => group(spans, name, { 'service.instance.id': instance });
const types = (pages) => pages.map(({ type }) => type.slice(6));

describe.each(ENGINES)('on %s', (engine) => {
  const store = useStore(engine);
  const isFastEngine = engine === ENGINES.at(-1);
  const onOneEngine = test.runIf(isFastEngine);

  describe('the last instance stops', () => {
    /** A server that has had 60 calls a minute, and stops after `idleSeconds`. */
    async function afterStop({ extra, idleSeconds = 0, past = [] } = {}) {
      const paging = await pager(store);
      await paging.post(...past.map(([up], at) => from(`old${at}`, [beat(store.now - up)])), group([]));
      await paging.post(
        ...past.map(([, down], at) => from(`old${at}`, [beat(store.now - down, STOPPED)])),
        group([]),
      );
      await paging.pass(30, (end) => [...healthy(end), beat(end, extra)]);
      await paging.pass(idleSeconds, (end) => [beat(end, extra)]);
      await paging.pass(5, (end) => [beat(end, { ...extra, ...STOPPED })]);
      return paging;
    }

    test('a busy server pages within three minutes, once, and resolves when it is back', async () => {
      const paging = await afterStop();
      await paging.wait(2.5);
      const summary = expect.stringMatching(
        /^The last instance shut down 2 min ago, after 30 calls in 5 min, and none has replaced it/,
      );
      expect(await paging.pages()).toMatchObject([
        { rule: 'server_stopped', severity: 'critical', summary, cause: null, version: null },
      ]);
      expect(await paging.status()).toMatchObject({ kind: 'silent', reason: summary });
      store.now += 2 * HOUR;
      await paging.wait(1);
      expect((await paging.status()).reason).toMatch(/^The last instance shut down 2 h ago/);
      await paging.pass(70, (end) => [from('two', [beat(end)])]);
      expect(types(await paging.pages())).toEqual(['firing', 'resolved']);
      if (isFastEngine) expect(await paging.replayed('server_stopped')).toHaveLength(1);
    });

    onOneEngine('a deploy whose new instance takes 90 s pages no one', async () => {
      const paging = await afterStop();
      await paging.wait(1.5);
      await paging.pass(90, (end) => [from('two', [beat(end)])]);
      expect(await paging.pages()).toEqual([]);
    });

    onOneEngine.each([
      ['a stdio server', { extra: { 'tailwatch.transport': 'stdio' } }],
      ['a serverless function', { extra: { 'tailwatch.heartbeat.ephemeral': true } }],
      ['a server that was idle first', { idleSeconds: 60 }],
      [
        'a server that often scales to zero',
        {
          past: [
            [5 * HOUR, 4 * HOUR],
            [2 * HOUR, HOUR],
          ],
        },
      ],
      ['a server that stops at this time every day', { past: [[DAY + 9 * HOUR, DAY]] }],
    ])('%s pages no one', async (_, setup) => {
      const paging = await afterStop(setup);
      await paging.wait(4);
      expect(await paging.pages()).toEqual([]);
    });

    onOneEngine('a server that is off at night still pages at another time', async () => {
      const paging = await afterStop({
        past: [
          [2 * DAY + 3 * HOUR, 2 * DAY - 6 * HOUR],
          [DAY + 3 * HOUR, DAY - 6 * HOUR],
        ],
      });
      await paging.wait(2.5);
      expect(await paging.pages()).toMatchObject([{ rule: 'server_stopped' }]);
    });

    onOneEngine('resolved by hand, it does not fire again', async () => {
      const paging = await afterStop();
      await paging.wait(2.5);
      await resolveByHand(store.db, (await paging.alerts())[0].id, store.now);
      await paging.wait(3);
      expect([types(await paging.pages()), (await paging.status()).kind]).toEqual([
        ['firing', 'resolved'],
        'idle',
      ]);
    });
  });

  /** Calls every minute for which `isOn`, up to now. The last day and a half has `perMinute` of them, and earlier days one. */
  async function withPast(paging, { days, isOn = () => true, names = ['docs'], perMinute = 2 }) {
    const ends = Array.from({ length: days * 1_440 }, (_, at) => store.now - at * MINUTE).filter(isOn);
    const spans = () => ends.flatMap((end) => many(end > store.now - 1.5 * DAY ? perMinute : 1, { end }));
    for (const name of names) await paging.post(group(spans(), name));
    await paging.evaluate();
  }
  // The tests' clock starts on a Thursday, at 12:30.
  const hourOf = (time) => (time % DAY) / HOUR;
  const between = (first, last) => (time) => hourOf(time) >= first && hourOf(time) < last;

  describe('steady traffic stops', () => {
    onOneEngine('a server without the shim pages, and resolves when calls are back', async () => {
      const paging = await pager(store);
      await withPast(paging, { days: 7.2, isOn: between(9, 17), perMinute: 5 });
      await paging.wait(28);
      expect(await paging.pages()).toEqual([]);
      await paging.wait(3);
      const summary = expect.stringMatching(
        /^No calls for 3\d min; usually 60 or more an hour at this time, going by 7 earlier days\. Check that it is up/,
      );
      expect(await paging.pages()).toMatchObject([
        { rule: 'traffic_stopped', severity: 'critical', summary },
      ]);
      expect(await paging.status()).toMatchObject({ kind: 'silent', reason: summary });
      await paging.wait(2, (end) => [group(healthy(end))]);
      expect(types(await paging.pages())).toEqual(['firing', 'resolved']);
      expect(await paging.replayed('traffic_stopped')).toHaveLength(1);
    });

    const BUSY = { days: 1.2, isOn: between(8, 17), perMinute: 10 };

    onOneEngine(
      'so does a live process whose listener closed, as a warning until a week is known',
      async () => {
        const paging = await pager(store);
        await withPast(paging, BUSY);
        await paging.pass(200, (end) => [beat(end)]);
        expect(await paging.pages()).toMatchObject([
          {
            rule: 'traffic_stopped',
            severity: 'warning',
            summary: expect.stringContaining('The process still reports'),
          },
        ]);
      },
    );

    test('a server that is gone for good alerts until it is retired, and never again', async () => {
      const paging = await pager(store);
      await withPast(paging, BUSY);
      await paging.wait(4);
      store.now += 3 * DAY;
      await paging.wait(2);
      expect((await paging.status()).reason).toMatch(/^No calls for 3 days/);
      await retire(store.db, await store.find(), store.now);
      await paging.wait(4);
      expect(types(await paging.pages())).toEqual(['firing', 'resolved']);
    });

    onOneEngine.each([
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
      await withPast(paging, past);
      await paging.wait(past.days > 7 ? 35 : 12);
      expect(await paging.pages()).toEqual([]);
    });

    onOneEngine('nor does a stdio server whose user closes it', async () => {
      const paging = await pager(store);
      await withPast(paging, BUSY);
      await paging.post(group([beat(store.now, { ...STOPPED, 'tailwatch.transport': 'stdio' })]));
      await paging.wait(6);
      expect(await paging.pages()).toEqual([]);
    });

    onOneEngine('nor does a time in which Tailwatch refuses spans, as when its disk is full', async () => {
      const paging = await pager(store);
      await withPast(paging, BUSY);
      await paging.wait(6, (now) => {
        store.ingest.refusedAt = now;
        return [];
      });
      expect(await paging.pages()).toEqual([]);
    });

    onOneEngine("nor does Tailwatch's own downtime, though a server that died meanwhile does", async () => {
      const paging = await pager(store);
      await withPast(paging, { ...BUSY, names: ['docs', 'dead'] });
      await paging.post(group([beat(store.now)], 'shim'));
      store.now += 40 * MINUTE;
      await paging.pass(10);
      expect(await paging.pages()).toEqual([]);
      await paging.pass(200, (end) => [group(healthy(end)), group([beat(end)], 'shim')]);
      expect(await paging.pages()).toMatchObject([{ server: 'dead', rule: 'traffic_stopped' }]);
    });
  });

  describe('a collector stops', () => {
    const namesOf = (count) => Array.from({ length: count }, (_, at) => `s${String(at).padStart(3, '0')}`);
    /** The first two servers are at work, and so are missed before the others' heartbeats are due. */
    const beats = (names) => (end) =>
      names.map((name, at) =>
        group([heartbeat({ end, sequence: end, intervalMs: at < 2 ? 1_000 : 15_000 })], name),
      );

    onOneEngine(
      '200 servers make one alert, which goes to the channels of each and resolves once',
      async () => {
        const [paging, names] = [await pager(store), namesOf(200)];
        await addSilence(store.db, { server: 's000', reason: 'moving', minutes: 60 }, store.now);
        await paging.pass(5, beats(names));
        await paging.pass(130);
        expect(await paging.alerts()).toHaveLength(1);
        expect(await paging.pages()).toMatchObject([
          {
            server: 's001',
            rule: 'fleet_silent',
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
      },
    );

    onOneEngine(
      'servers without the shim make one too, and one that stays dead then gets its own',
      async () => {
        const [paging, names] = [await pager(store), namesOf(4)];
        const past = { days: 1.15, isOn: between(9, 16) };
        await withPast(paging, { ...past, names: names.slice(0, 2), perMinute: 10 });
        await withPast(paging, { ...past, names: names.slice(2), perMinute: 2 });
        await paging.wait(20);
        expect(await paging.alerts()).toMatchObject([{ rule: 'fleet_silent', count: 4 }]);
        expect((await paging.status('s003')).kind).toBe('silent');
        await paging.wait(5, (end) =>
          ['s000', 's002', 's003'].map((name) => group(calls(end, { ok: 1 }), name)),
        );
        expect(await paging.pages()).toMatchObject([
          { rule: 'fleet_silent' },
          { type: 'alert.resolved' },
          { server: 's001', rule: 'traffic_stopped' },
        ]);
      },
    );

    test('resolved by hand, its servers do not page one after another', async () => {
      const paging = await pager(store);
      await paging.pass(5, beats(namesOf(9)));
      await paging.pass(60);
      await resolveByHand(store.db, (await paging.alerts())[0].id, store.now);
      await paging.pass(90);
      expect(types(await paging.pages())).toEqual(['firing', 'resolved']);
    });

    onOneEngine('one server that dies among many has an alert of its own', async () => {
      const [paging, names] = [await pager(store), namesOf(9)];
      await paging.pass(5, beats(names));
      await paging.pass(30, (end, step) =>
        step % 3 === 2 ? beats(names)(end).slice(1) : beats(names)(end).slice(1, 2),
      );
      expect(await paging.pages()).toMatchObject([{ server: 's000', rules: ['server_silent'] }]);
    });
  });
});
