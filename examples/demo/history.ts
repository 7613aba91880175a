/** Made-up history, so that charts and advice have something to show. It goes through ingest, marked synthetic. */
import { randomBytes } from 'node:crypto';
import { ATTR, type Outcome, ROLE, TOOL_CALL } from '../../protocol/conventions';
import { CLIENT_NAME, ENVIRONMENT, type Member, type Plan } from './fleet';
import type { JobServer } from './job-servers';

const HISTORY_SECONDS = 3 * 3_600;
// Small, so that the live calls get in between.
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

const limitOf = ({ timeoutMs }: Member['options'] = {}): number | undefined =>
  typeof timeoutMs === 'object' ? timeoutMs.initial : timeoutMs || undefined;

function ending({ options, clientTimeoutMs = 60_000 }: Member, { ms, fails }: Plan): [Outcome, number] {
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

/** Seconds before the present, at random. */
function* arrivals(perSecond: number): Generator<number> {
  for (let seconds = -HISTORY_SECONDS; seconds < 0; seconds += secondsToNextCall(perSecond)) yield seconds;
}

export function pastCalls(member: Member, until: number): object[] {
  return Object.entries(member.tools).flatMap(([tool, { perSecond, plan }]) =>
    Array.from(arrivals(perSecond), (seconds) => {
      const [outcome, ms] = ending(member, plan({ seconds, instance: 0, version: member.version }));
      return span(`${TOOL_CALL} ${tool}`, 2, until + seconds * 1_000, ms, {
        [ATTR.method]: TOOL_CALL,
        [ATTR.tool]: tool,
        [ATTR.outcome]: outcome,
        [ATTR.limitMs]: limitOf(member.options),
        [ATTR.budgetMs]: member.options?.tools?.[tool]?.budgetMs,
        [ATTR.clientName]: CLIENT_NAME,
      });
    }),
  );
}

/** One span a job is enough: the one with which its result was read. */
export function pastJobs({ job, perSecond, habits }: JobServer, until: number): object[] {
  return Array.from(arrivals(perSecond), (seconds) => {
    const ms = habits.lengthMs();
    return span('tailwatch.job', 1, until + seconds * 1_000, 0, {
      [ATTR.role]: ROLE.job,
      [ATTR.jobId]: hex(16),
      [ATTR.jobName]: job,
      [ATTR.jobEvent]: 'read',
      [ATTR.jobState]: 'ready',
      [ATTR.jobOutcome]: 'ok',
      [ATTR.jobAgeMs]: ms,
      [ATTR.jobQueuedMs]: 0,
      [ATTR.jobDurationMs]: ms,
      [ATTR.jobLimitMs]: habits.limitMs,
      [ATTR.longestGapMs]: habits.longestGapMs,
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
  for (let at = 0; at < spans.length; at += BATCH) {
    const response = await fetch(`${endpoint}/v1/traces`, {
      method: 'POST',
      headers: { 'content-type': 'application/json', authorization: `Bearer ${process.env.TAILWATCH_TOKEN}` },
      body: JSON.stringify({
        resourceSpans: [
          { resource: { attributes: resource }, scopeSpans: [{ spans: spans.slice(at, at + BATCH) }] },
        ],
      }),
    });
    if (!response.ok) throw new Error(`The history of ${server.name} was refused: ${await response.text()}`);
  }
}
