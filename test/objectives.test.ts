import { describe, expect, test } from 'vitest';
import { PAIRS } from '../lib/alerts/objectives/burn';
import { parseConfigText, withEnvironment } from '../lib/alerts/settings/config';
import { acknowledge } from '../lib/alerts/state/actions';
import { DAY, floorTo, HOUR, MINUTE } from '../lib/model/time';
import { retire } from '../lib/store/servers/retire-and-merge';
import { exposition } from '../lib/views/metrics/exposition';
import { describeObjectiveOf, objectiveDetailSchema } from '../lib/views/objectives/describe-objective';
import { listObjectives } from '../lib/views/objectives/list-objectives';
import { objectiveMetrics } from '../lib/views/objectives/objective-metrics';
import { reviewSchema } from '../lib/views/review/review-schema';
import { reviewWeek } from '../lib/views/review/review-week';
import { addToRollups } from './support/rollups';
import { group, many, seeded } from './support/spans';
import { ENGINES, useStore } from './support/store';
import { calls, noticeTypes, watch } from './support/watch';

const OUTCOMES = [
  'error',
  'caller_error',
  'timeout',
  'client_timeout',
  'cancelled',
  'disconnected',
  'rejected',
];
const SPIKE_RULES_OFF = ['timeout_spike', 'error_spike', 'total_failure', 'traffic_stopped'].map((rule) => ({
  rule,
  enabled: false,
}));

const configOf = (file) =>
  withEnvironment(parseConfigText(JSON.stringify(file), 'file', {}), {
    TAILWATCH_WEBHOOK_URL: 'http://127.0.0.1:9/',
  });

describe.each(ENGINES)('objectives on %s', (engine) => {
  const store = useStore(engine);

  test('a budget equals a recount of the calls, also after late ones', async () => {
    const { setup, post } = watch(
      store,
      configOf({
        servers: [
          {
            server: 'docs',
            objective: [
              { target: '90%', under: '2s' },
              { target: '50%', tool: 'SEARCH', days: 7 },
              { target: '99%', tool: 'typo' },
            ],
          },
        ],
      }),
    );
    const random = seeded(3);
    let sent = [];
    async function send(count) {
      const fresh = Array.from({ length: count }, () => ({
        end: store.now - Math.floor(random() ** 2 * 33 * DAY),
        // Whole tenths of a second lie in the middle of a histogram's bins, and 2 s is among them.
        ms: 100 * Math.ceil(random() * 22),
        tool: random() < 0.5 ? 'search' : 'fetch',
        outcome: random() < 0.8 ? 'ok' : OUTCOMES[Math.floor(random() * OUTCOMES.length)],
      }));
      await post(group(many(count, (at) => fresh[at])));
      // Ingest takes some cancels for timeouts, so the calls are recounted as they are stored.
      sent =
        await store.rows(`select date_part('epoch', ended_at) * 1000 as "end", duration_ms as ms, name as tool,
        call_outcome as outcome from spans join series on series.id = series_id`);
    }
    const recount = ({ target, underMs, days, tool }) => {
      const own = sent.filter(
        (call) =>
          call.end >= floorTo(store.now - days * DAY, HOUR) &&
          call.tool === (tool ?? call.tool) &&
          !['rejected', 'caller_error', 'cancelled'].includes(call.outcome),
      );
      const bad = own.filter(({ outcome, ms }) => outcome !== 'ok' || ms > (underMs ?? Infinity)).length;
      return {
        calls: own.length,
        bad,
        budgetLeft: own.length > 0 ? expect.closeTo(1 - bad / ((1 - target) * own.length), 9) : null,
      };
    };
    for (const [count, laterMs] of [
      [1_500, 0],
      [100, 0],
      [100, 13 * HOUR],
    ]) {
      store.now += laterMs;
      await send(count);
      const { objectives } = await listObjectives(store.db, setup, {}, store.now);
      expect(objectives[0].calls).toBeGreaterThan(1_000);
      expect(objectives.map(({ tool }) => tool)).toEqual([null, 'search', 'typo']);
      expect(objectives).toMatchObject(objectives.map(recount));
    }

    const { objective, points } = objectiveDetailSchema.parse(
      await describeObjectiveOf(store.db, setup, { server: 'docs' }, store.now),
    );
    expect(objective.budgetLeft).toBeLessThan(0);
    expect(points.reduce((sum, { bad }) => sum + bad, 0)).toBe(objective.bad);
    expect([points.at(-1).budgetLeft, objective.burnDown.at(-1)]).toEqual(
      Array(2).fill(expect.closeTo(objective.budgetLeft, 3)),
    );
    expect(exposition(await objectiveMetrics(store.db, setup, store.now)).toString()).toContain(
      `tailwatch_objective_budget_left_ratio{server="docs",environment="default",tool=""} ${objective.budgetLeft}\n`,
    );
  });

  test('an objective says what its source cannot see, and a server without one gets a suggestion', async () => {
    const { setup, post } = watch(
      store,
      configOf({
        servers: [{ server: 'blind', objective: '99%' }, { objective: { target: '99%', tool: 'absent' } }],
      }),
    );
    const ofFastMcp = { end: store.now - 1, with: { 'fastmcp.server.name': 'blind' } };
    await post(
      group(many(5, ofFastMcp), 'blind'),
      group(calls(store.now, { ok: 995, timeout: 5 })),
      group(calls(store.now, { ok: 5 }), 'quiet'),
    );
    expect(await listObjectives(store.db, setup, {}, store.now)).toMatchObject({
      objectives: [
        { server: 'blind', budgetLeft: 1, caveat: expect.stringMatching(/^timeouts.* are not visible/) },
      ],
      suggestions: [{ server: 'docs', target: 0.99, achieved: 0.995, caveat: null }],
    });
  });

  /** A server with an objective of 99.9%, and three days of calls without a fault. */
  async function steadyServer(perMinute, rules = SPIKE_RULES_OFF) {
    store.now = floorTo(store.now, MINUTE);
    const watching = watch(store, configOf({ rules, servers: [{ server: 'docs', objective: '99.9%' }] }));
    await watching.post(group(calls(store.now, { ok: 1 })));
    const [ids] = await store.rows('select server_id as "serverId", id as "seriesId" from series');
    /** Adds the calls of the last minutes, in rows of `width` minutes. */
    const add = (minutes, rate, width = 1) =>
      addToRollups(
        store.db,
        Array.from({ length: minutes / width }, (_, at) => store.now - 1 - at * width * MINUTE).flatMap(
          (endedAt) => [
            { ...ids, endedAt, count: Math.round(perMinute * width * (1 - rate)) },
            { ...ids, endedAt, count: Math.round(perMinute * width * rate), outcome: 'error' },
          ],
        ),
        store.now,
      );
    await add(72 * 60, 0, 10);
    store.now += 70 * MINUTE;
    await add(70, 0);
    const look = async () => {
      await watching.refreshBurns();
      await watching.evaluate();
      return watching.alerts();
    };
    const pass = async (minutes, rate, width) => {
      store.now += minutes * MINUTE;
      await add(minutes, rate, width);
      return look();
    };
    return { ...watching, look, pass };
  }

  // The SRE Workbook's time to detect is (1 − target) ÷ rate × long window × factor.
  test.each([
    [1, 0, 1.03],
    [0.1, 0, 1.03],
    [0.01, 1, 1.03],
    [0.004, 2, 1.03],
    // A rate of 1 is the target itself, so the floor on evidence asks for somewhat more.
    [0.002, 3, 1.1],
  ])(
    'a share of %d of calls that fail is noticed when the published formula says',
    async (rate, pair, slack) => {
      const { factor, longMs, severity } = PAIRS[pair];
      const minutes = ((0.001 / rate) * longMs * factor) / MINUTE;
      const width = minutes > 100 ? 10 : 1;
      const [early, late] = [
        Math.floor((0.97 * minutes) / width) * width,
        Math.ceil((slack * minutes) / width) * width,
      ];
      const { pass } = await steadyServer(1_000);
      expect(await pass(early, rate, width)).toEqual([]);
      expect(await pass(late - early, rate, width)).toMatchObject([
        { rule: 'budget_burn', severity, state: 'firing' },
      ]);
    },
  );

  test('a few failures of a quiet server page no one', async () => {
    const { post, look } = await steadyServer(0);
    await post(group(many(10, (at) => ({ end: store.now - 5 * at * MINUTE, outcome: 'ok' }))));
    await post(group(calls(store.now, { error: 4 })));
    expect(await look()).toEqual([]);
    await post(group(calls(store.now, { error: 1 })));
    expect((await look())[0].summary).toMatch(
      /^5 of 15 calls failed in 1 h, 333 times what the objective of 99.9% allows\. .* lasts 2 h$/,
    );
  });

  test('an outage is one page: the burn joins its alert, ends with it, and brings no other', async () => {
    const server = await steadyServer(1_000, [{ rule: 'traffic_stopped', enabled: false }]);
    await server.pass(1, 0.2);
    let alerts = await server.pass(5, 0.2);
    expect(alerts).toMatchObject([{ rules: ['error_spike', 'budget_burn'] }]);
    for (let minute = 0; minute < 9; minute++) alerts = await server.pass(1, 0);
    expect(alerts).toMatchObject([{ resolution: 'recovered' }]);
    // Every slow window still holds the outage, and a trickle of failures is within the objective.
    for (const minutes of [10, 100]) expect(await server.pass(minutes, 0.000_5, 10)).toHaveLength(1);
    expect(await noticeTypes(server)).toEqual(['firing', 'resolved']);

    const { incidents, badElsewhere } = await describeObjectiveOf(
      store.db,
      server.setup,
      { server: 'docs' },
      store.now,
    );
    expect([incidents, badElsewhere]).toMatchObject([[{ id: alerts[0].id, bad: 1_200 }], 55]);
  });

  test('a burn that is noticed hours into an alert joins it, and one whose objective is removed is closed', async () => {
    const threshold = { rule: 'threshold', metric: 'error_rate', above: '0.5%', windowMinutes: 30 };
    const server = await steadyServer(1_000, [...SPIKE_RULES_OFF, threshold]);
    await server.pass(30, 0.01);
    expect(await server.pass(200, 0.01, 10)).toMatchObject([{ rules: ['threshold', 'budget_burn'] }]);
    Object.assign(server.setup, { rules: server.setup.rules.slice(0, -1) });
    expect(await server.pass(1, 0.01)).toMatchObject([{ state: 'firing' }]);
    Object.assign(server.setup, { servers: [] });
    expect(await server.pass(1, 0.01)).toMatchObject([{ resolution: 'rule_changed' }]);
  });

  test('the review sets a week against the one before', async () => {
    const { setup, post, evaluate, alerts } = watch(
      store,
      configOf({ servers: [{ server: 'docs', owner: 'a_team', objective: '95%' }] }),
    );
    const [before, during] = [store.now - 8 * DAY, store.now - 2 * DAY];
    const limited = { with: { 'tailwatch.limit_ms': 60_000 } };
    await post(
      group([...calls(before, { ok: 396, error: 4 }), ...calls(during, { ok: 360, error: 40 })]),
      group(
        [
          ...calls(before, { ok: 200 }, { ms: 200, tool: '*slow*' }),
          ...calls(during, { ok: 300 }, { ms: 900, tool: '*slow*', ...limited }),
        ],
        'crm',
      ),
      group([...calls(before, { ok: 200, error: 2 }), ...calls(during, { ok: 200, error: 3 })], 'same'),
      group(calls(store.now, { timeout: 5 }), 'down'),
    );
    await evaluate();
    await acknowledge(store.db, (await alerts())[0].id, (store.now += 4 * MINUTE));
    await retire(store.db, await store.find('same'), store.now);

    const review = reviewSchema.parse(await reviewWeek(store.db, setup, {}, store.now, store.now));
    expect(review).toMatchObject({
      week: {
        from: '2026-12-25T00:00:00.000Z',
        calls: 908,
        failed: 48,
        overspent: 1,
        incidents: 1,
        acknowledgeMs: 4 * MINUTE,
      },
      before: { calls: 802, failed: 6, overspent: 0, incidents: 0, acknowledgeMs: null },
      budgets: [
        {
          week: { budgetLeft: expect.closeTo(-0.1), achieved: 0.9 },
          before: { budgetLeft: expect.closeTo(0.8), achieved: 0.99 },
        },
      ],
      incidents: [{ server: 'down', isFiring: true }],
      regressions: [
        { server: 'docs', kind: 'failures', before: 0.01, after: 0.1, cost: 36 },
        { server: 'crm', kind: 'latency', before: 200, after: 900 },
      ],
    });
    expect(review.timeouts.map(({ server }) => server)).toContain('crm');
    for (const line of [
      '# Weekly review: 25 Dec 2026 to 31 Dec 2026',
      '| Failed | 5.3% (48) | 0.75% (6) | worse |',
      '| docs: 95% | −10% | 80% | 90% | 99% |',
      '- crm, \\*slow\\*: p95 rose from 200 ms to 900 ms, over 300 calls.',
      'acknowledged in 4 min',
    ])
      expect(review.markdown).toContain(line);

    await retire(store.db, await store.find('down'), store.now);
    expect(await reviewWeek(store.db, setup, {}, store.now, store.now)).toMatchObject({
      week: { calls: 908, incidents: 1 },
      incidents: [{ server: 'down', isFiring: false }],
    });

    const earlier = await reviewWeek(
      store.db,
      setup,
      { owner: 'a_team' },
      Date.parse(review.week.from),
      store.now,
    );
    expect(earlier).toMatchObject({
      isCurrent: false,
      week: { calls: 400, failed: 4 },
      timeouts: [],
      regressions: [],
    });
  });
});
