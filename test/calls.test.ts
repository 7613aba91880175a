import { describe, expect, test } from 'vitest';
import { DAY, HOUR } from '../lib/model/time';
import { chooseServers, readEnvironments } from '../lib/store/servers/find-server';
import { merge, retire } from '../lib/store/servers/retire-and-merge';
import { describeCall } from '../lib/views/calls/describe-call';
import { listCalls } from '../lib/views/calls/list-calls';
import { costInWords } from '../lib/views/calls/trace-words';
import { search } from '../lib/views/fleet/search';
import { id, many, span } from './support/spans';
import { ENGINES, NOW, useStore } from './support/store';

describe.each(ENGINES)('single calls on %s', (engine) => {
  const store = useStore(engine);
  const list = async (text = '') => {
    const query = store.query(text);
    return listCalls(store.db, await chooseServers(store.db, query), query, store.now);
  };
  const caller = (fields, server = 'docs') =>
    span({ kind: 3, ...fields, with: { 'tailwatch.server.name': server, ...fields.with } });

  test('paging meets every call once, though many end together and new ones arrive', async () => {
    for (const server of ['docs', 'mail'])
      await store.send(
        many(33, (at) => ({ end: NOW - 1_000 - (at % 3) })),
        server,
      );
    const seen = [];
    for (let cursor = ''; cursor !== null;) {
      const { calls, next } = await list(`limit=10&cursor=${cursor}`);
      seen.push(...calls);
      cursor = next;
      await store.send(many(2, { end: NOW - 1 }));
    }
    expect(new Set(seen.map((call) => call.id)).size).toBe(66);
    expect(seen).toHaveLength(66);
    const times = seen.map(({ endedAt }) => endedAt);
    expect(times).toEqual(times.toSorted().toReversed());
  });

  test("the fleet's calls come newest first from every part of the range", async () => {
    const ages = [1, 999, 1_000, 40_000, 41_000, 600_000, HOUR, 20 * HOUR];
    for (const [at, age] of ages.entries()) await store.send([span({ end: NOW - age })], `server-${at % 3}`);
    const first = await list('range=24h&limit=5');
    const rest = await list(`range=24h&limit=5&cursor=${first.next}`);
    expect([...first.calls, ...rest.calls].map(({ endedAt }) => NOW - Date.parse(endedAt))).toEqual(ages);
    expect(rest.next).toBeNull();
  });

  test('a filter gives the calls that the figure counts, however it is typed', async () => {
    await store.send(
      [
        ...many(5, { end: NOW - HOUR - 10_000 }),
        ...many(3, { end: NOW, ms: 2_000, outcome: 'timeout', tool: '50%_off' }),
        ...many(2, { end: NOW, outcome: 'error' }),
        span({ end: NOW, ms: 45_000, tool: 'wait', with: { 'tailwatch.tool.wait': true } }),
        span({ end: NOW, with: { 'mcp.method.name': 'ping' } }),
      ],
      'docs',
      { 'service.version': 'V2' },
    );
    const counts = {
      '': (await store.server()).calls,
      'outcome= Timeouts ': 3,
      'outcome=bad': 5,
      'tool=50%25_OFF&server=DOCS&version=v2': 3,
      'tool=%25': 0,
      'minMs=1000': 3,
      'minMs=1000&tool=wait': 1,
      'maxMs=1000': 7,
      'method=ping': 1,
      'instance=other': 0,
      [`from=${new Date(NOW - HOUR).toISOString()}&to=${new Date(NOW + 1).toISOString()}`]: 6,
    };
    expect(counts['']).toBe(11);
    for (const [text, count] of Object.entries(counts))
      expect([text, (await list(text)).count]).toEqual([text, count]);
  });

  test("a call that both sides report is listed once, with the caller's outcome and each side's timing", async () => {
    const outer = caller({ end: NOW - 500, ms: 1_000, outcome: 'client_timeout' });
    const { traceId } = outer;
    const inner = span({ end: NOW, ms: 1_490, traceId, parentSpanId: outer.spanId });
    await store.send([inner]);
    expect((await list()).calls).toMatchObject([{ outcome: 'ok' }]);
    await store.send([outer], 'agent');
    expect((await list()).calls).toMatchObject([
      { server: 'docs', outcome: 'client_timeout', durationMs: 1_000 },
    ]);

    for (const { spanId } of [outer, inner]) {
      expect(
        await describeCall(store.db, `${traceId}-${spanId}`, 'https://traces.test/{traceId}', NOW),
      ).toMatchObject({
        outcome: 'client_timeout',
        inferred: false,
        traceUrl: `https://traces.test/${traceId}`,
        sides: [
          { side: 'caller', durationMs: 1_000 },
          { side: 'server', outcome: 'ok', durationMs: 1_490 },
        ],
      });
    }
    await expect(describeCall(store.db, "' or 1", undefined, NOW)).rejects.toMatchObject({ status: 404 });
  });

  test('in a trace of many calls, a resent span and a late caller still find their own', async () => {
    const traceId = id(16);
    const own = many(40, () => ({ end: NOW, traceId, parentSpanId: id(8) }));
    await store.send(own);
    await store.send([own[39], span({ end: NOW })]);
    const by = { 'tailwatch.client.name': 'agent' };
    const late = {
      end: NOW - 5,
      ms: 4,
      traceId,
      spanId: own[20].parentSpanId,
      outcome: 'client_timeout',
      with: by,
    };
    await store.send([caller(late)], 'agent');
    expect((await list()).count).toBe(41);
    expect((await list('client=agent')).calls).toMatchObject([
      { id: `${traceId}-${own[20].spanId}`, outcome: 'client_timeout', durationMs: 4, instance: 'one' },
    ]);
  });

  test('calls keep their own version, client, transport and instance, which are stored once a day', async () => {
    const traits = (client, transport) => ({
      'tailwatch.client.name': client,
      'tailwatch.transport': transport,
    });
    const mixed = many(30, (at) => ({
      end: NOW - (at % 2) * DAY,
      with: traits(['a', 'a", "b', undefined][at % 3], 'http'),
    }));
    await store.send(mixed, 'docs', { 'service.version': '1' });
    await store.send(many(2, { end: NOW, with: traits('a', 'http') }), 'docs', { 'service.version': '1' });
    await store.send([span({ end: NOW, with: traits('a', 'stdio') })], 'docs', {
      'service.instance.id': 'two',
    });
    const seen = {};
    for (const { version, client, transport, instance } of (await list('range=7d')).calls) {
      const key = `${version} ${client} ${transport} ${instance}`;
      seen[key] = (seen[key] ?? 0) + 1;
    }
    expect(seen).toEqual({
      '1 a http one': 12,
      '1 a", "b http one': 10,
      '1 null http one': 10,
      'null a stdio two': 1,
    });
    expect(await store.rows('select 1 from span_traits')).toHaveLength(7);
  });

  test("a trace shows one slow server's cost to a plan", async () => {
    const traceId = id(16);
    const steps = [
      ['crm', 0, 500],
      ['docs', 500, 500],
      ['crm', 600, 400],
      ['billing', 3_000, 8_000],
      ['mail', 11_000, 500],
      ['mail', 11_500, 500],
    ];
    for (const [server, start, ms] of steps)
      await store.send([span({ end: NOW - 20_000 + start + ms, ms, traceId })], server);
    const { calls } = await list(`trace=${traceId.toUpperCase()}&range=1m`);
    const { trace } = await describeCall(store.db, calls[0].id, undefined, NOW);
    expect(trace.map(({ server }) => server)).toEqual(steps.map(([server]) => server));
    expect(costInWords(trace)).toBe(
      'These 6 calls kept their caller waiting for 10 s, and 80% of that was on billing.',
    );
  });

  test('waiting lost counts calls that were cut off, and slow successes beyond the usual', async () => {
    await store.send(many(200, (at) => ({ end: NOW - 2 * HOUR - at, ms: 100 })));
    await store.send([
      ...many(100, { end: NOW, ms: 100 }),
      ...many(10, { end: NOW, ms: 5_100 }),
      ...many(5, { end: NOW, ms: 2_000, outcome: 'timeout' }),
    ]);
    expect((await store.fleet()).servers[0].waitingLostMs / 60_000).toBeCloseTo(1, 1);
  });

  test('search finds servers and tools by their words, which stay text', async () => {
    await store.send([span({ end: NOW, tool: 'read_docs' }), span({ end: NOW, tool: '100%' })], 'mail');
    await store.send([span({ end: NOW })]);
    const names = async (q) => (await search(store.db, { q })).matches.map(({ name }) => name);
    expect(await names(' DOCS ')).toEqual(['docs', 'search', 'read_docs']);
    expect(await names('mail read')).toEqual(['read_docs']);
    expect(await names('%')).toEqual(['100%']);
  });

  test('a retired server is found last by search, and by its traces, but is not among the calls', async () => {
    const old = span({ end: NOW, tool: 'mail_it' });
    await store.send([old], 'mail', { 'deployment.environment.name': 'staging' });
    await store.send([span({ end: NOW })], 'new-mail');
    expect(await readEnvironments(store.db)).toEqual(['default', 'staging']);
    await retire(store.db, await store.find('mail'), NOW);

    const { matches } = await search(store.db, { q: 'mail' });
    expect(matches.map(({ name, retired }) => [name, retired])).toEqual([
      ['new-mail', false],
      ['search', false],
      ['mail', true],
      ['mail_it', true],
    ]);
    expect((await list(`trace=${old.traceId}`)).calls).toMatchObject([{ server: 'mail' }]);
    expect((await list('')).calls).toMatchObject([{ server: 'new-mail' }]);
    expect(await readEnvironments(store.db)).toEqual(['default']);
    expect(await store.fleet()).toMatchObject({ retired: 1 });
  });

  test('a merge leaves a server retired only if both were', async () => {
    for (const name of ['a', 'b', 'c']) await store.send([span({ end: NOW })], name);
    for (const name of ['a', 'b']) await retire(store.db, await store.find(name), NOW);
    await merge(store.db, await store.find('a'), { into: 'b' }, NOW);
    expect((await store.fleet()).servers).toMatchObject([{ name: 'c', calls: 1 }]);
    await merge(store.db, await store.find('c'), { into: 'b' }, NOW);
    expect(await store.fleet()).toMatchObject({ servers: [{ name: 'b', calls: 3 }], retired: 0 });
  });
});
