import { parseArgs } from 'node:util';
import type { FleetAdvice } from '../lib/advice/advise-fleet';
import type { ToolAdvice } from '../lib/advice/advise-server';
import { gainInWords, hasUnusableWait, headlineOf } from '../lib/advice/words';
import { formatCount, formatDuration, plural } from '../lib/format';
import { resolveDestination } from '../shim/src/export/destination';
import { parseJson, textField } from '../shim/src/fields';

const PATIENCE_MS = 60_000;
const text = { type: 'string' } as const;
const flag = { type: 'boolean' } as const;

const duration = (ms: number | null | undefined): string => (ms ? formatDuration(ms) : '-');

const COLUMNS: Record<string, (advice: ToolAdvice) => string> = {
  SERVER: ({ server }) => server,
  ENVIRONMENT: ({ environment }) => environment,
  NAME: ({ kind, name }) => (kind === 'job' ? `${name} (job)` : name),
  SAMPLES: ({ samples }) => formatCount(samples),
  P99: ({ p99Ms }) => duration(p99Ms),
  LIMIT: ({ limitMs }) => duration(limitMs),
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
  const widths = rows.reduce(
    (most, row) => row.map((cell, at) => Math.max(cell.length, most[at] ?? 0)),
    [] as number[],
  );
  return rows
    .map((row) =>
      row
        .map((cell, at) => cell.padEnd(widths[at]!))
        .join('  ')
        .trimEnd(),
    )
    .join('\n');
}

/** Resolves to the exit code. */
export async function printAdvice(args: string[], env: Record<string, string | undefined>): Promise<number> {
  const { values } = parseArgs({
    args,
    options: { url: text, server: text, environment: text, json: flag, check: flag },
  });
  // Without the OTEL_ variables, which name a collector.
  const { TAILWATCH_ENDPOINT, TAILWATCH_TOKEN } = env;
  const destination = resolveDestination({ endpoint: values.url }, { TAILWATCH_ENDPOINT, TAILWATCH_TOKEN });
  if (!destination) throw new Error('--url must be an http or https address');
  const url = new URL('../api/v1/advice', destination.url);
  url.search = new URLSearchParams({
    server: values.server ?? '',
    environment: values.environment ?? '',
  }).toString();

  const response = await fetch(url, {
    headers: destination.headers,
    signal: AbortSignal.timeout(PATIENCE_MS),
  }).catch((cause: unknown) => {
    throw new Error(`no dashboard answers at ${url.origin}`, { cause });
  });
  const body = parseJson(await response.text()) as Partial<FleetAdvice> | undefined;
  if (!Array.isArray(body?.advice))
    throw new Error(textField(body, 'error') ?? `${url.origin} gives no advice (HTTP ${response.status})`);
  const { advice } = body;
  console.log('%s', values.json ? JSON.stringify(body, null, 2) : tableOf(advice));
  if (!values.check) return 0;

  if (advice.every(({ verdict }) => verdict === 'insufficient_data'))
    throw new Error('no tool or job has enough calls to be checked');
  const failing = advice.filter((item) => item.cutsGoodCalls || hasUnusableWait(item));
  if (failing.length === 0) return 0;
  const names = failing.map(({ server, name }) => `${server} ${name}`).join(', ');
  console.error('%s', `tailwatch: good calls are cut off by ${plural(failing.length, 'limit')}: ${names}`);
  return 1;
}
