import { describe, expect, test } from 'vitest';
import { listJobs } from '../lib/store/jobs/list-jobs';
import { merge, removeAlias, restore, retire } from '../lib/store/servers/retire-and-merge';
import { describeStatus } from '../lib/views/status/describe-status';
import { heartbeat, id, job, many, request, span } from './support/spans';
import { ENGINES, NOW, occurred, useStore } from './support/store';
import { calls, watch } from './support/watch';

const end = NOW - 1_000;

describe.each(ENGINES)('on %s', (engine) => {
  const store = useStore(engine);
  const status = () => describeStatus(store.db, { ingest: store.ingest, storage: 'here' }, store.now);
  const fleet = async () => (await store.fleet()).servers.map((server) => [server.name, occurred(server)]);

  test('the status says what became of each service’s spans, and why', async () => {
    await store.send([span({ end }), span({ end, traceId: 'bad' })], 'partly');
    await store.send([{ ...span({ end }), attributes: [] }], 'web');
    await store.send([span({ end: NOW + 30_000 })], 'ahead');
    await store.post('{"MARKER', {});
    await store.post('', { 'content-type': 'application/grpc' });
    await store.ingest.drain();
    const { sources, database, ingest } = await status();
    expect(sources).toMatchObject([
      { service: '(unreadable)', rejected: 2, lastRejection: expect.stringMatching(/^Content-Type must be/) },
      {
        service: 'partly',
        dialect: 'OpenTelemetry conventions',
        accepted: 1,
        rejected: 1,
        lastRejection: expect.stringContaining('trace id'),
        leastDelayMs: 1_000,
      },
      { service: 'web', dialect: null, accepted: 0, ignored: 1, lastIgnored: 'it has no mcp.method.name' },
      { service: 'ahead', accepted: 1, leastDelayMs: -30_000 },
    ]);
    expect([database.bytes > 1e6, ingest]).toEqual([true, { queuedSpans: 0, worstMs: 0 }]);
    expect(await store.dump()).not.toContain('MARKER');
  });

  test('it tells what a shim dropped from what a collector sampled away', async () => {
    const beat = (sequence, reported, dropped) =>
      heartbeat({
        end: end - 10_000 + sequence,
        sequence,
        with: {
          'tailwatch.heartbeat.calls_reported': reported,
          'tailwatch.heartbeat.spans_dropped': dropped,
        },
      });
    const own = many(30, { end, with: { 'tailwatch.server.name': 'docs' } });
    await store.send([beat(1, 5_000, 0)]);
    await store.send([...own, beat(2, 5_030, 0)]);
    expect((await status()).shortfalls).toEqual([]);
    await store.send([...own, beat(3, 5_140, 10)]);
    expect((await status()).shortfalls).toMatchObject([
      { server: 'docs', instance: 'one', dropped: 10, missing: 100 },
    ]);
  });

  test('an alias joins two histories, also for a process that knew both, and late spans still join', async () => {
    const traceId = id(16);
    const parentSpanId = id(8);
    const song = job(NOW - 5_000);
    await store.send(many(3, { end, ms: 100 }));
    await store.send(
      [
        span({ end, ms: 900, traceId, parentSpanId }),
        span({ end, tool: 'other', outcome: 'error' }),
        song.step('started', 0, { queued_ms: 0 }),
      ],
      'docs-v1',
    );
    await expect(merge(store.db, await store.find(), { into: 'DOCS' }, store.now)).rejects.toThrow(
      'must name another server',
    );
    await merge(store.db, await store.find('docs-v1'), { into: ' Docs ' }, store.now);
    expect(await store.server('docs-v1')).toMatchObject({
      name: 'docs',
      calls: 5,
      p99Ms: 900,
      tools: [{ name: 'other' }, { name: 'search', calls: 4 }],
    });

    await store.send(
      [span({ end }), song.step('ended', 4_000, { state: 'ready', outcome: 'ok', duration_ms: 4_000 })],
      'docs-v1',
    );
    await store.send(
      [span({ end, kind: 3, traceId, spanId: parentSpanId, with: { 'error.type': 'timeout' } })],
      'agent',
    );
    expect(await fleet()).toEqual([['docs', { ok: 4, error: 1, client_timeout: 1 }]]);
    expect((await listJobs(store.db, [await store.find()], store.query(''), store.now)).jobs).toMatchObject([
      { name: 'song', state: 'ready' },
    ]);

    const [alias] = (await status()).aliases;
    expect(alias).toMatchObject({ name: 'docs-v1', into: { name: 'docs' } });
    await removeAlias(store.db, String(alias.id), store.now);
    await store.post(JSON.stringify(request([span({ end })], 'docs-v1')));
    expect(await fleet()).toContainEqual(['docs-v1', { ok: 1 }]);
  });

  test('a retired server leaves the fleet and its alerts, until it is restored or reports again', async () => {
    const watching = watch(store);
    await watching.pass(5, (now) => [...calls(now, { timeout: 5 }), heartbeat({ end: now, sequence: 1 })]);
    await retire(store.db, await store.find(), store.now);
    await watching.pass(60);
    expect([await fleet(), (await status()).retired.length, (await store.server()).retired]).toEqual([
      [],
      1,
      true,
    ]);
    expect((await watching.notices()).map(({ type }) => type)).toEqual(['alert.firing', 'alert.resolved']);

    await restore(store.db, await store.find());
    expect(await fleet()).toHaveLength(1);
    await retire(store.db, await store.find(), store.now);
    await watching.pass(5, (now) => calls(now, { ok: 1 }));
    expect(await fleet()).toEqual([['docs', { ok: 1, timeout: 5 }]]);
  });
});
