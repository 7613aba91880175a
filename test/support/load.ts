import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from 'vitest';
import { binOf, decode, Encoded } from '../../lib/model/histogram';
import { ALL_TOOLS, isLatency } from '../../lib/model/tally';
import { floorTo } from '../../lib/model/time';
import { rowKey } from '../../lib/store/calls/chains';
import { resolveCalls } from '../../lib/store/calls/resolve';
import { totals } from '../../lib/store/db/rollup-schema';
import { spans } from '../../lib/store/db/span-schema';
import { GRAINS } from '../../lib/store/rollups/grains';
import { bucketKey, MICROSECONDS, TOOL_BUCKETS_S } from '../../lib/store/rollups/totals';
import { OUTCOMES as EVERY_OUTCOME } from '../../protocol/conventions';
import { group, many, seeded, span } from './spans';

const OUTCOMES = ['ok', 'ok', 'ok', 'ok', 'error', 'timeout'];

export const postSpans = (url, body, signal = AbortSignal.timeout(30_000)) =>
  fetch(`${url}/v1/traces`, {
    method: 'POST',
    headers: { 'content-type': 'application/json' },
    body,
    signal,
  }).then(
    async (response) => ({
      status: response.status,
      retryAfter: response.headers.get('retry-after'),
      body: await response.text(),
    }),
    () => ({ status: 0 }),
  );

/**
 * Senders that never rest, to whichever address `urlOf` gives. One call in five is overruled by its caller's span in another
 * request. Some requests go twice, and some that fail are never sent again.
 */
export function startLoad(urlOf, { senders = 4, most = 60, outcomes = OUTCOMES } = {}) {
  const load = { acknowledged: new Set(), statuses: new Set(), stopping: false };
  const random = seeded(11);
  const pick = (from) => from[Math.floor(random() * from.length)];
  const callers = [];

  async function send() {
    while (!load.stopping) {
      const name = pick(['docs', 'mail', 'maps']);
      const own = many(Math.ceil(random() * most), () => ({
        end: Date.now(),
        ms: 1 + random() * 900,
        tool: pick(['a', 'b']),
        outcome: pick(outcomes),
      }));
      const batch = [...own, ...callers.splice(0)];
      for (const inner of own.filter(() => outcomes === OUTCOMES && random() < 0.2)) {
        const about = { 'tailwatch.server.name': name };
        callers.push(
          span({
            end: Date.now(),
            kind: 3,
            traceId: inner.traceId,
            tool: 'a',
            outcome: 'client_timeout',
            with: about,
          }),
        );
        inner.parentSpanId = callers.at(-1).spanId;
      }
      const body = JSON.stringify({ resourceSpans: [group(batch, name)] });
      do {
        const { status } = await postSpans(urlOf(), body);
        load.statuses.add(status);
        if (status === 200) for (const { spanId } of batch) load.acknowledged.add(spanId);
        else await sleep(100);
      } while (!load.stopping && random() < 0.3);
    }
  }
  const sending = Promise.all(Array.from({ length: senders }, send));
  return Object.assign(load, {
    /** Until this many more spans are acknowledged. */
    async pass(count) {
      const goal = load.acknowledged.size + count;
      await expect.poll(() => load.acknowledged.size, { timeout: 60_000 }).toBeGreaterThan(goal);
    },
    stop: () => {
      load.stopping = true;
      return sending;
    },
  });
}

/** Every acknowledged span is there once, and all that is derived from the spans equals a recount. */
export async function expectWhole(db, acknowledged) {
  const rows = await db.select().from(spans);
  const ids = new Set(rows.filter(({ role }) => role !== 'follow_up').map(({ spanId }) => spanId));
  expect([...acknowledged].filter((id) => !ids.has(id))).toEqual([]);
  expect(ids.size).toBe(rows.length);

  const calls = [
    ...resolveCalls(new Map(rows.map((row) => [rowKey(row.traceId, row.spanId, row.role), row]))).values(),
  ];
  expect(rows.filter(({ callOutcome }) => callOutcome).length).toBe(calls.length);
  const ofTools = (await db.select().from(totals)).filter(({ seriesId }) => seriesId !== ALL_TOOLS);
  const totalUnder = (keys) =>
    ofTools.reduce((sum, { key, value }) => sum + (keys.includes(key) ? value : 0), 0);
  const toolCalls = calls.filter(({ toolCall }) => toolCall);
  for (const name of EVERY_OUTCOME)
    expect(totalUnder([name]), name).toBe(toolCalls.filter(({ outcome }) => outcome === name).length);
  const timed = toolCalls.filter(({ outcome }) => isLatency(outcome));
  expect(totalUnder(TOOL_BUCKETS_S.map(bucketKey))).toBe(timed.length);
  expect(totalUnder([MICROSECONDS])).toBe(
    timed.reduce((sum, { durationMs }) => sum + Math.round(durationMs * 1_000), 0),
  );

  const HISTOGRAMS = { ok: 'finished', timeout: 'timedOut', client_timeout: 'timedOut' };
  for (const { table, width } of GRAINS) {
    const [recounted, stored] = [{}, {}];
    const add = (to, count, ...key) => count && (to[key.join()] = (to[key.join()] ?? 0) + count);
    for (const { serverId, seriesId, endedAt, outcome, durationMs, toolCall } of calls) {
      const owners = [
        [serverId, seriesId],
        ...(toolCall
          ? [
              [serverId, 0],
              [-serverId, 0],
            ]
          : []),
      ];
      for (const cell of owners.map((owner) => [...owner, floorTo(endedAt, width)])) {
        add(recounted, 1, cell, outcome);
        if (HISTOGRAMS[outcome]) add(recounted, 1, cell, HISTOGRAMS[outcome], binOf(durationMs));
      }
    }
    for (const row of await db.select().from(table)) {
      // A server's clients together must have its calls too.
      const cell = [row.serverId, row.serverId < 0 ? 0 : row.seriesId, row.bucket];
      for (const outcome of ['ok', 'error', 'timeout', 'client_timeout', 'lost'])
        add(stored, row[outcome], cell, outcome);
      for (const name of ['finished', 'timedOut'])
        for (const [bin, count] of decode(new Encoded(row[name]))) add(stored, count, cell, name, bin);
    }
    expect(stored).toEqual(recounted);
  }
}
