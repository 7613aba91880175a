/** What is remembered, summarised or searched in steps must equal what a plain reading of the calls gives. */
import { sql } from 'drizzle-orm';
import { describe, expect, test } from 'vitest';
import { adviseFleet } from '../lib/advice/advise-fleet';
import { ceilTo, DAY, HOUR, MINUTE } from '../lib/model/time';
import { findCalls } from '../lib/store/calls/find-calls';
import { countPassing, readAlikeCalls } from '../lib/store/calls/groups';
import { writeSummary } from '../lib/store/calls/summaries';
import { Summariser } from '../lib/store/calls/summariser';
import { applyRetention, storeRetention } from '../lib/store/db/retention';
import { finishMerges } from '../lib/store/servers/move-history';
import { beginMerge } from '../lib/store/servers/retire-and-merge';
import { describeCall } from '../lib/views/calls/describe-call';
import { listCalls } from '../lib/views/calls/list-calls';
import { costInWords } from '../lib/views/calls/trace-words';
import { compareVersions } from '../lib/views/deploys/compare';
import { listServers } from '../lib/views/fleet/list-servers';
import { callMetrics } from '../lib/views/metrics/call-metrics';
import { describeDisk } from '../lib/views/status/describe-disk';
import { expectWhole } from './support/load';
import { group, id, many, seeded, span } from './support/spans';
import { ENGINES, NOW, useStore } from './support/store';

const AGES = [5_000, 3 * MINUTE, 20 * MINUTE, 3 * HOUR, 30 * HOUR, 6.5 * DAY];

/** A connection that runs `then` just before one of its statements. */
function interrupted(db, isTheOne, then) {
  const { session } = db;
  const prepare = session.prepareQuery.bind(session);
  session.prepareQuery = (query, ...rest) => {
    const prepared = prepare(query, ...rest);
    const execute = prepared.execute.bind(prepared);
    return Object.assign(prepared, {
      async execute(...args) {
        if (isTheOne(query.sql)) await then();
        return execute(...args);
      },
    });
  };
  return db;
}

describe.each(ENGINES)('on %s', (engine) => {
  const store = useStore(engine);
  /** A transaction remembers nothing. */
  const afresh = (read) => store.db.transaction(read);

  /** Sends calls of any age, and for some earlier ones their caller's span, which changes their outcome or their client. */
  function traffic(seed) {
    const random = seeded(seed);
    const pick = (from) => from[Math.floor(random() * from.length)];
    const unanswered = [];
    async function send(count, ages = AGES) {
      const server = pick(['docs', 'mail']);
      const own = many(count, () => ({
        end: store.now - Math.floor(random() * pick(ages)),
        ms: pick([3, 40, 900, 2_000]) * (1 + random()),
        tool: pick(['a', 'a', 'b', 'Rare'].slice(0, random() < 0.1 ? 4 : 3)),
        outcome: pick(['ok', 'ok', 'ok', 'error', 'timeout']),
        parentSpanId: id(8),
        with: {
          'tailwatch.server.version': pick(['1', '2']),
          'tailwatch.client.name': pick(['x', 'y', undefined]),
        },
      }));
      const callers = unanswered.splice(0, 2).map(([name, inner]) =>
        span({
          end: Number(inner.endTimeUnixNano) / 1e6 + 1,
          kind: 3,
          traceId: inner.traceId,
          spanId: inner.parentSpanId,
          outcome: pick(['ok', 'client_timeout']),
          with: { 'tailwatch.server.name': name, 'tailwatch.client.name': 'late' },
        }),
      );
      unanswered.push(...own.slice(0, 2).map((inner) => [server, inner]));
      const response = await store.post(
        JSON.stringify({ resourceSpans: [group(own, server), group(callers, 'agent')] }),
      );
      expect(response.status).toBe(200);
      return [...own, ...callers];
    }
    return { send, pick, random };
  }

  const storedCalls = () =>
    store.rows(`select server_id, replace(trace_id::text, '-', '') as trace, name as tool, call_outcome as outcome, version, client,
        round(date_part('epoch', coalesce(call_at, ended_at)) * 1000) as at, coalesce(call_ms, duration_ms) as ms
      from (select s.*, name, version, client from spans s join series on series.id = series_id join span_traits t on t.id = traits_id) calls
      where call_outcome is not null order by coalesce(call_at, ended_at) desc, trace_id desc`);
  const passes = (call, { tool, outcome, version, client, minMs = 0, maxMs = Infinity }) =>
    [
      [tool, call.tool],
      [version, call.version],
      [client, call.client],
    ].every(([given, own]) => given === undefined || given.toLowerCase() === own?.toLowerCase()) &&
    (outcome?.includes(call.outcome) ?? true) &&
    call.ms >= minMs &&
    call.ms < maxMs;

  test('an acknowledged span of any age is in the fleet, the advice and the metrics at once, as time passes', async () => {
    const { send, pick } = traffic(5);
    const readAll = async (db) => {
      const fleets = [];
      for (const range of ['15m', '24h', '7d'])
        fleets.push(await listServers(db, store.query(`range=${range}`), store.now));
      const servers = await db.execute(sql`select id, name, environment from servers order by id`);
      const { families } = await callMetrics(db, servers.rows ?? servers, store.now);
      return {
        fleets,
        families,
        advice: (await adviseFleet(db, { environment: 'default' }, store.now)).advice,
      };
    };
    // Sums of durations are rounded in the order in which they are added.
    const rounded = (all) =>
      JSON.parse(
        JSON.stringify(all, (key, value) => (key === 'meanMs' && value ? Math.round(value) : value)),
      );
    for (let round = 0; round < 12; round++) {
      await send(8, [AGES[round % AGES.length]]);
      expect(rounded(await readAll(store.db))).toEqual(rounded(await afresh(readAll)));
      store.now += pick([0, 0, 1_000, MINUTE, HOUR]);
    }
    expect((await readAll(store.db)).advice.length).toBeGreaterThan(3);
  });

  test('a new call makes the fleet read only the last minutes of its own server again', async () => {
    const { send } = traffic(6);
    for (let round = 0; round < 4; round++) await send(20);
    await store.fleet('range=7d');
    const reads = [];
    const watched = interrupted(
      store.dbIn('people'),
      (text) => reads.push(...(text.match(/from "\w+_rollups"/g) ?? [])) < 0,
    );
    await listServers(watched, store.query('range=7d'), store.now);
    expect(reads).toEqual([]);
    await store.send([span({ end: store.now })]);
    await listServers(watched, store.query('range=7d'), store.now);
    expect(new Set(reads)).toEqual(new Set(['from "minute_rollups"']));
  });

  test('summaries give the counts of the calls themselves, also after late spans', async () => {
    const { send, pick, random } = traffic(7);
    const summariser = new Summariser(store.db, 1);
    for (let round = 0; round < 6; round++) {
      await send(60, [2 * HOUR]);
      if (round % 2 === 0) await summariser.catchUp(store.now);
      const calls = await storedCalls();
      const serverId = pick(calls).server_id;
      const range = { from: NOW - 3 * HOUR * (round % 2 || random()), to: store.now + 1 };
      const groups = await readAlikeCalls(store.db, serverId, range, store.now);
      for (const filter of [
        {},
        { client: 'LATE' },
        { tool: 'a', version: '2' },
        { outcome: ['ok', 'timeout'], minMs: 1_005 },
      ]) {
        const expected = calls.filter(
          (call) => call.server_id === serverId && call.at >= range.from && passes(call, filter),
        );
        expect(groups.reduce((sum, alike) => sum + countPassing(alike, filter), 0)).toBe(expected.length);
      }
      store.now += 2 * MINUTE;
    }
    const widths = await store.rows(
      'select distinct width_ms from call_summaries where groups is not null order by 1',
    );
    expect(widths).toEqual([{ width_ms: 5 * MINUTE }, { width_ms: HOUR }]);
  });

  test('a comparison is read from summaries, and a span that arrives while one is written is not lost', async () => {
    const hour = Date.parse('2026-12-31T10:00:00Z');
    const calls = (version, end) => many(5, { end, with: { 'tailwatch.server.version': version } });
    await store.send([...calls('1', hour - HOUR), ...calls('2', hour), ...calls('2', NOW)]);
    const server = await store.find();
    const key = { serverId: server.id, bucket: hour, widthMs: HOUR };
    const late = () => store.send(calls('2', hour + MINUTE));
    await writeSummary(
      interrupted(store.dbIn('background'), (text) => text.startsWith('update'), late),
      key,
    );
    const candidateCalls = async () =>
      (await afresh((tx) => compareVersions(tx, server, {}, NOW))).tools[0].candidate.calls;
    expect(await candidateCalls()).toBe(15);

    await writeSummary(store.db, key);
    await store.rows(
      `delete from spans where ended_at < '2026-12-31T11:00:00Z' and ended_at >= '2026-12-31T10:00:00Z'`,
    );
    expect(await candidateCalls()).toBe(15);
  });

  test('a search in small steps finds and counts what a plain one does, with any filter and on every page', async () => {
    const { send } = traffic(8);
    for (let round = 0; round < 4; round++) await send(60);
    await store.send(many(30, { end: NOW - HOUR, tool: 'a' }));
    const calls = await storedCalls();
    const serverIds = [...new Set(calls.map(({ server_id }) => server_id))];
    const range = { from: NOW - 7 * DAY, to: NOW + 1 };
    const filters = [
      {},
      { tool: 'rare' },
      { tool: 'a', version: '1' },
      { client: 'late' },
      { client: 'nobody' },
      { outcome: ['timeout', 'client_timeout'] },
      { minMs: 3_500 },
      { minMs: 50, maxMs: 1_000, client: 'x' },
      { tool: 'a', client: 'x' },
      { version: '1' },
    ];
    for (const [at, filter] of filters.entries()) {
      const expected = calls.filter((call) => passes(call, filter));
      const countUpTo = at % 2 ? 10_000 : 25;
      const found = [];
      for (let cursor, page = 0; page < 3; page++) {
        const asked = { serverIds, range, filter, limit: 45, cursor, countUpTo, rowsPerStep: 25 };
        const { rows, count } = await findCalls(store.db, asked);
        expect(count).toBe(Math.min(countUpTo, expected.length));
        found.push(...rows);
        if (rows.length < asked.limit) break;
        cursor = { ...rows.at(-1), at: rows.at(-1).callAt ?? rows.at(-1).endedAt };
      }
      expect(found.map(({ traceId }) => traceId)).toEqual(expected.slice(0, 135).map(({ trace }) => trace));
    }
  });

  test('a trace that is too large to show says how large it is', async () => {
    const traceId = id(16);
    const spans = many(150, (at) => ({ end: NOW - at * 100, traceId }));
    await store.send(spans);
    const call = await describeCall(store.db, `${traceId}-${spans[70].spanId}`, undefined, NOW);
    expect(call).toMatchObject({
      id: `${traceId}-${spans[70].spanId}`,
      traceCalls: 150,
      trace: { length: 100 },
    });
    expect(costInWords(call.trace, call.traceCalls)).toMatch(/^The nearest 100 of its 150 calls kept/);
  });

  test('a merge that is cut short is finished by another process, with what arrived meanwhile', async () => {
    const { send } = traffic(9);
    const sent = [];
    for (let round = 0; round < 4; round++) sent.push(...(await send(30, [HOUR])));
    await store.send(many(1, { end: NOW }), 'archive');
    await store.fleet('range=24h');
    await beginMerge(store.db, await store.find('mail'), { into: 'docs' }, NOW);
    for (const steps of [3, 9]) {
      const stopping = new AbortController();
      const db = store.dbIn('background', stopping.signal);
      const transaction = db.transaction.bind(db);
      let left = steps;
      db.transaction = (work) => transaction(work).finally(() => --left === 0 && stopping.abort());
      await expect(finishMerges(db, NOW)).rejects.toThrow('aborted');
      sent.push(...(await send(10, [HOUR])));
    }
    await beginMerge(store.db, await store.find('docs'), { into: 'archive' }, NOW);
    await finishMerges(store.db, NOW);

    await expectWhole(store.db, new Set(sent.map(({ spanId }) => spanId)));
    expect((await store.fleet('range=24h')).servers).toMatchObject([{ name: 'archive', calls: 141 }]);
    expect((await listCalls(store.db, [await store.find('mail')], store.query('range=24h'), NOW)).count).toBe(
      141,
    );
    expect(await store.rows('select 1 from pending_merges')).toEqual([]);
  });

  test('a reader who has left runs no further statement', async () => {
    await store.send(
      ['1', '2'].map((version, at) =>
        span({ end: NOW - 9 + at, with: { 'tailwatch.server.version': version } }),
      ),
    );
    const reader = new AbortController();
    let statements = 0;
    const db = interrupted(
      store.dbIn('people', reader.signal),
      () => ++statements === 2,
      () => reader.abort(),
    );
    await expect(compareVersions(db, await store.find(), {}, NOW)).rejects.toMatchObject({
      cause: { name: 'AbortError' },
    });
    expect(statements).toBe(2);
  });

  test('a list of calls changes with the time no more often than its range', async () => {
    await store.send(many(1, { end: NOW }));
    const listAt = async (now) => ({
      ...(await listCalls(store.db, [await store.find()], { range: { from: now - HOUR, to: now } }, now)),
      now: undefined,
    });
    const minute = ceilTo(NOW, MINUTE);
    expect(await listAt(minute + 9_000)).toEqual(await listAt(minute + 1_000));
  });

  test('calls are kept for as long as is set, and the disk has a forecast', async () => {
    const counted = async () =>
      (await listCalls(store.db, [await store.find()], store.query('range=30d'), store.now)).count;
    await storeRetention(store.db, 14);
    await store.send([1, 5, 10].flatMap((days) => many(days === 1 ? 2_000 : 1, { end: NOW - days * DAY })));
    await applyRetention(store.db, (store.now += 2 * DAY));
    expect(await counted()).toBe(2_002);

    const roomy = await afresh((tx) => describeDisk(tx, () => 1e12, NOW));
    expect(roomy).toMatchObject({ retentionDays: 14, daysLeft: null });
    const { daysLeft } = await afresh((tx) => describeDisk(tx, () => 3 * roomy.bytesPerDay, NOW));
    expect(daysLeft).toBeCloseTo(3, 0);

    await storeRetention(store.db, 4);
    await applyRetention(store.db, store.now);
    expect(await counted()).toBe(2_000);
  });
});
