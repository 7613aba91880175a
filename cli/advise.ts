import { parseArgs } from 'node:util';
import type { FleetAdvice } from '../lib/advice/advise-fleet';
import type { ToolAdvice } from '../lib/advice/advise-server';
import { basisOf, gainInWords, hasUnusableWait, headlineOf } from '../lib/advice/words';
import { formatCount, formatDuration, plural } from '../lib/model/format';
import { parseJson, textField } from '../protocol/fields';
import { findDashboard, request } from './dashboard';

const text = { type: 'string' } as const;
const flag = { type: 'boolean' } as const;

const duration = (ms: number | null | undefined): string => (ms ? formatDuration(ms) : '-');

const COLUMNS: Record<string, (advice: ToolAdvice) => string> = {
  SERVER: ({ server }) => server,
  ENVIRONMENT: ({ environment }) => environment,
  NAME: ({ kind, name }) => (kind === 'job' ? `${name} (job)` : name),
  SAMPLES: ({ samples }) => formatCount(samples),
  P99: ({ p99Ms }) => duration(p99Ms),
  LIMIT: ({ limitMs, limitsMs }) =>
    limitsMs.length > 1 ? limitsMs.map(duration).join(', ') : duration(limitMs),
  ADVICE: (advice) =>
    headlineOf(advice) +
    (advice.holdMs ? `; hold ${duration(advice.holdMs)}, poll ${duration(advice.pollIntervalMs)}` : ''),
  GAIN: gainInWords,
};

function tableOf(advice: readonly ToolAdvice[]): string {
  const rows = [
    Object.keys(COLUMNS),
    ...advice.map((item) => Object.values(COLUMNS).map((cell) => cell(item))),
  ];
  const widths = rows[0]!.map((_, at) => rows.reduce((width, row) => Math.max(width, row[at]!.length), 0));
  const lineOf = (row: string[]): string => row.map((cell, at) => cell.padEnd(widths[at]!)).join('  ');
  return rows.map((row) => lineOf(row).trimEnd()).join('\n');
}

const namesOf = (advice: readonly ToolAdvice[]): string =>
  advice.map(({ server, name }) => `${server} ${name}`).join(', ');

/** Resolves to the exit code. */
export async function printAdvice(args: string[], env: Record<string, string | undefined>): Promise<number> {
  const { values } = parseArgs({
    args,
    options: { url: text, server: text, environment: text, json: flag, check: flag },
  });
  const dashboard = findDashboard(values.url, env);
  const query = new URLSearchParams({ server: values.server ?? '', environment: values.environment ?? '' });
  const response = await request(dashboard, `/api/v1/advice?${query.toString()}`);
  const body = parseJson(response.text) as Partial<FleetAdvice> | undefined;
  if (!Array.isArray(body?.advice))
    throw new Error(
      textField(body, 'error') ?? `${dashboard.url.origin} gives no advice (HTTP ${response.status})`,
    );
  const { advice } = body;
  console.log('%s', values.json ? JSON.stringify(body, null, 2) : tableOf(advice));
  for (const item of values.json ? [] : advice.filter(({ leftOut }) => leftOut.length > 0))
    console.log('%s', `${namesOf([item])}: ${basisOf(item, body.now!)}`);
  if (!values.check) return 0;

  const hidden = advice.filter(({ verdict }) => verdict === 'not_visible');
  if (hidden.length > 0)
    console.error('%s', `tailwatch: not checked, since timeouts are not visible: ${namesOf(hidden)}`);
  if (advice.every(({ verdict }) => verdict === 'insufficient_data' || verdict === 'not_visible'))
    throw new Error('no tool or job has enough calls to be checked');
  const failing = advice.filter((item) => item.cutsGoodCalls || hasUnusableWait(item));
  if (failing.length === 0) return 0;
  console.error(
    '%s',
    `tailwatch: good calls are cut off by ${plural(failing.length, 'limit')}: ${namesOf(failing)}`,
  );
  return 1;
}
