import { describe, expect, test } from 'vitest';
import { adviseServer } from '../lib/advice/advise-server';
import { snippetOf } from '../lib/advice/snippet';
import { withStateAmong } from '../lib/api/query';
import { SilenceWatch } from '../lib/ingest/silence';
import { listJobs } from '../lib/store/jobs/list-jobs';
import { JOB_FILTERS } from '../lib/store/jobs/sorts';
import { merge } from '../lib/store/servers/retire-and-merge';
import { compareVersions } from '../lib/views/deploys/compare';
import { describeIncident } from '../lib/views/incident/describe-incident';
import { describeJob } from '../lib/views/jobs/describe-job';
import { heartbeat, job, many, seeded, span } from './support/spans';
import { ENGINES, NOW, occurred, useStore } from './support/store';
import { watch } from './support/watch';

const ended = (outcome, duration_ms) => ({
  state: outcome === 'ok' ? 'ready' : 'failed',
  outcome,
  duration_ms,
});

/** Makes the spans of one task, as `observer` reports them. */
function task(createdAt) {
  const { id, step } = job(createdAt, { name: 'render' });
  const by =
    (observer, own = {}) =>
    (event, age, facts, progress) =>
      step(event, age, { observer, limit_ms: undefined, ...own, ...facts }, progress);
  return { id, by, own: step, step: by('server') };
}

describe.each(ENGINES)('native tasks on %s', (engine) => {
  const store = useStore(engine);
  const list = async (query = '', name = 'docs') =>
    (
      await listJobs(
        store.db,
        [await store.find(name)],
        withStateAmong(store.query(query), JOB_FILTERS),
        store.now,
      )
    ).jobs;
  const find = async ({ id }) => describeJob(store.db, await store.find(), id, store.now);
  const finished = (count, outcome, ms, at = NOW - 60_000) =>
    store.send(
      Array.from({ length: count }, () => task(at)).flatMap(({ step }) => [
        step('start', 0),
        step('ended', ms, { ...ended(outcome, ms), fetched: true }),
      ]),
    );

  test('two instances, a wrapper and a caller make one job, in any order', async () => {
    const { id, by, step } = task(NOW - 100_000);
    const [other, wrapper, client] = [by('server', { name: undefined }), by('wrapper'), by('client')];
    const spans = [
      ...[step, wrapper, client].map((one) => one('start', 1)),
      ...[other, wrapper, client].map((one) => one('get', 5_000)),
      step('ended', 8_000, ended('ok', 7_000)),
      client('ended', 10_000, ended('ok', 10_000)),
      ...[other, wrapper, client].map((one) =>
        one('wait', 10_000, { ...ended('error', 10_000), fetched: true }),
      ),
    ];
    const random = seeded(5);
    for (const name of ['docs', 'b', 'c', 'd', 'e', 'f']) {
      for (const one of spans.toSorted(() => random() - 0.5)) await store.send([one], name);
      expect(await list('', name)).toMatchObject([
        { name: 'render', task: true, state: 'failed', ageMs: 7_000, polls: 2, marks: [] },
      ]);
      const { jobs } = await store.server(name);
      expect(jobs.map((kind) => [kind.name, kind.task, occurred(kind)])).toEqual([
        ['render', true, { error: 1 }],
      ]);
    }
    const { timeline, createdAt } = await find({ id });
    expect(timeline.map(({ event, at }) => [event, Date.parse(at) - Date.parse(createdAt)])).toEqual([
      ['start', 1],
      ['get', 5_000],
      ['ended', 7_000],
      ['wait', 10_000],
    ]);
  });

  test("a wrapper's deadline explains its server's cancel, and a served job keeps its own account", async () => {
    const [cut, served] = [task(NOW - 20_000), task(NOW - 10_000)];
    await store.send([
      cut.step('ended', 3_001, ended('cancelled', 3_001)),
      cut.by('wrapper')('ended', 3_002, ended('timeout', 3_002)),
      served.by('client', { served: true })('ended', 5_000, ended('error', 5_000)),
      served.own('ended', 4_000, ended('timeout', 4_000)),
      served.by('wrapper', { served: true })('get', 5_000, ended('error', 5_000)),
    ]);
    expect(await list()).toMatchObject([
      { outcome: 'timeout', task: false, ageMs: 4_000, polls: 0 },
      { outcome: 'timeout', task: true },
    ]);
  });

  test('a task that was reported under two names counts once after they are merged', async () => {
    const { by, step } = task(NOW - 20_000);
    await store.send([step('ended', 900, ended('error', 900))]);
    await store.send([by('client')('ended', 1_000, ended('error', 1_000))], 'alias');
    await merge(store.db, await store.find('alias'), { into: 'docs' }, NOW);
    expect((await store.server()).jobs.map(occurred)).toEqual([{ error: 1 }]);
  });

  test('failed tasks make a server fail, though every call succeeded', async () => {
    await store.send(many(20, { end: NOW - 50_000, tool: 'render', outcome: 'ok' }));
    await finished(20, 'error', 900);
    expect((await store.server()).status).toMatchObject({
      kind: 'failing',
      reason: '20 of 20 render jobs failed in 5 min',
    });
    await finished(480, 'ok', 900);
    expect((await store.server()).status.reason).toBe(
      '20 calls in 5 min, none failed; 20 of 500 render jobs failed in 5 min',
    );
  });

  test('a few failed tasks are not healthy, however long ago they began', async () => {
    await finished(2, 'error', 600_000, NOW - 610_000);
    expect((await store.server()).status.reason).toBe('2 of 2 render jobs failed in 5 min; no tool calls');
    await store.send(many(2, { end: NOW - 50_000, tool: 'render', outcome: 'ok' }));
    expect((await store.server()).status.kind).toBe('idle');
  });

  test('a version whose tasks fail is worse, also beside the old one and under one caller', async () => {
    const callers = { 'service.instance.id': 'agent' };
    for (const [version, outcome, from] of [
      ['1', 'ok', NOW - 900_000],
      ['2', 'error', NOW - 600_000],
    ]) {
      const starts = Array.from({ length: 100 }, (_, at) => from + ((NOW - 5_000 - from) * at) / 99);
      const tasks = starts.map((at) => task(Math.round(at)));
      const calls = (kind) =>
        starts.map((end) =>
          span({ end, kind, tool: 'render', with: { 'tailwatch.server.version': version } }),
        );
      await store.send(
        [
          ...calls(2),
          ...tasks.flatMap(({ step }) => [step('start', 0), step('ended', 900, ended(outcome, 900))]),
        ],
        'docs',
        { 'service.instance.id': version },
      );
      await store.send([...calls(3), ...tasks.map(({ by }) => by('client')('start', 0))], 'docs', callers);
    }
    expect(await compareVersions(store.db, await store.find(), {}, NOW)).toMatchObject({
      verdict: 'worse',
      sideBySide: true,
      jobs: [{ name: 'render', verdict: 'worse', reason: '100% of jobs fail, against 0%' }],
    });
  });

  test('time spent waiting for input is no stall, and stays out of the figures', async () => {
    await finished(12, 'ok', 2_000, NOW - 600_000);
    const [asking, hung] = [task(NOW - 200_000), task(NOW - 200_000)];
    await store.send([
      asking.step('input_required', 1_000, { waiting: true }),
      asking.step('checked', 190_000, { waiting: true, waited_ms: 189_000 }),
      hung.step('checked', 190_000),
    ]);
    expect(await find(asking)).toMatchObject({
      waiting: true,
      marks: [],
      waitedMs: 199_000,
      runningMs: 1_000,
    });
    expect((await find(hung)).marks).toEqual(['stalled']);
    await store.send([asking.step('get', 199_500, { waited_ms: 198_000 })]);
    expect(await find(asking)).toMatchObject({ waiting: false, marks: [] });
    await store.send([asking.step('ended', 200_000, { ...ended('ok', 200_000), waited_ms: 198_000 })]);
    expect((await find(asking)).ageMs).toBe(200_000);
    expect((await store.server()).jobs[0].p99Ms).toBeCloseTo(2_000, -2);
  });

  test('a task is lost with its process, unless another instance still knows it or nobody was watching', async () => {
    const silence = new SilenceWatch(store.db, store.ingest);
    const [local, shared, remote, forgotten] = [5_000, 5_000, 5_000, 400_000].map((age) => task(NOW - age));
    await store.send([
      local.step('start', 0),
      shared.step('start', 0),
      remote.by('proxy')('start', 0),
      forgotten.by('wrapper')('start', 0),
      heartbeat({ end: NOW, sequence: 1, with: { 'tailwatch.heartbeat.phase': 'crashed' } }),
    ]);
    await silence.check((store.now += 1_000));
    await store.send([shared.step('get', 6_000, { name: undefined })], 'docs', {
      'service.instance.id': 'two',
    });
    await silence.check((store.now += 1_000));
    const views = await Promise.all([local, shared, remote, forgotten].map(find));
    expect(views.map(({ state, marks }) => [state, ...marks].join())).toEqual([
      'lost,lost',
      'pending',
      'pending',
      'pending,abandoned',
    ]);
    expect(occurred((await store.server()).jobs[0])).toEqual({ lost: 1 });
    expect((await list('state=lost')).map(({ id }) => id)).toEqual([local.id]);
    expect(await list('state=pending')).toHaveLength(3);
  });

  test('tasks that begin to fail open an alert', async () => {
    await finished(200, 'ok', 900, NOW - 3_600_000);
    const watching = watch(store);
    await finished(20, 'error', 900, NOW - 2_000);
    await watching.pass(15);
    expect(await watching.alerts()).toMatchObject([
      { rule: 'error_spike', tool: 'render', summary: expect.stringContaining('20 of 20 jobs failed') },
    ]);
  });

  test('tasks that fail from the first open an alert', async () => {
    const watching = watch(store);
    await finished(20, 'error', 900, NOW - 2_000);
    await watching.pass(15);
    const alerts = await watching.alerts();
    expect(alerts).toMatchObject([{ severity: 'critical', tool: 'render' }]);
    const { verdict } = await describeIncident(store.db, watching.setup, alerts[0].id, store.now);
    expect(verdict).toContain('The trouble is in render jobs');
  });

  test('jobs can be filtered by state, before the limit applies', async () => {
    await finished(2, 'error', 100);
    await finished(1, 'timeout', 100);
    await finished(9, 'ok', 100, NOW - 5_000);
    await store.send([task(NOW - 5_000).step('cancel', 100, { state: 'cancel_requested' })]);
    const states = async (query) => (await list(query)).map(({ state }) => state);
    expect(await states('state=+FAILED+&limit=3')).toEqual(['failed', 'failed', 'failed']);
    expect(await states('state=Cancel+requested')).toEqual(['cancel_requested']);
    expect(await states('state=cancelled')).toEqual([]);
    await expect(states('state=firing')).rejects.toThrow(
      'state must be pending, ready, failed, cancel_requested, cancelled, expired, lost, timed_out, stalled, runs_on or abandoned',
    );
  });

  test('the advice for tasks is a deadline of their own, and a poll interval', async () => {
    await finished(300, 'ok', 40_000, NOW - 600_000);
    const [advice] = await adviseServer(store.db, await store.find(), store.now);
    expect(advice).toMatchObject({ kind: 'job', task: true, holdMs: null, pollIntervalMs: 2_000 });
    expect(snippetOf(advice, false).code).toMatch(/render: {\s+taskTimeoutMs: [\d_]+,\s+}/);
  });

  test("another producer's span of a task's request leaves no task id", async () => {
    const about = {
      'mcp.method.name': 'tasks/get',
      'jsonrpc.request.id': 'poll-MARKER',
      'error.type': '-32603',
    };
    await store.send([
      span({
        end: NOW,
        tool: 'MARKER',
        with: about,
        status: { code: 2, message: 'Task MARKER has no result' },
      }),
    ]);
    expect((await store.server()).methods).toMatchObject([{ name: 'tasks/get', calls: 1 }]);
    expect(await store.dump()).not.toContain('MARKER');
  });
});
