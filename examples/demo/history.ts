/** Makes up history, so that charts and advice have something to show. It is ingested, marked as synthetic. */
import { randomBytes } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { ATTR, type Outcome, ROLE, TOOL_CALL } from '../../protocol/conventions';
import { agentsOf, anyOf, ENVIRONMENT, type DemoServer, type CallPlan } from './fleet';
import type { JobServer } from './job-servers';

const HISTORY_SECONDS = 3 * 3_600;
// Batches are small, so that live calls are ingested between them.
const BATCH = 500;

type Values = Record<string, string | number | boolean | undefined>;

function attributes(values: Values): object[] {
  const field = { string: 'stringValue', number: 'doubleValue', boolean: 'boolValue' } as Record<
    string,
    string
  >;
  return Object.entries(values).flatMap(([key, value]) =>
    value === undefined ? [] : { key, value: { [field[typeof value]!]: value } },
  );
}

const limitOf = ({ timeoutMs }: DemoServer['options'] = {}): number | undefined =>
  typeof timeoutMs === 'object' ? timeoutMs.initial : timeoutMs || undefined;

function outcomeOf(
  { options, clientTimeoutMs = 60_000 }: DemoServer,
  { ms, fails }: CallPlan,
): [Outcome, number] {
  const limitMs = limitOf(options);
  if (limitMs && ms > limitMs) return ['timeout', limitMs];
  return ms > clientTimeoutMs ? ['client_timeout', clientTimeoutMs] : [fails ? 'error' : 'ok', ms];
}

export const secondsToNextCall = (perSecond: number): number => -Math.log(1 - Math.random()) / perSecond;

const nanos = (ms: number): string => (BigInt(Math.round(ms * 1_000)) * 1_000n).toString();
const hex = (bytes: number): string => randomBytes(bytes).toString('hex');

function span(name: string, kind: number, end: number, ms: number, values: Values): object {
  const times = { startTimeUnixNano: nanos(end - ms), endTimeUnixNano: nanos(end) };
  return { traceId: hex(16), spanId: hex(8), name, kind, ...times, attributes: attributes(values) };
}

/** Yields the random times of past calls, as negative seconds from now. */
function* arrivals(perSecond: number): Generator<number> {
  for (let seconds = -HISTORY_SECONDS; seconds < 0; seconds += secondsToNextCall(perSecond)) yield seconds;
}

export function pastCalls(demo: DemoServer, until: number): object[] {
  return Object.entries(demo.tools).flatMap(([tool, { perSecond, plan }]) =>
    Array.from(arrivals(perSecond), (seconds) => {
      const [outcome, ms] = outcomeOf(demo, plan({ seconds, instance: 0, version: demo.version }));
      return span(`${TOOL_CALL} ${tool}`, 2, until + seconds * 1_000, ms, {
        [ATTR.method]: TOOL_CALL,
        [ATTR.tool]: tool,
        [ATTR.outcome]: outcome,
        [ATTR.limitMs]: limitOf(demo.options),
        [ATTR.proxy]: demo.isProxied,
        [ATTR.budgetMs]: demo.options?.tools?.[tool]?.budgetMs,
        [ATTR.clientName]: anyOf(agentsOf(demo)),
      });
    }),
  );
}

/** Each past job needs only one span: the one sent when its result was read. */
export function pastJobs({ job, perSecond, typical }: JobServer, until: number): object[] {
  return Array.from(arrivals(perSecond), (seconds) => {
    const ms = typical.lengthMs();
    return span('tailwatch.job', 1, until + seconds * 1_000, 0, {
      [ATTR.role]: ROLE.job,
      [ATTR.jobId]: hex(16),
      [ATTR.jobName]: job,
      [ATTR.jobEvent]: typical.observer ? 'get' : 'read',
      ...(typical.observer && { [ATTR.jobObserver]: typical.observer, [ATTR.jobFetched]: true }),
      [ATTR.jobState]: 'ready',
      [ATTR.jobOutcome]: 'ok',
      [ATTR.jobAgeMs]: ms,
      [ATTR.jobQueuedMs]: 0,
      [ATTR.jobDurationMs]: ms,
      [ATTR.jobLimitMs]: typical.limitMs,
      [ATTR.longestGapMs]: typical.longestGapMs,
    });
  });
}

export async function sendHistory(
  server: { name: string; version: string },
  spans: object[],
  endpoint: string,
): Promise<void> {
  const resource = attributes({
    [ATTR.serviceName]: server.name,
    [ATTR.serviceVersion]: server.version,
    [ATTR.environment]: ENVIRONMENT,
    [ATTR.synthetic]: true,
  });
  for (let at = 0; at < spans.length;) {
    const response = await fetch(`${endpoint}/v1/traces`, {
      method: 'POST',
      headers: { 'content-type': 'application/json', authorization: `Bearer ${process.env.TAILWATCH_TOKEN}` },
      body: JSON.stringify({
        resourceSpans: [
          { resource: { attributes: resource }, scopeSpans: [{ spans: spans.slice(at, at + BATCH) }] },
        ],
      }),
    });
    const answer = await response.text();
    if (response.ok) at += BATCH;
    // On a busy machine the whole fleet's history is more than the receiver queues at once.
    else if (response.status === 503 || response.status === 429) await sleep(1_000);
    else throw new Error(`The history of ${server.name} was refused: ${answer}`);
  }
}
