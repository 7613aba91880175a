/** Made-up history, so that charts and advice have something to show. It goes through ingest, marked synthetic. */
import { randomBytes } from 'node:crypto';
import { ATTR, type Outcome, TOOL_CALL } from '../../shim/src/conventions';
import { CLIENT_NAME, ENVIRONMENT, type Member, type Plan } from './fleet';

const HISTORY_SECONDS = 3 * 3_600;

function attributes(values: Record<string, string | number | boolean | undefined>): object[] {
  const field = { string: 'stringValue', number: 'doubleValue', boolean: 'boolValue' } as Record<
    string,
    string
  >;
  return Object.entries(values).flatMap(([key, value]) =>
    value === undefined ? [] : { key, value: { [field[typeof value]!]: value } },
  );
}

function ending({ options, clientTimeoutMs = 60_000 }: Member, { ms, fails }: Plan): [Outcome, number] {
  if (options?.timeoutMs && ms > options.timeoutMs) return ['timeout', options.timeoutMs];
  return ms > clientTimeoutMs ? ['client_timeout', clientTimeoutMs] : [fails ? 'error' : 'ok', ms];
}

export const secondsToNextCall = (perSecond: number): number => -Math.log(1 - Math.random()) / perSecond;

export async function sendHistory(member: Member, endpoint: string, until: number): Promise<void> {
  const nanos = (ms: number): string => (BigInt(Math.round(ms * 1_000)) * 1_000n).toString();
  const spans = [];
  for (const [tool, { perSecond, plan }] of Object.entries(member.tools)) {
    for (let seconds = -HISTORY_SECONDS; seconds < 0; seconds += secondsToNextCall(perSecond)) {
      const [outcome, ms] = ending(member, plan({ seconds, instance: 0 }));
      const end = until + seconds * 1_000;
      spans.push({
        traceId: randomBytes(16).toString('hex'),
        spanId: randomBytes(8).toString('hex'),
        name: `${TOOL_CALL} ${tool}`,
        kind: 2,
        startTimeUnixNano: nanos(end - ms),
        endTimeUnixNano: nanos(end),
        attributes: attributes({
          [ATTR.method]: TOOL_CALL,
          [ATTR.tool]: tool,
          [ATTR.outcome]: outcome,
          [ATTR.limitMs]: member.options?.timeoutMs || undefined,
          [ATTR.clientName]: CLIENT_NAME,
        }),
      });
    }
  }
  const resource = attributes({
    [ATTR.serviceName]: member.name,
    [ATTR.serviceVersion]: member.version,
    [ATTR.environment]: ENVIRONMENT,
    [ATTR.synthetic]: true,
  });
  const response = await fetch(`${endpoint}/v1/traces`, {
    method: 'POST',
    headers: { 'content-type': 'application/json' },
    body: JSON.stringify({
      resourceSpans: [{ resource: { attributes: resource }, scopeSpans: [{ spans }] }],
    }),
  });
  if (!response.ok) throw new Error(`The history of ${member.name} was refused: ${await response.text()}`);
}
