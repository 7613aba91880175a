import { describe, expect, test } from 'vitest';
import { adviseServer } from '../lib/advice/advise-server';
import { withStateAmong } from '../lib/api/query';
import { SilenceWatch } from '../lib/ingest/silence';
import { iso } from '../lib/model/time';
import { jobs as jobRows } from '../lib/store/db/job-schema';
import { applyRetention } from '../lib/store/db/retention';
import { groupsOf, JOBS_PER_STEP } from '../lib/store/jobs/find-jobs';
import { listJobs } from '../lib/store/jobs/list-jobs';
import { isFoundBy, JOB_FILTERS, partOf } from '../lib/store/jobs/sorts';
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
  const ask = (query) =>
    store
      .find()
      .then((server) =>
        listJobs(store.db, [server], withStateAmong(store.query(query), JOB_FILTERS), store.now),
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
    expect(await find(song)).toMatchObject({
      state: 'lost',
      marks: ['lost'],
      ageMs: 5_000,
      endedAt: iso(NOW),
    });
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

  /** Jobs in every state, of which the successes and the abandoned are the newest. Many end at the same time. */
  async function everyState() {
    const some = (count, age, make, options) =>
      Array.from({ length: count }, () => make(job(NOW - age, options))).flat();
    const ended = (outcome, more) => (one) =>
      one.step('ended', 1_000, { outcome, duration_ms: 1_000, ...more });
    const [stalled, overrunning] = [job(NOW - 200_000), job(NOW - 20_000)];
    await store.send(
      [
        ...some(1, 900_000, (one) => one.step('started', 0, { queued_ms: 0 })),
        heartbeat({ end: NOW - 800_000, sequence: 1, with: { 'tailwatch.heartbeat.phase': 'crashed' } }),
      ],
      'docs',
      { 'service.instance.id': 'dead' },
    );
    await store.send([
      ...some(1, 800_000, ended('lost')),
      ...some(5, 700_000, ended('error', { error: 'HTTP 402 No credit' }), { name: 'film' }),
      ...some(2, 700_000, ended('timeout')),
      ...some(3, 600_000, ended('cancelled')),
      ...some(3, 400_000, (one) => one.call('start', 1, 1), { declared: true }),
      ...some(4, 100_000, ended('ok')),
      ...some(6, 50_000, (one) => one.step('read', 1_000, ok(1_000))),
      ...some(2, 5_000, (one) => one.step('queued', 0)),
      ...some(1, 5_000, (one) => one.step('cancel_requested', 4_000)),
      stalled.step('progress', 0, { queued_ms: 0 }, { value: 1 }),
      ended('timeout')(overrunning),
    ]);
    await beat([overrunning.listed({})]);
    await new SilenceWatch(store.db, store.ingest).check(store.now);
  }

  test('no part of the list pushes another off, and each count is that of the pages of its state', async () => {
    await everyState();
    const { jobs, counts, countsCut, open, more } = await ask('limit=2');
    expect(jobs.map(partOf).join(' ')).toBe(
      'open open lost lost abandoned abandoned ready ready cancelled cancelled failed failed',
    );
    expect({ counts, countsCut, open, more }).toEqual({
      counts: {
        pending: 6,
        cancel_requested: 1,
        ready: 10,
        failed: 9,
        cancelled: 3,
        expired: 0,
        lost: 2,
        timed_out: 3,
        stalled: 1,
        runs_on: 1,
        abandoned: 7,
      },
      countsCut: [],
      open: 5,
      more: true,
    });
    const all = await list();
    for (const state of JOB_FILTERS) {
      const paged = [];
      for (let cursor = ''; cursor !== null;) {
        const page = await ask(`state=${state}&limit=4&cursor=${cursor}`);
        expect(page.counts).toEqual(counts);
        paged.push(...page.jobs);
        cursor = page.next;
      }
      expect(paged).toHaveLength(counts[state]);
      expect(new Set(paged)).toEqual(new Set(all.filter((one) => isFoundBy(one, state))));
    }
    const { next } = await ask('state=failed&limit=1');
    await expect(ask(`cursor=${next}`)).rejects.toThrow('cursor needs state');
  });

  test('jobs are searched by name, server, error and id, and the words stay text', async () => {
    await everyState();
    const [lost] = (await ask('state=lost')).jobs;
    const found = async (q) => (await ask(`q=${encodeURIComponent(q)}`)).jobs;
    expect(await found(' FILM docs ')).toHaveLength(5);
    expect((await ask('q=no+credit')).counts).toMatchObject({ failed: 5, ready: 0, pending: 0 });
    expect(await found(lost.id.slice(0, 8).toUpperCase())).toEqual([lost]);
    expect(await found("%'")).toEqual([]);
  });

  test('a search looks at a bounded number of jobs in a statement, and misses none between two', async () => {
    await history(1, 1_000);
    // Three jobs end in each millisecond, and those around the first step's edge have a client.
    await store.rows(`insert into jobs (server_id, id, series_id, declared, created_at, start_seen, ended_at, outcome, end_unseen, polls, stored_at, fetched_at, client)
      select server_id, gen_random_uuid(), series_id, false, created_at, true, ended_at - n / 3 * interval '1 ms', 'ok', false, 0, stored_at, ended_at,
        case when abs(n - ${JOBS_PER_STEP}) <= 5 then 'planner' end
      from jobs, generate_series(1, ${JOBS_PER_STEP + 100}) as n`);
    const first = await ask('q=planner&state=ready&limit=6');
    const second = await ask(`q=planner&state=ready&limit=6&cursor=${first.next}`);
    expect([first.counts.ready, new Set([...first.jobs, ...second.jobs].map((one) => one.id)).size]).toEqual([
      11, 11,
    ]);

    const { steps } = groupsOf(store.db, store.query('').range, store.now).at(-1);
    const sizes = [
      await store.db.$count(jobRows, await steps(0)),
      await store.db.$count(jobRows, await steps(1)),
    ];
    expect([...sizes, await steps(2)]).toEqual([JOBS_PER_STEP + 1, 100, undefined]);
  });

  test('a count that stops early says so', async () => {
    await history(1, 1_000);
    await store.rows(`insert into jobs (server_id, id, series_id, declared, created_at, start_seen, ended_at, outcome, end_unseen, polls, stored_at)
      select server_id, gen_random_uuid(), series_id, false, created_at, true, ended_at + n * interval '1 ms', 'error', false, 0, stored_at
      from jobs, generate_series(1, 10001) as n`);
    expect(await ask('limit=1')).toMatchObject({
      counts: { failed: 10_000, ready: 1 },
      countsCut: ['failed'],
    });
  });

  test('every bad end has a reason, which tells who cancelled', async () => {
    const end = (one, outcome, more) =>
      one.step('ended', 9_000, { outcome, duration_ms: 9_000, queued_ms: 0, ...more });
    const cases = {
      'no credit': (one) => [end(one, 'error', { error: 'no credit' })],
      'returned an error result, whose text is private': (one) => [end(one, 'error')],
      'it passed its deadline of 600 s. The last check failed.': (one) => [
        end(one, 'timeout', { error: 'The last check failed.' }),
      ],
      'it was still in the queue at its deadline of 600 s': (one) => [
        end(one, 'timeout', { queued_ms: undefined }),
      ],
      'its caller cancelled it': (one) => [one.step('cancel_requested', 8_000), end(one, 'cancelled')],
      'its provider cancelled it': (one) => [
        end(one, 'cancelled'),
        one.call('cancel', 50_000, 1, { outcome: 'cancelled', duration_ms: 9_000 }),
      ],
      'its server cancelled it, and no caller was seen to ask': (one) => [
        end(one, 'cancelled', { observer: 'server' }),
      ],
      'its server replied that it failed, and the text of that reply is private': (one) => [
        one.call('get', 9_000, 1, { declared: true, outcome: 'error' }),
      ],
      'its process ended under it': (one) => [end(one, 'lost')],
    };
    await store.send(
      Object.values(cases).flatMap((spansOf, at) => spansOf(job(NOW - 60_000, { name: String(at) }))),
    );
    const reasons = (await list()).toSorted((a, b) => a.name - b.name).map(({ reason }) => reason);
    expect(reasons).toEqual(Object.keys(cases));
  });

  test("a provider's failing checks are the note of its job, stalled or not", async () => {
    const song = job(NOW - 30_000);
    await store.send([song.step('progress', 0, { queued_ms: 0 }, { value: 1 })]);
    await beat([
      { ...song.listed({}), 'tailwatch.job.failed_checks': 7, 'tailwatch.job.check_error': 'HTTP 503' },
    ]);
    const note = 'the last 7 checks at its provider failed with HTTP 503';
    expect(await find(song)).toMatchObject({ marks: [], note, failedChecks: 7 });
    store.now += 31_000;
    expect(await find(song)).toMatchObject({ marks: ['stalled'], note });
    await beat([song.listed({ value: 2, age_ms: 0 })]);
    expect(await find(song)).toMatchObject({ marks: [], note: null, failedChecks: 0 });
  });

  test.each([
    ['crashed', 'lost'],
    ['stopped', 'pending'],
  ])('a declared job whose process has %s is lost, until another answers for it', async (phase, atOnce) => {
    const watch = new SilenceWatch(store.db, store.ingest);
    const [held, unread] = [0, 1].map(() => job(NOW - 5_000, { declared: true }));
    await store.send([
      held.call('start', 1, 1),
      unread.call('start', 1, 1),
      unread.call('get', 900, 1, { state: undefined }),
    ]);
    await beat([], { 'tailwatch.heartbeat.phase': phase });
    await watch.check((store.now += 1_000));
    expect((await find(held)).state).toBe(atOnce);
    await watch.check((store.now += 400_000));
    expect(await find(held)).toMatchObject({ state: 'lost', marks: ['lost'], endedAt: iso(NOW) });
    expect(occurred(await kind())).toEqual({ lost: 1 });
    expect(await find(unread)).toMatchObject({
      stateMissing: true,
      note: expect.stringContaining('set statePath'),
    });

    await store.send([held.call('get', 406_000, 1)], 'docs', { 'service.instance.id': 'two' });
    await watch.check((store.now += 1_000));
    expect(await find(held)).toMatchObject({ state: 'pending', marks: [], endedAt: null });
  });

  test("a job's advice comes from the jobs, and its hold from where callers leave their waits", async () => {
    await history(300, 100_000);
    const adviceNow = async () =>
      (await adviseServer(store.db, await store.find(), store.now)).filter((one) => one.kind === 'job');
    expect(await adviceNow()).toMatchObject([
      {
        name: 'song',
        samples: 300,
        verdict: 'keep',
        reason: expect.stringContaining('four times that is 400 s'),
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
