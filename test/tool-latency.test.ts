import { spawnSync } from 'node:child_process';
import { rmSync, writeFileSync } from 'node:fs';
import { describe, expect, onTestFinished, test } from 'vitest';
import { collectMetrics } from '../lib/views/metrics/collect';
import { exposition } from '../lib/views/metrics/exposition';
import { MAX_HISTOGRAMS } from '../lib/views/metrics/call-metrics';
import { group, many, seeded } from './support/spans';
import { ENGINES, NOW, scratch, useStore } from './support/store';

const random = seeded(7);
const normal = () => Math.sqrt(-2 * Math.log(random())) * Math.cos(2 * Math.PI * random());
/** Each tool's durations in milliseconds, and how far PromQL's p99 may be from ours. */
const TOOLS = {
  timing_out: [() => 2_000 + 5 * random(), 0.03],
  some_timeouts: [(at) => (at % 20 ? 300 * random() : 2_003), 0.03],
  few_timeouts: [(at) => (at % 80 ? 300 * random() : 30_002), 0.12],
  log_normal: [() => 200 * Math.exp(normal()), 0.08],
  fast: [() => 1 + 4 * random(), 0.05],
  two_humps: [(at) => (at % 10 ? 40 : 8_000) * Math.exp(normal() / 5), 0.05],
  just_past_a_bound: [() => 1_031, 0.18],
};

const hasPromtool = !spawnSync('promtool', ['--version']).error || process.env.TAILWATCH_TEST_ALL;

describe.each(ENGINES)('on %s', (engine) => {
  const store = useStore(engine);
  const scrape = async () =>
    exposition(
      await collectMetrics({ db: store.db, ingest: store.ingest, now: () => NOW, evaluatedAt: () => 0 }),
    ).toString();

  test.runIf(hasPromtool)("PromQL's p99 of a tool is near the dashboard's", async () => {
    for (const [tool, [ms]] of Object.entries(TOOLS))
      await store.send(many(400, (at) => ({ end: NOW - 1_000, tool, ms: ms(at) })));
    const buckets = (await scrape()).matchAll(/^(tailwatch_tool_duration_seconds_bucket\S+) (\S+)$/gm);
    const checks = (await store.server()).tools.map(({ name, p99Ms }) => ({
      expr: `abs(histogram_quantile(0.99, sum by (le) (rate(tailwatch_tool_duration_seconds_bucket{tool="${name}"}[5m]))) / ${p99Ms / 1_000} - 1) < bool ${TOOLS[name][1]}`,
      eval_time: '5m',
      exp_samples: [{ labels: '{}', value: 1 }],
    }));
    expect(checks).toHaveLength(Object.keys(TOOLS).length);
    const directory = scratch();
    onTestFinished(() => rmSync(directory, { recursive: true }));
    const input_series = Array.from(buckets, ([, series, count]) => ({ series, values: `0+${count}x5` }));
    writeFileSync(
      `${directory}/test.yml`,
      JSON.stringify({ tests: [{ interval: '1m', input_series, promql_expr_test: checks }] }),
    );
    const { status, stderr } = spawnSync('promtool', ['test', 'rules', `${directory}/test.yml`], {
      encoding: 'utf8',
    });
    expect([status, stderr.trim()]).toEqual([0, '']);
  });

  test.runIf(engine === ENGINES.at(-1))(
    'the histograms are bounded for a server and for the fleet, and say so',
    async () => {
      const tools = () => many(52, (at) => ({ end: NOW, tool: `tool${at}`, ms: 1_500 }));
      for (let at = 0; at < 10; at++)
        await store.post(JSON.stringify({ resourceSpans: [group(tools(), `s${at}`)] }));
      const text = await scrape();
      expect(text.match(/^tailwatch_tool_duration_seconds_/gm)).toHaveLength(MAX_HISTOGRAMS * 102);
      expect(text).toContain('\ntailwatch_tools_without_durations 10\n');
      const other = '{server="s0",environment="default",tool="(other)"}';
      expect(text).toContain(`_seconds_sum${other} 3\ntailwatch_tool_duration_seconds_count${other} 2\n`);
      expect(text).toContain('call_duration_seconds_bucket{server="s9",environment="default",le="2"} 52\n');
    },
  );
});
