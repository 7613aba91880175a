import { describe, expect, test } from 'vitest';
import { RecentSlices } from '../lib/alerts/recent-slices';
import { groupBy } from '../lib/model/collections';
import { merge } from '../lib/model/histogram';
import { series } from '../lib/store/db/schema';
import { group, job, seeded, span } from './support/spans';
import { ENGINES, useStore } from './support/store';

const plain = (slices) =>
  Object.fromEntries(
    Array.from(slices, ([key, own]) => [
      key,
      own.map((slice) => ({
        ...slice,
        finished: merge(new Map(), slice.finished),
        timedOut: merge(new Map(), slice.timedOut),
      })),
    ]),
  );

describe.each(ENGINES)('the detector’s memory on %s', (engine) => {
  const store = useStore(engine);

  test('holds what a first reading gives, through late spans, corrections, jobs and the passing of time', async () => {
    const random = seeded(5);
    const pick = (from) => from[Math.floor(random() * from.length)];
    const kept = new RecentSlices(store.db);
    const sent = [];
    const EVENTS = {
      call(name, end) {
        const one = span({
          end,
          ms: 1 + random() * 99,
          tool: pick(['a', 'b']),
          outcome: pick(['ok', 'timeout', 'disconnected']),
        });
        return group([one], name);
      },
      caller(name, end) {
        sent.push({
          name,
          caller: span({
            end,
            kind: 3,
            tool: 'a',
            outcome: 'client_timeout',
            with: { 'tailwatch.server.name': name },
          }),
        });
        return group([sent.at(-1).caller], 'agent');
      },
      // It moves the call to another tool, and leaves the server's own figures as they were.
      server() {
        const { name, caller } = sent.shift() ?? {};
        if (!caller) return group([]);
        const end = Number(BigInt(caller.endTimeUnixNano) / 1_000_000n);
        return group(
          [
            span({
              end,
              tool: 'b',
              outcome: 'cancelled',
              traceId: caller.traceId,
              parentSpanId: caller.spanId,
            }),
          ],
          name,
        );
      },
      job: (name, end) =>
        group([job(end - 50).step('ended', 50, { state: 'ready', outcome: 'ok', duration_ms: 50 })], name),
    };

    let slices = {};
    for (let round = 0; round < 60; round++) {
      store.now += pick([2_500, 2_500, 2_500, 40_000, 150_000]);
      const end = store.now - pick([0, 0, 30_000, 170_000, 900_000]);
      const body = { resourceSpans: [pick(Object.values(EVENTS))(pick(['docs', 'mail']), end)] };
      expect((await store.post(JSON.stringify(body))).status).toBe(200);

      const asked = (await store.db.select().from(series)).filter(() => random() < 0.9);
      const wanted = Array.from(
        groupBy(asked, ({ serverId }) => serverId),
        ([serverId, own]) => ({ serverId, series: own }),
      );
      slices = plain(await kept.read(wanted, store.now));
      expect(slices).toEqual(plain(await new RecentSlices(store.db).read(wanted, store.now)));
    }
    expect(Object.values(slices).flat().length).toBeGreaterThan(20);
    expect(await store.rows("select 1 from series where kind = 'job'")).toHaveLength(2);
  });
});
