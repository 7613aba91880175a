/** Outages in which nothing arrives, and silences that must stay quiet, under default rules. The costly ones are in slow/. */
import { afterEach, describe, expect, test } from 'vitest';
import { settingsChangeSchema } from '../lib/alerts/servers/entry';
import { changeSettings } from '../lib/alerts/servers/stored';
import { addSilence } from '../lib/alerts/settings/silences';
import { resolveByHand } from '../lib/alerts/state/actions';
import { DAY, HOUR, MINUTE } from '../lib/model/time';
import { storeResults } from '../lib/store/probes/results';
import { retire } from '../lib/store/servers/retire-and-merge';
import { cleanUp } from '../shim/test/support/harness';
import { beat, beats, BUSY, from, namesOf, STOPPED, types, withPast } from './support/absences';
import { pager } from './support/pager';
import { group, heartbeat } from './support/spans';
import { ENGINES, useStore } from './support/store';
import { calls, healthy } from './support/watch';

afterEach(cleanUp);

const reads = (end) => calls(end, { ok: 5 }, { with: { 'mcp.method.name': 'resources/read' } });

describe.each(ENGINES)('on %s', (engine) => {
  const store = useStore(engine);
  const isFastEngine = engine === ENGINES.at(-1);
  const onOneEngine = test.runIf(isFastEngine);

  describe('the last instance stops', () => {
    /** A server that has had 60 calls a minute, and stops after `idleSeconds`. */
    async function afterStop({ extra, idleSeconds = 0, past = [], traffic = healthy } = {}) {
      const paging = await pager(store);
      await paging.post(...past.map(([up], at) => from(`old${at}`, [beat(store.now - up)])), group([]));
      await paging.post(
        ...past.map(([, down], at) => from(`old${at}`, [beat(store.now - down, STOPPED)])),
        group([]),
      );
      await paging.pass(5, (end) => [
        ...[0, 1, 2, 3, 4, 5].flatMap((ago) => traffic(end - ago * 5_000)),
        beat(end, extra),
      ]);
      await paging.wait(idleSeconds / 60, (end) => [group([beat(end, extra)])]);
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
      await paging.wait(1.5, (end) => [from('two', [beat(end)])]);
      expect(types(await paging.pages())).toEqual(['firing', 'resolved']);
      if (isFastEngine) expect(await paging.replayed('server_stopped')).toHaveLength(1);
    });

    onOneEngine(
      'so does one that serves only resources, until a replacement without the shim does',
      async () => {
        const paging = await afterStop({ traffic: reads });
        await paging.wait(2.5);
        expect(await paging.pages()).toMatchObject([{ rule: 'server_stopped' }]);
        await paging.wait(2, (end) => [group(reads(end))]);
        expect(types(await paging.pages())).toEqual(['firing', 'resolved']);
      },
    );

    onOneEngine('so does one whose earlier alert ends with its process', async () => {
      const paging = await pager(store);
      const circuits = [{ 'gen_ai.tool.name': 'rare', 'tailwatch.circuit.state': 'open' }];
      await paging.pass(15, (end) => [
        ...calls(end, { ok: 10 }),
        heartbeat({ end, sequence: end, circuits }),
      ]);
      await paging.pass(5, (end) => [beat(end, STOPPED)]);
      await paging.wait(0.5);
      await resolveByHand(store.db, (await paging.alerts())[0].id, store.now);
      await paging.wait(2);
      expect((await paging.pages()).at(-1)).toMatchObject({ type: 'alert.firing', rule: 'server_stopped' });
    });

    onOneEngine('a deploy whose new instance takes 90 s pages no one', async () => {
      const paging = await afterStop();
      await paging.wait(1.5);
      await paging.wait(1.5, (end) => [from('two', [beat(end)])]);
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

  describe('steady traffic stops', () => {
    test('a server that is gone for good alerts until it is retired, and never again', async () => {
      const paging = await pager(store);
      await withPast(store, paging, BUSY);
      await paging.wait(4);
      store.now += 3 * DAY;
      await paging.wait(2);
      expect((await paging.status()).reason).toMatch(/^No calls for 3 days/);
      await retire(store.db, await store.find(), store.now);
      await paging.wait(4);
      expect(types(await paging.pages())).toEqual(['firing', 'resolved']);
    });
  });

  describe('a collector stops', () => {
    test('resolved by hand, its servers do not page one after another', async () => {
      const paging = await pager(store);
      await paging.pass(5, beats(namesOf(9)));
      await paging.pass(60);
      await resolveByHand(store.db, (await paging.alerts())[0].id, store.now);
      await paging.pass(90);
      expect(types(await paging.pages())).toEqual(['firing', 'resolved']);
    });

    describe.runIf(isFastEngine)('the shared alert', () => {
      const names = namesOf(6);
      const silence = (server, rule) =>
        addSilence(store.db, { server, rule, reason: 'a test', minutes: 60 }, store.now);
      const told = async (paging) => (await paging.pages()).map(({ rule, resolution }) => resolution ?? rule);
      async function stopped() {
        const paging = await pager(store);
        await paging.pass(5, beats(names));
        await paging.pass(60);
        return [paging, (await paging.alerts())[0].server];
      }

      test('is not split by a silence on another rule, and is silenced only if all its servers are', async () => {
        await silence('*', 'latency_spike');
        const [paging, lead] = await stopped();
        await silence(lead);
        expect(await paging.alerts()).toMatchObject([{ rule: 'fleet_silent', silencedUntil: null }]);
        expect(await told(paging)).toEqual(['fleet_silent']);
        await silence('*', 'fleet_silent');
        expect(await paging.alerts()).toMatchObject([{ silencedUntil: expect.any(String) }]);
      });

      test('goes on for the others when the server under which it is filed is retired', async () => {
        const [paging, lead] = await stopped();
        await retire(store.db, await store.find(lead), store.now);
        await paging.pass(70);
        expect(await told(paging)).toEqual(['fleet_silent', 'server_removed', 'fleet_silent']);
      });

      test('gives way to an alert of its own server, if only that stays silent', async () => {
        const [paging, lead] = await stopped();
        await paging.pass(75, beats(names.filter((name) => name !== lead)));
        expect(await told(paging)).toEqual(['fleet_silent', 'replaced', 'server_silent']);
        expect((await paging.alerts())[0].standsFor).toBeUndefined();
      });

      test("does not hide a member's failing probe", async () => {
        const [paging] = await stopped();
        const change = settingsChangeSchema.parse({ probe: { url: 'http://127.0.0.1:9/' } });
        await changeSettings(store.db, paging.setup, { name: 's005' }, change);
        const failed = {
          serverId: (await store.find('s005')).id,
          ms: 1,
          failure: { kind: 'refused', reason: 'the connection was refused' },
          freshUntil: store.now + MINUTE,
        };
        await storeResults(
          store.db,
          [0, 1, 2].map((ms) => ({ ...failed, at: store.now + ms })),
        );
        await paging.pass(5);
        expect(await told(paging)).toEqual(['fleet_silent', 'probe_failing']);
      });
    });
  });
});
