/** The schedule, the stored results and the rule, on a clock that the test moves. */
import { PassThrough, Readable } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { setImmediate as settled } from 'node:timers/promises';
import { afterEach, describe, expect, test } from 'vitest';
import { settingsChangeSchema } from '../lib/alerts/servers/entry';
import { changeSettings } from '../lib/alerts/servers/stored';
import { loadAlertConfig, parseConfigText } from '../lib/alerts/settings/config';
import { Prober } from '../lib/ingest/probes/prober';
import { DAY } from '../lib/model/time';
import { exportBackup } from '../lib/store/backup/export';
import { TABLES } from '../lib/store/backup/format';
import { importBackup } from '../lib/store/backup/import';
import { applyRetention } from '../lib/store/db/retention';
import { merge, restore, retire } from '../lib/store/servers/retire-and-merge';
import { describeProbe } from '../lib/views/server/describe-probe';
import { cleanUp, later } from '../shim/test/support/harness';
import { heartbeat } from './support/spans';
import { ENGINES, useStore } from './support/store';
import { calls, healthy, noticeTypes, outage, watch } from './support/watch';

afterEach(cleanUp);

const URL = 'http://127.0.0.1:9/';
const PASSES = { ms: 40 };
const REFUSED = { ms: 1, failure: { kind: 'refused', reason: 'the connection was refused' } };

describe.each(ENGINES)('probes on %s', (engine) => {
  const store = useStore(engine);

  /** A replica whose probes get `answer`, or what that returns for the probe. */
  function replica(file = '') {
    const config = {
      ...loadAlertConfig(undefined, { TAILWATCH_WEBHOOK_URL: URL }),
      servers: parseConfigText(file, 'a.yaml', {}).servers,
    };
    const run = async (probe) => {
      own.ran.push(probe.url);
      return own.answer instanceof Function ? own.answer(probe) : own.answer;
    };
    const prober = new Prober(store.db, config, run, () => store.now, expect.unreachable);
    later(() => prober.stop());
    const own = {
      ...watch(store, config),
      prober,
      ran: [],
      answer: PASSES,
      set: (name, probe) => changeSettings(store.db, config, { name }, settingsChangeSchema.parse({ probe })),
      report: async (name = 'docs', query = '') =>
        describeProbe(store.db, config, await store.find(name), store.query(query).range, store.now),
      /** Each round is half a minute, which is a probe's default pace. */
      async rounds(count, answer = own.answer, traffic = () => []) {
        own.answer = answer;
        for (let round = 0; round < count; round++) {
          store.now += 30_000;
          await store.send(traffic(store.now));
          await prober.sync();
          prober.startDue();
          await settled();
          await prober.sync();
          await own.evaluate();
        }
      },
    };
    return own;
  }
  const FILE = `servers: [{ server: docs, probe: { url: '${URL}' } }]`;
  const status = async () => (await store.fleet()).servers[0].status;

  test('two failures page no one, three page with the reason, and passing again resolves', async () => {
    const one = replica(FILE);
    await one.rounds(1, PASSES);
    expect((await store.fleet()).servers).toMatchObject([{ name: 'docs', calls: 0, lastSeenAt: null }]);
    expect(await status()).toMatchObject({ kind: 'idle', reason: 'No calls in 5 min; its probe passes' });
    await one.rounds(2, REFUSED);
    await one.rounds(1, PASSES);
    await one.rounds(2, REFUSED);
    expect(await one.alerts()).toEqual([]);
    expect(await status()).toMatchObject({
      kind: 'idle',
      reason: expect.stringContaining('last probe failed'),
    });

    await one.rounds(1, REFUSED);
    const summary = '3 probes failed in a row: the connection was refused';
    expect(await one.alerts()).toMatchObject([
      {
        rule: 'probe_failing',
        severity: 'critical',
        summary,
        since: '2026-12-31T12:32:50.000Z',
        cause: null,
        version: null,
      },
    ]);
    expect(await status()).toMatchObject({ kind: 'failing', reason: summary });
    await one.rounds(3, PASSES);
    expect(await noticeTypes(one)).toEqual(['firing', 'resolved']);
    expect(await one.report()).toMatchObject({
      passed: 5,
      failed: 5,
      uptime: 0.5,
      meanMs: 40,
      probe: { state: 'passing', source: 'file', lastFailure: REFUSED.failure },
    });
  });

  test('good probes leave a server with failing calls failing, and good calls do not hide a failing probe', async () => {
    const one = replica(FILE);
    await one.rounds(3, REFUSED, healthy);
    expect((await status()).kind).toBe('failing');
    await one.rounds(8, PASSES, outage);
    expect(await status()).toMatchObject({ kind: 'failing', reason: expect.stringContaining('timed out') });
    expect(await noticeTypes(one)).not.toContain('resolved');
  });

  test("a probe's old alert does not swallow the death of its server", async () => {
    const one = replica(FILE);
    await one.rounds(3, REFUSED);
    store.now += DAY;
    await store.send([heartbeat({ end: store.now, sequence: 1, intervalMs: 1_000 })]);
    await one.pass(60);
    expect(await one.alerts()).toMatchObject([{ rule: 'server_silent' }, { resolution: 'replaced' }]);
  });

  test('time without Tailwatch is a gap, which neither adds to a run of failures nor resolves an alert', async () => {
    const one = replica(FILE);
    await one.rounds(2, REFUSED);
    store.now += 600_000;
    expect((await one.report()).probe.state).toBe('waiting');
    await one.rounds(2, REFUSED);
    expect(await one.alerts()).toEqual([]);
    const { points } = await one.report('docs', 'range=12m');
    expect(points.map(({ uptime }) => uptime ?? '-').join('')).toBe('00---------00');

    await one.rounds(1, REFUSED);
    await one.rounds(1, PASSES);
    store.now += 600_000;
    await one.rounds(4, () => undefined);
    expect(await noticeTypes(one)).toEqual(['firing']);
  });

  test.for(['browser', 'file'])('removing a probe from the %s ends its alert at once', async (source) => {
    const one = replica(source === 'file' ? FILE : '');
    if (source === 'file')
      await expect(one.rounds(1).then(() => one.set('docs', null))).rejects.toThrow('only be changed there');
    else await one.set('docs', { url: URL });
    await one.rounds(3, REFUSED);
    await (source === 'file' ? one.prober.stop() : one.set('docs', null));
    await (source === 'file' ? replica() : one).rounds(1);
    expect(await one.alerts()).toMatchObject([{ state: 'resolved' }]);
    expect((await store.fleet()).servers).toEqual([]);
  });

  test('an edit is probed at once, and the answer to the old settings is dropped', async () => {
    const one = replica();
    await one.set('docs', { url: URL, every: '1h' });
    let answerLate;
    await one.rounds(1, () => new Promise((resolve) => (answerLate = resolve)));
    await one.set('DOCS', { url: `${URL}new`, every: '1h' });
    await one.rounds(1, PASSES);
    answerLate(REFUSED);
    await one.rounds(1);
    expect(one.ran).toEqual([URL, `${URL}new`]);
    expect(await one.report()).toMatchObject({ passed: 1, failed: 0 });
  });

  test('three hundred probes that hang delay no other, and none runs twice at once', async () => {
    const entries = Array.from(
      { length: 301 },
      (_, at) => `{ server: s${at}, probe: { url: '${URL}${at}', every: 5s } }`,
    );
    const one = replica(`servers: [${entries.join()}]`);
    one.answer = ({ url }) => (url === `${URL}300` ? PASSES : new Promise(() => {}));
    for (let tick = 0; tick < 200; tick++, store.now += 100) {
      if (tick % 50 === 0) await one.prober.sync();
      one.prober.startDue();
      await settled();
    }
    expect([new Set(one.ran).size, one.ran.length]).toEqual([301, 304]);
  });

  test('one replica probes, and the other keeps its pace once it stops or its lease runs out', async () => {
    const [one, other] = [replica(FILE), replica(FILE)];
    await one.rounds(1);
    await other.rounds(1);
    expect([one.ran.length, other.ran.length]).toEqual([1, 0]);
    await one.rounds(1);
    await one.prober.stop();
    await other.prober.sync();
    other.prober.startDue();
    expect(other.ran).toEqual([]);
    await other.rounds(1);
    await store.rows("update leases set expires_at = now() - interval '1 second'");
    await one.rounds(1);
    // It has not asked the database since, as after a freeze.
    other.prober.startDue();
    await other.rounds(1);
    expect([one.ran.length, other.ran.length]).toEqual([3, 1]);
  });

  test('retiring a server pauses its probe and ends its alert, until it is restored', async () => {
    const one = replica(FILE);
    await one.rounds(3, REFUSED);
    await retire(store.db, await store.find(), store.now);
    await one.rounds(2);
    expect([one.ran.length, (await one.report()).probe.state]).toEqual([3, 'paused']);
    expect((await store.fleet()).servers).toEqual([]);
    await restore(store.db, await store.find());
    await one.evaluate();
    expect(await noticeTypes(one)).toEqual(['firing', 'resolved']);
    await one.rounds(1, PASSES);
    expect((await one.report()).probe.state).toBe('passing');
  });

  test.for(['browser', 'file'])('a merge moves a probe from the %s, and its results', async (source) => {
    const one = replica(source === 'file' ? FILE.replace('docs', 'old') : '');
    if (source === 'browser') await one.set('old', { url: URL });
    await one.rounds(2, PASSES, (end) => calls(end, { ok: 1 }));
    await merge(store.db, await store.find('old'), { into: 'docs' }, store.now);
    await one.rounds(1);
    expect(await one.report()).toMatchObject({ passed: 3, probe: { source } });
    expect((await store.fleet()).servers).toHaveLength(1);
  });

  test('of two merged servers’ probes, the kept server’s stays', async () => {
    const one = replica();
    await one.set('old', { url: `${URL}old` });
    await one.set('docs', { url: URL });
    await merge(store.db, await store.find('old'), { into: 'docs' }, store.now);
    await one.rounds(1);
    expect(one.ran).toEqual([URL]);
    expect(await store.dump()).not.toContain(`${URL}old`);
  });

  test('a backup restores a probe from the browser, with its secrets and results', async () => {
    const one = replica();
    await one.set('docs', { url: `${URL}MARKER` });
    await one.rounds(2);
    const file = new PassThrough();
    const [bytes] = await Promise.all([buffer(file), exportBackup(store.db, file, store.now)]);
    await store.rows(`truncate ${[...TABLES.keys()].join()}`);
    await importBackup(store.db, Readable.from(bytes));
    await one.rounds(1);
    expect([one.ran.at(-1), (await one.report()).passed]).toEqual([`${URL}MARKER`, 3]);
  });

  test('results coarsen and expire like other figures, and the file’s secrets are never stored', async () => {
    const one = replica(FILE.replace(URL, `${URL}MARKER`));
    await one.rounds(4);
    expect(await store.dump()).not.toContain('MARKER');
    const keptAfter = async (days) => {
      // Only the probes' rows are of interest, so the partitions that retention adds are rolled back.
      let widths;
      await store.db
        .transaction(async (tx) => {
          await applyRetention(tx, store.now + days * DAY);
          const result = await tx.execute('select distinct width_ms from probe_rollups order by 1');
          widths = (result.rows ?? result).map((row) => row.width_ms / 60_000);
          tx.rollback();
        })
        .catch(() => {});
      return widths;
    };
    expect([await keptAfter(3), await keptAfter(36), await keptAfter(402)]).toEqual([
      [60, 1_440],
      [1_440],
      [],
    ]);
    expect(await one.report('docs', 'range=30d')).toMatchObject({ passed: 4 });
  });
});
