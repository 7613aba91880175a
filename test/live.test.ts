import { beforeEach, describe, expect, test } from 'vitest';
import { SilenceWatch } from '../lib/ingest/silence';
import { DAY, iso, MINUTE } from '../lib/model/time';
import { listRunning } from '../lib/store/live/running';
import { forgetOldInstances } from '../lib/store/servers/instances';
import { attributes, heartbeat, id, many, span } from './support/spans';
import { ENGINES, NOW, occurred, useStore } from './support/store';

const traceId = id(16);
const spanId = id(8);
const RENDER = {
  'gen_ai.tool.name': 'render',
  'tailwatch.call.trace_id': traceId,
  'tailwatch.call.span_id': spanId,
  'tailwatch.call.elapsed_ms': 3_000,
};
const OPEN = {
  'gen_ai.tool.name': 'render',
  'tailwatch.circuit.state': 'open',
  'tailwatch.circuit.cause': 'HTTP 424',
  'tailwatch.circuit.probe_in_ms': 9_000,
};

describe.each(ENGINES)('on %s', (engine) => {
  const store = useStore(engine);
  let watch;
  beforeEach(() => void (watch = new SilenceWatch(store.db, store.ingest)));

  const beat = (fields, instance = 'one') =>
    store.send([heartbeat({ end: store.now, sequence: 1, ...fields })], 'docs', {
      'service.instance.id': instance,
    });
  const running = async () => listRunning(store.db, [await store.find()], store.now);
  const kind = async () => (await store.server()).status.kind;
  async function pass(seconds) {
    await watch.check(store.now);
    for (let second = 0; second < seconds; second++) await watch.check((store.now += 1_000));
  }

  test('a running call ages from the arrival of its newest heartbeat, whatever the clock of its sender says', async () => {
    const at = (value) => [
      {
        ...RENDER,
        'tailwatch.progress.value': value,
        'tailwatch.progress.total': 10,
        'tailwatch.progress.message': 'at token=abc',
      },
    ];
    await beat({ end: NOW - 10 * MINUTE, sequence: 3, running: at(4) });
    await beat({ sequence: 2, running: at(3) });
    store.now += 400;
    expect((await running()).calls).toMatchObject([
      {
        server: 'docs',
        tool: 'render',
        elapsedMs: 3_400,
        progress: 4,
        total: 10,
        message: 'at token=[redacted]',
      },
    ]);
    expect(await store.rows('select 1 from spans')).toEqual([]);
  });

  test('circuits are summed up over instances, and their changes are kept once', async () => {
    for (const instance of ['a', 'b', 'c', 'd', 'e'])
      await beat({ circuits: instance < 'c' ? [OPEN] : [] }, instance);
    const change = {
      ...span({ end: NOW, kind: 1 }),
      attributes: attributes({ ...OPEN, 'tailwatch.role': 'circuit_change' }),
    };
    await store.send([change, change]);
    expect(await store.server()).toMatchObject({
      status: { kind: 'circuit_open', reason: 'render is open on 2 of 5 instances: HTTP 424' },
      circuits: ['a', 'b'].map((instance) => ({
        instance,
        tool: 'render',
        state: 'open',
        nextProbeAt: iso(NOW + 9_000),
      })),
      circuitHistory: [{ at: iso(NOW), tool: 'render', state: 'open', cause: 'HTTP 424' }],
    });
    expect((await store.server('docs', `to=${iso(NOW - 10 * MINUTE)}`)).status.kind).toBe('idle');
  });

  test('after three intervals and 10 s its calls are lost and its circuits unknown, and a late span corrects that', async () => {
    const overrun = { ...RENDER, 'tailwatch.call.span_id': id(8), 'tailwatch.outcome': 'timeout' };
    await beat({ running: [RENDER, overrun], circuits: [OPEN] });
    await pass(13);
    expect(await running()).toMatchObject({ calls: [{ cutOff: null }], overruns: [{ cutOff: 'timeout' }] });
    await pass(1);
    expect(await running()).toEqual({ calls: [], overruns: [], unlisted: 0 });
    expect(await store.server()).toMatchObject({
      calls: 1,
      outcomes: { lost: 1 },
      circuits: [{ state: 'unknown' }],
    });

    await pass(60);
    await store.send([span({ end: store.now, ms: 77_000, tool: 'render', traceId, spanId })]);
    await beat({ sequence: 2, circuits: [OPEN] });
    const server = await store.server();
    expect([occurred(server), server.circuits[0].state]).toEqual([{ ok: 1 }, 'open']);
  });

  test('a dead instance leaves the counts after five minutes, and its server stays silent until another reports', async () => {
    await beat({ circuits: [OPEN] });
    await pass(14);
    store.now += 5 * MINUTE - 2_000;
    expect((await store.server()).circuits).toHaveLength(1);
    store.now += 2_000;
    expect((await store.server()).circuits).toEqual([]);
    store.now += 9 * DAY;
    await forgetOldInstances(store.db, store.now);
    expect(await kind()).toBe('silent');
    await beat({ with: { 'tailwatch.heartbeat.phase': 'stopped' } }, 'two');
    await forgetOldInstances(store.db, store.now);
    expect([await kind(), await store.rows('select instance from instances')]).toEqual([
      'idle',
      [{ instance: 'two' }],
    ]);
  });

  test("Tailwatch's own downtime counts against no one", async () => {
    await beat({ running: [RENDER] });
    await pass(5);
    store.now += 10 * MINUTE;
    await pass(13);
    expect((await store.server()).calls).toBe(0);
    await pass(1);
    expect(occurred(await store.server())).toEqual({ lost: 1 });
  });

  test.each([
    ['a stdio process', { 'tailwatch.transport': 'stdio' }, []],
    ['a process that was told to stop', { 'tailwatch.heartbeat.phase': 'stopping' }, []],
    ['a serverless function, even in mid-call', { 'tailwatch.heartbeat.ephemeral': true }, [RENDER]],
  ])('the silence of %s is no trouble', async (_, extra, calls) => {
    await beat({ with: extra, running: calls });
    await pass(15);
    expect(await store.server()).toMatchObject({ calls: 0, runningCalls: 0, status: { kind: 'idle' } });
  });

  test("a call is stuck when it is quiet far past its tool's p99", async () => {
    await store.send(many(30, { end: NOW, tool: 'render', ms: 5_000 }));
    const after = async (sequence, fields) => {
      await beat({ sequence, running: [{ ...RENDER, ...fields }] });
      return kind();
    };
    const late = { 'tailwatch.call.elapsed_ms': 16_000 };
    expect(await after(1, { 'tailwatch.call.elapsed_ms': 14_000 })).toBe('healthy');
    expect(await after(2, late)).toBe('stuck');
    expect(await after(3, { ...late, 'tailwatch.progress.value': 1, 'tailwatch.progress.age_ms': 500 })).toBe(
      'healthy',
    );
    expect(await after(4, { ...late, 'tailwatch.tool.wait': true })).toBe('healthy');
  });
});
