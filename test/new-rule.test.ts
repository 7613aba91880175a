import { sql } from 'drizzle-orm';
import { describe, expect, test } from 'vitest';
import { successes, sum } from '../lib/alerts/detect/evidence';
import { tunable } from '../lib/alerts/detect/tuning';
import { Evaluator } from '../lib/alerts/evaluate';
import { RULES } from '../lib/alerts/rules';
import { group } from './support/spans';
import { ENGINES, useStore } from './support/store';
import { calls, watch } from './support/watch';

/** It fires on healthy calls, which give no built-in rule a reason to look at a server. */
const busyTool = (looksAt) => ({
  name: 'busy_tool',
  settings: tunable({ severity: 'warning', minCount: 10 }),
  looksAt: { baselines: null, ...looksAt },
  learn: (past) => past.rateOf(successes, successes),
  read({ evidence, now }, { minCount }) {
    const busy = evidence.scopes.find(
      ({ kind, slices }) => kind === 'tool' && sum(slices, successes) >= minCount,
    );
    if (!busy) return 'healthy';
    const summary = `learned from ${busy.baseline.busy_tool?.of ?? 'no'} calls`;
    return { tool: busy.name, summary, count: 1, of: 1, since: now };
  },
});

describe.each(ENGINES)('a rule that the evaluator has never heard of, on %s', (engine) => {
  const store = useStore(engine);

  async function alertsWith(looksAt) {
    const watching = watch(store);
    await watching.post(
      group([...calls(store.now, { ok: 10 }, { ms: 10 }), ...calls(store.now - 3_600_000, { ok: 40 })]),
      group(calls(store.now, { ok: 9 }, { ms: 10 }), 'calm'),
    );
    await new Evaluator(store.db, watching.setup, [...RULES, busyTool(looksAt)]).evaluate(store.now);
    return watching.alerts();
  }

  test.each([
    ['by their ticks', { ticks: sql`ok > 0` }],
    ['by name', { server: ({ server }) => server.name === 'docs', series: ({ name }) => name === 'search' }],
  ])('is given the servers and series that it selects %s', async (_, looksAt) => {
    expect(await alertsWith(looksAt)).toMatchObject([
      {
        server: 'docs',
        rule: 'busy_tool',
        severity: 'warning',
        tool: 'search',
        summary: 'learned from no calls',
      },
    ]);
  });

  test('is given the baselines that it asks for, with what it learned', async () => {
    expect(await alertsWith({ ticks: sql`ok > 0`, baselines: () => () => true })).toMatchObject([
      { summary: 'learned from 40 calls' },
    ]);
  });

  test.each([
    ['server', { server: () => false, series: () => true }],
    ['series', { server: () => true, series: () => false }],
  ])('is not given a %s that no rule selects', async (_, looksAt) => {
    expect(await alertsWith(looksAt)).toEqual([]);
  });
});
