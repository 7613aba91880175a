/** A week of a fleet with deploys, several clients and pods, callers' spans and jobs. Spans are written as text, which is quick. */
import { randomBytes } from 'node:crypto';
import { seeded } from './random';
import { postAll } from './traffic';

const [HOUR, DAY] = [3_600_000, 86_400_000];
const [TOOLS, CLIENTS, PODS, BATCH] = [10, 6, 5, 1_000];

const random = seeded('fleet');
const pick = (count) => Math.floor(random() * count);
const logNormal = (median) =>
  median * Math.exp(0.6 * Math.sqrt(-2 * Math.log(1 - random())) * Math.cos(2 * Math.PI * random()));

let digits = '';
function hex(length) {
  if (digits.length < length) digits = randomBytes(16_384).toString('hex');
  const some = digits.slice(0, length);
  digits = digits.slice(length);
  return some;
}

const FIELDS = { string: 'stringValue', number: 'doubleValue', boolean: 'boolValue' };
function attributesOf(values) {
  let text = '';
  for (const key in values)
    text += `${text && ','}{"key":"${key}","value":{"${FIELDS[typeof values[key]]}":${JSON.stringify(values[key])}}}`;
  return `[${text}]`;
}
const nanos = (ms) => `"${Math.floor(ms)}${String(Math.floor((ms % 1) * 1e6)).padStart(6, '0')}"`;

function spanOf(
  { traceId = hex(32), spanId = hex(16), parentId = '', kind = 2, end, ms = 0, error, events = [] },
  values,
) {
  const listed = events.map(([name, own]) => `{"name":"${name}","attributes":${attributesOf(own)}}`);
  const status = error ? `,"status":{"code":2,"message":"${error}"}` : '';
  return `{"traceId":"${traceId}","spanId":"${spanId}","parentSpanId":"${parentId}","name":"","kind":${kind},"startTimeUnixNano":${nanos(end - ms)},"endTimeUnixNano":${nanos(end)},"attributes":${attributesOf(values)},"events":[${listed.join()}]${status}}`;
}

/** Each tool has its own median, from 20 ms to 1.4 s. Half a percent of calls time out, and one percent fail. */
export function drawCall(server, end, more) {
  const [tool, fate] = [pick(TOOLS), random()];
  const outcome = more?.outcome ?? (fate < 0.005 ? 'timeout' : fate < 0.015 ? 'error' : 'ok');
  const ms = outcome === 'timeout' ? 10_000 : Math.min(9_999, logNormal(20 * 1.6 ** tool));
  const error =
    outcome === 'error' ? `upstream answered HTTP ${500 + pick(4)} after ${pick(900)} ms` : undefined;
  return {
    server,
    end,
    ms,
    outcome,
    error,
    tool: `tool_${tool}`,
    client: `client-${pick(CLIENTS)}`,
    version: '1.3.0',
    ...more,
  };
}

export const callSpan = (call) =>
  spanOf(call, {
    'mcp.method.name': 'tools/call',
    'gen_ai.tool.name': call.tool,
    'tailwatch.outcome': call.outcome,
    'tailwatch.client.name': call.client,
    'tailwatch.limit_ms': call.kind === 3 ? 60_000 : 10_000,
    'tailwatch.server.name': call.server,
    'tailwatch.server.version': call.version,
    'tailwatch.transport': 'http',
  });

export const heartbeatSpan = (server, sequence, transport) =>
  spanOf(
    {
      kind: 1,
      end: Date.now(),
      events: [0, 1, 2].map((tool) => [
        'tailwatch.circuit',
        { 'gen_ai.tool.name': `tool_${tool}`, 'tailwatch.circuit.state': 'closed' },
      ]),
    },
    {
      'tailwatch.role': 'heartbeat',
      'tailwatch.server.name': server,
      'tailwatch.transport': transport,
      'tailwatch.heartbeat.sequence': sequence,
      'tailwatch.heartbeat.interval_ms': 60_000,
    },
  );

function jobSpans(server, end) {
  const [id, ms] = [hex(32), logNormal(40_000)];
  const ended = { 'tailwatch.job.outcome': 'ok', 'tailwatch.job.duration_ms': ms };
  const step = (event, state, age, more) =>
    spanOf(
      { kind: 1, end: end - ms + age },
      {
        'tailwatch.role': 'job',
        'tailwatch.server.name': server,
        'tailwatch.job.id': id,
        'tailwatch.job.name': 'render',
        'tailwatch.job.event': event,
        'tailwatch.job.state': state,
        'tailwatch.job.age_ms': age,
        'tailwatch.job.limit_ms': 600_000,
        ...more,
      },
    );
  return [step('started', 'pending', 0), step('ended', 'ready', ms, ended), step('read', 'ready', ms, ended)];
}

/** One request, from pairs of "service instance" and a span. */
export function requestOf(spans) {
  const bySender = new Map();
  for (const [sender, span] of spans)
    (bySender.get(sender) ?? bySender.set(sender, []).get(sender)).push(span);
  const groups = Array.from(bySender, ([sender, own]) => {
    const [name, instance] = sender.split(' ');
    const resource = attributesOf({
      'service.name': name,
      'service.instance.id': instance,
      'deployment.environment.name': 'production',
      'tailwatch.format': 1,
    });
    return `{"resource":{"attributes":${resource}},"scopeSpans":[{"spans":[${own.join()}]}]}`;
  });
  return { type: 'application/json', body: `{"resourceSpans":[${groups.join()}]}` };
}

export const sentByServer = (call) => [
  `${call.server} ${call.server}-${call.version}-pod${pick(PODS)}`,
  callSpan(call),
];

/** Three calls in ten have their caller's span too, one in a hundred starts a job, and all servers are deployed three times. */
export function fillFleet(
  url,
  { servers, calls, days = 6.9, onCall = () => {}, name = (at) => `server-${at}` },
) {
  const to = Date.now();
  function* requests() {
    for (let first = 0; first < calls; first += BATCH) {
      const spans = [];
      for (let at = first; at < Math.min(calls, first + BATCH); at++) {
        const end = to - days * DAY * (1 - at / calls);
        const version = `1.${Math.min(3, Math.floor((3.9 * at) / calls + random() * 0.02))}.0`;
        // A server's calls come in runs, as its exporter sends them.
        const call = drawCall(name(Math.floor(at / 20) % servers), end, { version, traceId: hex(32) });
        onCall(call);
        if (random() < 0.3) {
          call.parentId = hex(16);
          const caller = {
            ...call,
            kind: 3,
            spanId: call.parentId,
            parentId: '',
            end: end + 2,
            ms: call.ms + 4,
          };
          spans.push([`${call.client} ${call.client}-1`, callSpan(caller)]);
        }
        const [sender, span] = sentByServer(call);
        spans.push([sender, span]);
        if (at % 100 === 0) spans.push(...jobSpans(call.server, end).map((one) => [sender, one]));
      }
      yield requestOf(spans);
    }
  }
  return postAll(url, requests(), 4);
}

/** One server's last day: it is deployed halfway, and a tenth of its calls to one tool have timed out ever since. */
export function fillBusyServer(url, { server, calls }) {
  const to = Date.now();
  function* requests() {
    for (let first = 0; first < calls; first += BATCH)
      yield requestOf(
        Array.from({ length: BATCH }, (_, nth) => {
          const end = to - DAY * (1 - (first + nth) / calls);
          const isNew = end > to - 12 * HOUR;
          const call = drawCall(server, end, { version: isNew ? '2.1.0' : '2.0.0' });
          const isCutOff = isNew && call.tool === 'tool_3' && random() < 0.1;
          return sentByServer(
            isCutOff ? { ...call, outcome: 'timeout', ms: 10_000, error: undefined } : call,
          );
        }),
      );
  }
  return postAll(url, requests(), 4);
}
