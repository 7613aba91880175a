import { describe, expect, test } from 'vitest';
import { SilenceWatch } from '../lib/ingest/silence';
import { listRunning } from '../lib/store/live/running';
import { listInstances } from '../lib/views/server/list-instances';
import { group, heartbeat, id } from './support/spans';
import { ENGINES, NOW, useStore } from './support/store';

const circuit = (state) => [{ 'gen_ai.tool.name': 'render', 'tailwatch.circuit.state': state }];
const running = (elapsedMs) => ({
  'gen_ai.tool.name': 'render',
  'tailwatch.call.trace_id': id(16),
  'tailwatch.call.span_id': id(8),
  'tailwatch.call.elapsed_ms': elapsedMs,
});

describe.each(ENGINES)('on %s', (engine) => {
  const store = useStore(engine);
  const report = (count, fields) => {
    const groups = Array.from({ length: count }, (_, at) =>
      group([heartbeat({ end: NOW, sequence: 1, ...fields(at) })], 'docs', {
        'service.instance.id': `laptop-${String(at).padStart(3, '0')}`,
        'service.version': at % 3 ? '2.0' : '1.0',
      }),
    );
    return store.post(JSON.stringify({ resourceSpans: groups }));
  };

  test('all instances are counted, those in trouble are listed first, and the rest can be paged and searched', async () => {
    await report(600, (at) => ({
      circuits: circuit(at >= 450 ? 'open' : 'closed'),
      with: { 'tailwatch.heartbeat.spans_dropped': at >= 480 ? 2 : 0 },
    }));
    const server = await store.server();
    expect(server).toMatchObject({
      liveInstances: 600,
      instancesByVersion: [
        { version: '2.0', live: 400 },
        { version: '1.0', live: 200 },
      ],
      toolCircuits: [{ tool: 'render', state: 'open', instances: 150, ofInstances: 600 }],
      losses: { spansDropped: 240 },
      instances: { length: 100, 0: { instance: 'laptop-480' } },
    });
    expect(server.circuits.map(({ state }) => state)).toEqual(Array(100).fill('open'));

    const { id: serverId } = await store.find();
    const names = async (query) =>
      (await listInstances(store.db, serverId, query, NOW)).instances.map(({ instance }) => instance);
    expect(new Set([...(await names({ limit: 350 })), ...(await names({ limit: 350, page: 2 }))]).size).toBe(
      600,
    );
    expect(await names({ q: 'LAPTOP-01 1.0' })).toEqual(['laptop-012', 'laptop-015', 'laptop-018']);
  });

  test('hundreds that die together all turn silent, and each of their calls is lost once', async () => {
    await report(600, () => ({ running: [running(2_000)] }));
    const watch = new SilenceWatch(store.db, store.ingest);
    for (; store.now < NOW + 16_000; store.now += 2_000) await watch.check(store.now);
    expect(await store.server()).toMatchObject({
      liveInstances: 0,
      instancesByVersion: [{ silent: 400 }, { silent: 200 }],
      outcomes: { lost: 600 },
      status: { kind: expect.stringMatching(/silent|failing/) },
    });
  });

  test('running calls are all counted, also those that a heartbeat or an answer has no room for', async () => {
    await report(2, (at) => ({
      running: [running(2_000), running(3_000 + at), running(90_000)],
      with: { 'tailwatch.heartbeat.calls_unlisted': 4_997 },
    }));
    expect((await store.server()).runningCalls).toBe(10_000);
    const list = await listRunning(store.db, [await store.find()], NOW, 3);
    expect(list).toMatchObject({
      unlisted: 9_997,
      calls: [{ stuck: true }, { stuck: true }, { elapsedMs: 3_001 }],
    });
  });
});
