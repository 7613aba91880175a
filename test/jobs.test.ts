import { describe, expect, test } from 'vitest';
import { adviseServer } from '../lib/advice/advise-server';
import { SilenceWatch } from '../lib/ingest/silence';
import { applyRetention } from '../lib/store/db/retention';
import { listJobs } from '../lib/store/jobs/list-jobs';
import { describeJob } from '../lib/views/jobs/describe-job';
import { heartbeat, id, job, seeded } from './support/spans';
import { ENGINES, NOW, occurred, useStore } from './support/store';

const ok = (duration_ms) => ({ state: 'ready', outcome: 'ok', duration_ms });

describe.each(ENGINES)('jobs on %s', (engine) => {
  const store = useStore(engine);
  const list = async (name) =>
    (await listJobs(store.db, [await store.find(name)], store.query(''), store.now)).jobs;
  const find = async ({ id: jobId }) => (await list()).find((one) => one.id === jobId);
  const kind = async () => (await store.server()).jobs[0];
  const history = (count, ms, gap) =>
    store.send(
      Array.from({ length: count }, () =>
        job(NOW - 3_000_000).step('read', ms, ok(ms), { longest_gap_ms: gap }),
      ),
    );
  let sequence = 0;
  const beat = (jobs, extra) =>
    store.send([heartbeat({ end: store.now, sequence: ++sequence, jobs, with: extra })]);

  test('spans in any order, twice, make the same one job', async () => {
    const song = job(NOW - 100_000);
    const running = { queued_ms: 4_000 };
    const spans = [
      song.step('queued', 0),
      song.call('start', 10, 10),
      song.step('started', 4_000, running),
      song.step('progress', 9_000, running, { value: 1, total: 4, message: 'vocals', longest_gap_ms: 5_000 }),
      song.step('progress', 20_000, running, {
        value: 3,
        total: 4,
        message: 'mixing',
        longest_gap_ms: 11_000,
      }),
      song.call('get', 21_000, 2, running),
      song.call('wait', 51_000, 30_000, running, 'client_timeout'),
      song.step('ended', 60_000, { ...running, ...ok(60_000) }),
      song.call('wait', 60_010, 8_000, { ...running, ...ok(60_000) }),
    ];
    const random = seeded(3);
    const views = [];
    for (const name of ['docs', 'b', 'c', 'd', 'e']) {
      const mine = spans.map((span) => ({ ...span, traceId: id(16) }));
      const order = name === 'docs' ? mine : mine.toSorted(() => random() - 0.5);
      for (const span of order) await store.send([span], name);
      await store.send(order, name);
      views.push((await list(name)).map((view) => ({ ...view, server: '' })));
      const { jobs, calls, p99Ms } = await store.server(name);
      expect(jobs).toMatchObject([{ name: 'song', calls: 1, p50Ms: 60_000, limitMs: 600_000 }]);
      expect([calls, p99Ms]).toEqual([4, 10]);
    }
    expect(views[0]).toMatchObject([
      {
        state: 'ready',
        marks: [],
        ageMs: 60_000,
        queuedMs: 4_000,
        runningMs: 56_000,
        polls: 3,
        message: 'mixing',
      },
    ]);
    expect(views).toEqual(Array(5).fill(views[0]));
    const { timeline } = await describeJob(
      store.db,
      await store.find('e'),
      ` ${song.id.toUpperCase()}`,
      store.now,
    );
    expect(timeline.map((line) => line.event).join(' ')).toBe(
      'queued start started progress progress get wait ended wait',
    );
  });

  test('a job is stalled after 60 s and three usual gaps, or past twice p99 if its kind never reports', async () => {
    await history(10, 100_000, 30_000);
    const song = job(NOW - 200_000);
    await store.send([song.step('started', 0, { queued_ms: 0 }), job(NOW - 900_000).step('queued', 0)]);
    await beat([song.listed({ value: 2, age_ms: 89_000 })]);
    expect(await find(song)).toMatchObject({
      marks: [],
      progress: 2,
      total: null,
      quietMs: 89_000,
      usual: { p99Ms: 100_000 },
    });
    await beat([song.listed({ value: 2, age_ms: 91_000 })]);
    expect((await list()).flatMap((one) => one.marks)).toEqual(['stalled']);
    expect((await store.server()).status).toMatchObject({
      kind: 'stuck',
      reason: '1 song job is stalled: no progress for 91 s',
    });

    await store.rows('update jobs set longest_gap_ms = null');
    await beat([song.listed({})]);
    expect((await find(song)).marks).toEqual([]);
    store.now += 1_000;
    expect(await find(song)).toMatchObject({ marks: ['stalled'], note: '3 min old, and p99 is 100 s' });
  });

  test('a job is lost with its process, counted once, and found again when another takes it over', async () => {
    const watch = new SilenceWatch(store.db, store.ingest);
    const pass = async (seconds) => {
      for (let second = 0; second < seconds; second++) await watch.check((store.now += 1_000));
    };
    const song = job(NOW - 5_000);
    await store.send([song.step('started', 0, { queued_ms: 0 })]);
    await beat([song.listed({ value: 1 })]);
    await pass(12);
    expect((await find(song)).state).toBe('pending');
    await pass(5);
    expect(await find(song)).toMatchObject({ state: 'lost', marks: ['lost'], ageMs: 5_000 });
    expect(occurred(await kind())).toEqual({ lost: 1 });

    const elsewhere = ['docs', { 'service.instance.id': 'two' }];
    await store.send([song.step('resumed', 22_000, { queued_ms: 0 })], ...elsewhere);
    await pass(2);
    expect(await find(song)).toMatchObject({ state: 'pending', marks: [], instance: 'two' });
    await store.send([song.step('ended', 23_000, ok(23_000))], ...elsewhere);
    expect(occurred(await kind())).toEqual({ ok: 1 });
  });

  test("a resting function's job is lost only once it is overdue", async () => {
    const watch = new SilenceWatch(store.db, store.ingest);
    const song = job(NOW);
    await store.send([song.step('started', 0, { queued_ms: 0, limit_ms: 30_000 })]);
    await beat([song.listed({})], { 'tailwatch.heartbeat.ephemeral': true });
    const states = new Map();
    for (let second = 4; second <= 96; second += 4) {
      await watch.check((store.now += 4_000));
      if (second >= 88) states.set(second, (await find(song)).state);
    }
    expect([...states.values()]).toEqual(['pending', 'lost', 'lost']);
  });

  test('a result is abandoned until a reply that reaches its caller holds it', async () => {
    const song = job(NOW - 10_000);
    await store.send([
      song.step('ended', 9_000, ok(9_000)),
      song.call('wait', 9_500, 100, ok(9_000), 'disconnected'),
    ]);
    expect((await find(song)).marks).toEqual([]);
    store.now += 60_000;
    expect((await find(song)).marks).toEqual(['abandoned']);
    await store.send([song.step('read', 70_000, ok(9_000))]);
    expect((await find(song)).marks).toEqual([]);
  });

  test('work that goes on after a cancel or a deadline is marked, and its true length recorded', async () => {
    const [cancelled, late] = [job(NOW - 20_000), job(NOW - 20_000)];
    const timedOut = { state: 'failed', outcome: 'timeout', duration_ms: 10_000, queued_ms: 0 };
    await store.send([
      cancelled.step('cancel_requested', 10_000, { queued_ms: 0, state: 'cancel_requested' }),
      late.step('ended', 10_000, timedOut),
    ]);
    await beat([cancelled.listed({}), late.listed({})]);
    expect(await find(cancelled)).toMatchObject({
      state: 'cancel_requested',
      marks: ['runs_on'],
      note: 'still running 10 s after a cancel',
    });
    expect(await find(late)).toMatchObject({ state: 'failed', marks: ['runs_on'] });
    await store.send([late.step('stopped', 20_000, timedOut)]);
    expect((await find(late)).marks).toEqual([]);
    expect(await kind()).toMatchObject({
      timeouts: 1,
      p99Ms: 10_000,
      overruns: { calls: 1, totalMs: 10_000 },
    });
  });

  test('a declared job lasts from its start to the first final reply, if someone was watching', async () => {
    const [watched, forgotten, left] = [0, 1, 2].map(() => job(NOW - 1_000_000, { declared: true }));
    const done = { state: 'ready', outcome: 'ok' };
    await store.send([watched.call('get', 90_000, 1, done), forgotten.call('get', 900_000, 1, done)]);
    expect(await kind()).toMatchObject({ calls: 2, p50Ms: null });
    await store.send([watched, forgotten, left].map((one) => one.call('start', 50, 50)));
    await store.send([watched.call('wait', 80_000, 45_000, done), watched.call('get', 30_000, 1)]);
    expect(await kind()).toMatchObject({ calls: 2, meanMs: 80_000 });
    expect(await find(watched)).toMatchObject({ state: 'ready', ageMs: 80_000, polls: 3, queuedMs: null });
    expect(await find(forgotten)).toMatchObject({ state: 'ready', ageMs: null });
    expect(await find(left)).toMatchObject({ state: 'pending', marks: ['abandoned'] });
  });

  test("a job's advice comes from the jobs, and its hold from where callers leave their waits", async () => {
    await history(300, 100_000);
    const adviceNow = async () =>
      (await adviseServer(store.db, await store.find(), store.now)).filter((one) => one.kind === 'job');
    expect(await adviceNow()).toMatchObject([
      {
        name: 'song',
        samples: 300,
        verdict: 'lower',
        timeoutMs: 130_000,
        holdMs: 45_000,
        pollIntervalMs: 5_000,
      },
    ]);
    const song = job(NOW - 100_000);
    await store.send([1, 2, 3].map((nth) => song.call('wait', nth * 30_000, 30_000, {}, 'client_timeout')));
    expect(await adviceNow()).toMatchObject([{ samples: 300, holdMs: 22_000 }]);
  });

  test('a job expires after 7 days, and a poll after that does not count it again', async () => {
    const song = job(NOW - 10_000);
    await store.send([song.step('ended', 9_000, ok(9_000))]);
    store.now += 7.5 * 86_400_000;
    await applyRetention(store.db, store.now);
    await store.send([song.call('get', store.now - NOW, 1, { ...ok(9_000), state: 'expired' })]);
    expect(await store.rows('select 1 from jobs union all select 1 from job_events')).toEqual([]);
    expect((await store.server('docs', 'range=9d')).jobs[0].calls).toBe(1);
  });
});
