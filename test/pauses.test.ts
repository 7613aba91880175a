import { describe, expect, test } from 'vitest';
import { SilenceWatch } from '../lib/ingest/silence';
import { iso } from '../lib/model/time';
import { listRunning } from '../lib/store/live/running';
import { describeCall } from '../lib/views/calls/describe-call';
import { listCalls } from '../lib/views/calls/list-calls';
import { heartbeat, id, many, span } from './support/spans';
import { ENGINES, NOW, occurred, useStore } from './support/store';

const waited = (ms) => ({ 'tailwatch.caller_wait_ms': ms });
const SHIM = { 'tailwatch.server.name': 'docs' };
const shim = (outcome, ms, extra) => ({ outcome, ms, with: { ...SHIM, ...extra } });
const guard = (...args) => ({ ...shim(...args), kind: 3 });
const wrapper = (outcome, ms, extra) => shim(outcome, ms, { 'tailwatch.proxy': true, ...extra });
const foreign = (ms, errorType, kind = 2) => ({ ms, kind, with: { 'error.type': errorType } });

describe.each(ENGINES)('time that is not the server’s, on %s', (engine) => {
  const store = useStore(engine);
  async function calls(query = '') {
    return (await listCalls(store.db, [await store.find()], store.query(query), store.now)).calls;
  }

  test.each([
    ['the shim', [shim('ok', 5_100, waited(5_000))], 'ok', 100],
    ['a frozen shim', [shim('ok', 8_100, { ...waited(5_000), 'tailwatch.frozen_ms': 3_000 })], 'ok', 100],
    ['guard and shim', [guard('ok', 5_120, waited(4_990)), shim('ok', 5_100, waited(5_000))], 'ok', 100],
    ['a guard and the last of two rounds', [guard('ok', 5_300, waited(5_000)), shim('ok', 100)], 'ok', 100],
    ['a wrapper around another producer', [wrapper('ok', 5_100, waited(5_000)), foreign(5_090)], 'ok', 100],
    ['a shim that claims too much', [shim('ok', 100, waited(5_000))], 'ok', 0],
    [
      "a caller's own tracer, whose timer ran out on its person",
      [foreign(60_000, 'timeout', 3), shim('cancelled', 60_000, waited(59_900))],
      'cancelled',
      100,
    ],
    [
      'a caller that gave up on its person, and sent no cancel',
      [foreign(60_000, 'timeout', 3), wrapper('ok', 90_100, waited(90_000))],
      'cancelled',
      0,
    ],
    [
      'a caller that gave up on a server that was late by itself',
      [foreign(60_000, 'timeout', 3), wrapper('ok', 90_000, waited(1_000))],
      'client_timeout',
      59_000,
    ],
    [
      'a guard whose deadline passed after the answer',
      [guard('client_timeout', 7_000, waited(5_000)), shim('cancelled', 7_000, waited(5_000))],
      'client_timeout',
      2_000,
    ],
  ])('a call seen by %s', async (_, chain, outcome, durationMs) => {
    const [traceId, ids] = [id(16), chain.map(() => id(8))];
    const spans = chain.map((own, at) =>
      span({ ...own, end: NOW, traceId, spanId: ids[at], parentSpanId: ids[at - 1] }),
    );
    for (const one of spans) await store.send([one]);
    expect(await calls()).toMatchObject([{ outcome, durationMs }]);
    expect(await calls(`minMs=${durationMs + 1}`)).toEqual([]);
    expect(occurred(await store.server())).toEqual({ [outcome]: 1 });
    expect(
      await store.rows('select sum(latency_sum_ms) as ms from minute_rollups where series_id = 0'),
    ).toEqual([{ ms: outcome === 'cancelled' ? 0 : durationMs }]);
  });

  test('a call keeps its true start, and shows its wait apart', async () => {
    await store.send([span({ ...shim('ok', 5_100, waited(5_000)), end: NOW })]);
    expect(await describeCall(store.db, (await calls())[0].id, undefined, NOW)).toMatchObject({
      startedAt: iso(NOW - 5_100),
      durationMs: 100,
      callerWaitMs: 5_000,
      frozenMs: 0,
      sides: [{ side: 'server', startedAt: iso(NOW - 5_100), durationMs: 5_100, callerWaitMs: 5_000 }],
    });
  });

  test('a handler that waits on after its call has ended overruns only by its own work', async () => {
    const call = span({ ...shim('cancelled', 5_100, waited(5_000)), end: NOW - 10_000 });
    const followUp = shim('ok', 15_100, { ...waited(14_000), 'tailwatch.role': 'follow_up' });
    await store.send([
      call,
      span({ ...followUp, end: NOW, traceId: call.traceId, parentSpanId: call.spanId }),
    ]);
    expect(await store.rows('select overrun_ms as ms from minute_rollups where series_id = 0')).toEqual([
      { ms: 1_000 },
    ]);
  });

  test("giving up on a person neither teaches a caller's deadline, nor meets one", async () => {
    const givenUp = (at) => ({ ...shim('cancelled', 7_000, waited(6_900)), end: NOW - 2_000 * at });
    await store.send(many(10, givenUp));
    expect(await store.rows('select departures from callers')).toEqual([{ departures: [] }]);
    await store.send(many(3, { ...shim('client_timeout', 7_000), end: NOW }));
    await store.send([span(givenUp(0)), span({ ...shim('cancelled', 7_000), end: NOW })]);
    expect(occurred(await store.server())).toEqual({ cancelled: 11, client_timeout: 4 });
  });

  test('a running call is stuck only by its own time, and is lost with that time', async () => {
    const call = {
      'gen_ai.tool.name': 'erase',
      'tailwatch.call.trace_id': id(16),
      'tailwatch.call.span_id': id(8),
      'tailwatch.call.elapsed_ms': 90_000,
    };
    let sequence = 0;
    async function listed(extra) {
      await store.send([heartbeat({ end: NOW, sequence: ++sequence, running: [{ ...call, ...extra }] })]);
      return (await listRunning(store.db, [await store.find()], NOW + 400)).calls[0];
    }
    expect(await listed({ ...waited(89_000), 'tailwatch.call.waiting_for_caller': true })).toMatchObject({
      stuck: false,
      waitingForCaller: true,
      elapsedMs: 1_000,
      callerWaitMs: 89_400,
    });
    expect(await listed(waited(20_000))).toMatchObject({
      stuck: true,
      quietMs: 70_400,
      callerWaitMs: 20_000,
    });
    expect(await listed({ 'tailwatch.frozen_ms': 80_000 })).toMatchObject({
      stuck: false,
      elapsedMs: 10_400,
    });

    const watch = new SilenceWatch(store.db, store.ingest);
    for (let second = 0; second < 16; second += 2) await watch.check((store.now += 2_000));
    expect(await calls()).toMatchObject([{ outcome: 'lost', durationMs: 10_000 }]);
  });
});
