/** Follows every kind of link from a figure to its calls, and compares the counts. */
import { describe, expect, test } from 'vitest';
import { callsOfCell, heatRowsOf } from '../lib/views/fleet/heat-rows';
import {
  callsFromPercentile,
  callsInBar,
  callsThatLostWaiting,
  timedCalls,
  timeOfSteps,
} from '../lib/model/figure-filters';
import { HOUR, MINUTE } from '../lib/model/time';
import { chooseServers } from '../lib/store/servers/find-server';
import { listCalls } from '../lib/views/calls/list-calls';
import { listClients } from '../lib/views/clients/list-clients';
import { chartServer } from '../lib/views/server/chart-server';
import { describeServer } from '../lib/views/server/describe-server';
import { groupErrors } from '../lib/views/server/group-errors';
import { many, seeded } from './support/spans';
import { ENGINES, NOW, useStore } from './support/store';

const OUTCOMES = [
  ...Array(12).fill('ok'),
  'error',
  'error',
  'timeout',
  'client_timeout',
  'cancelled',
  'rejected',
];
const ERRORS = [
  'no page 12',
  'no page 7',
  'HTTP 503 from a.b',
  'HTTP 404 from a.b',
  "100% of 'x' (a|b)*",
  '',
];
// Durations on the edges of bars are where a link is most easily off by one.
const ROUND_MS = [1, 2, 5, 10, 20, 50, 100, 200, 500, 1_000];

function mixedCalls(count, random) {
  const any = (items) => items[Math.floor(random() * items.length)];
  return many(count, () => {
    const [tool, outcome] = [any(['search', 'Search', 'fetch', 'wait_for_song']), any(OUTCOMES)];
    return {
      end: Math.floor(NOW - 1 - random() * 100 * MINUTE),
      ms: random() < 0.3 ? any(ROUND_MS) : 10 ** (random() * 3.5),
      tool,
      outcome,
      status: outcome === 'error' ? { code: 2, message: any(ERRORS) } : undefined,
      with: {
        'tailwatch.client.name': any(['planner', 'Planner', 'coder', undefined]),
        'tailwatch.tool.wait': tool === 'wait_for_song' || undefined,
      },
    };
  });
}

describe.each(ENGINES)('on %s', (engine) => {
  const store = useStore(engine);
  const follow = async (filter) => {
    const query = store.query(Object.entries(filter).filter(([, value]) => value));
    return (await listCalls(store.db, await chooseServers(store.db, query), { ...query, limit: 1 }, NOW))
      .count;
  };
  /** Each pair is what a figure counted, and its link. */
  const expectExact = async (pairs) => {
    const found = [];
    for (const [, filter] of pairs) found.push([await follow(filter), filter]);
    expect(found).toEqual(pairs);
    expect(pairs.some(([count]) => count > 0)).toBe(true);
  };
  const figuresOf = ({ calls, timeouts, outcomes }, scope) => [
    [calls, scope],
    [timeouts, { ...scope, outcome: 'timeouts' }],
    [outcomes.error, { ...scope, outcome: 'error' }],
  ];
  const timedIn = ({ outcomes, timeouts }) => outcomes.ok + timeouts;
  const scope = { server: 'docs', range: '37m' };
  const { range } = store.query('range=37m');

  test('every figure leads to exactly the calls that it counted', async () => {
    const random = seeded(3);
    await store.send(many(3_000, (at) => ({ end: NOW - 3 * HOUR - at * 10_000, ms: 5 + (at % 300) })));
    await store.send(mixedCalls(700, random), 'docs', { 'service.version': '1' });
    await store.send(mixedCalls(700, random), 'docs', {
      'service.version': '2',
      'service.instance.id': 'two',
    });
    const server = await store.find();

    for (const only of [{}, { client: 'PLANNER' }, { version: '2', client: 'coder' }, { instance: 'one' }]) {
      const own = { ...scope, ...only };
      const detail = await describeServer(store.db, server, range, NOW, undefined, only);
      const charts = await chartServer(store.db, server, { range, ...only }, NOW);
      const { groups } = await groupErrors(store.db, server.id, { range, ...only }, NOW);
      const plain = detail.tools.filter(({ wait }) => !wait);
      expect(detail.tools).toHaveLength(4);
      await expectExact([
        ...figuresOf(detail, own),
        [plain.reduce((sum, tool) => sum + timedIn(tool), 0), { ...own, ...timedCalls() }],
        ...detail.tools.flatMap((tool) => [
          ...figuresOf(tool, { ...own, tool: tool.name }),
          [timedIn(tool), { ...own, tool: tool.name, ...timedCalls() }],
        ]),
        ...groups.map(({ calls, outcome, message }) => [calls, { ...own, outcome, error: message }]),
      ]);
      await expectExact(
        charts.histogram.map((bar) => [bar.ok + bar.timedOut, { ...own, ...callsInBar(bar) }]),
      );
      await expectExact(
        [0, 1, -2, -1]
          .map((at) => charts.points.at(at))
          .map(({ at, calls }) => [
            calls,
            { ...own, ...timeOfSteps(charts, Date.parse(at), Date.parse(at) + charts.stepMs) },
          ]),
      );
      const fromP95 = await follow({ ...own, ...callsFromPercentile(detail.p95Ms) });
      expect(fromP95).toBeGreaterThan(0.05 * plain.reduce((sum, tool) => sum + timedIn(tool), 0));
    }

    const fleet = await store.fleet('range=37m');
    const [row] = heatRowsOf(fleet, fleet.servers, { deploys: [], alerts: [], overrides: [] });
    const { recent, waitingLostCalls, slowFromMs } = row.server;
    expect(slowFromMs).toBeGreaterThan(290);
    await expectExact([
      [waitingLostCalls, { ...scope, ...callsThatLostWaiting(row.server) }],
      [recent.bad, { server: 'docs', from: recent.from, outcome: 'bad' }],
      ...row.cells.map((cell) => [
        { idle: 0, fine: cell.calls, slow: cell.slow }[cell.trouble] ?? cell.bad,
        callsOfCell(fleet, row.server, cell),
      ]),
    ]);

    const { clients } = await listClients(store.db, { range }, NOW);
    expect(clients).toHaveLength(3);
    await expectExact(
      clients.flatMap((client) => {
        const [own, [dependency]] = [{ ...scope, client: client.name }, client.servers];
        return [
          ...figuresOf(client, own),
          [dependency.bad, { ...own, outcome: 'bad' }],
          [dependency.waitingLostCalls, { ...own, ...callsThatLostWaiting(dependency) }],
        ];
      }),
    );
  });
});
