/** Calls with the attributes that the shim gives them, encoded by OpenTelemetry's own serialisers. */
import { readFileSync } from 'node:fs';
import http from 'node:http';
import { JsonTraceSerializer, ProtobufTraceSerializer } from '@opentelemetry/otlp-transformer';
import { resourceFromAttributes } from '@opentelemetry/resources';
import { RandomIdGenerator } from '@opentelemetry/sdk-trace';
import { seeded } from './random';

const TOOLS = 10;
const ENCODINGS = {
  JSON: [JsonTraceSerializer, 'application/json'],
  protobuf: [ProtobufTraceSerializer, 'application/x-protobuf'],
};
const IDS = new RandomIdGenerator();
const SCOPE = { name: 'tailwatch-mcp', version: '0.1.0' };

export const random = seeded('traffic');
const normal = () => Math.sqrt(-2 * Math.log(1 - random())) * Math.cos(2 * Math.PI * random());
const hrTime = (ms) => [Math.floor(ms / 1_000), Math.round((ms % 1_000) * 1e6)];

/** 1% time out and 1% fail. Each tool has its own median, from 20 ms to 1.3 s. */
function drawCall() {
  const tool = Math.floor(random() * TOOLS);
  const fate = random();
  const outcome = fate < 0.01 ? 'timeout' : fate < 0.02 ? 'error' : 'ok';
  const ms = outcome === 'timeout' ? 10_000 : Math.min(9_999, 20 * 1.6 ** tool * Math.exp(0.6 * normal()));
  return { tool: `search_things_${tool}`, outcome, ms };
}

let requestId = 0;

/** `traced`: each call continues a caller's trace. */
export function encode(encoding, server, ends, traced = false) {
  const resource = resourceFromAttributes({
    'service.name': server,
    'service.version': '1.4.0',
    'service.instance.id': `${server}-7d9f8b6c5-x2x4z-1-a1b2c3`,
    'deployment.environment.name': 'production',
    'tailwatch.format': 1,
  });
  const spans = ends.map((end) => {
    const { tool, outcome, ms } = drawCall();
    const context = { traceId: IDS.generateTraceId(), spanId: IDS.generateSpanId(), traceFlags: 1 };
    return {
      resource,
      instrumentationScope: SCOPE,
      name: `tools/call ${tool}`,
      kind: 1,
      spanContext: () => context,
      parentSpanContext: traced ? { ...context, spanId: IDS.generateSpanId() } : undefined,
      startTime: hrTime(end - ms),
      endTime: hrTime(end),
      status: { code: outcome === 'ok' ? 0 : 2 },
      events: [],
      links: [],
      attributes: {
        'mcp.method.name': 'tools/call',
        'gen_ai.tool.name': tool,
        'gen_ai.operation.name': 'execute_tool',
        'jsonrpc.request.id': String(++requestId),
        'mcp.protocol.version': '2025-11-25',
        ...(outcome !== 'ok' && { 'error.type': outcome === 'error' ? 'tool_error' : outcome }),
        'network.transport': 'tcp',
        'network.protocol.name': 'http',
        'tailwatch.client.name': 'support-agent',
        'tailwatch.limit_ms': 10_000,
        'tailwatch.outcome': outcome,
        'tailwatch.server.name': server,
        'tailwatch.server.version': '1.4.0',
        'tailwatch.client.version': '1.0.0',
        'tailwatch.transport': 'http',
        'tailwatch.tool.registered': true,
      },
    };
  });
  const [serializer, type] = ENCODINGS[encoding];
  return { type, body: Buffer.from(serializer.serializeRequest(spans)) };
}

// It drops an idle connection before the server does.
const agent = new http.Agent({ keepAlive: true, timeout: 60_000 });

/** Resolves to the status. It is lighter than `fetch`, which matters on shared cores. */
export const post = (url, { type, body }) =>
  new Promise((resolve, reject) => {
    const options = { method: 'POST', agent, headers: { 'content-type': type } };
    http
      .request(`${url}/v1/traces`, options, (response) =>
        response.resume().on('end', () => resolve(response.statusCode)),
      )
      .on('error', reject)
      .end(body);
  });

/** Sends each of `requests`, so many at a time. */
export async function postAll(url, requests, atOnce) {
  const rest = requests[Symbol.iterator]();
  const send = async () => {
    for (const request of rest) {
      const status = await post(url, request);
      if (status !== 200) throw new Error(`Ingest answered ${status}`);
    }
  };
  await Promise.all(Array.from({ length: atOnce }, send));
}

export async function timed(work) {
  const from = performance.now();
  await work();
  return performance.now() - from;
}

/** Of a process and its children. Linux counts in hundredths of a second. */
export function cpuMs(pid) {
  const read = (file) => readFileSync(`/proc/${pid}/${file}`, 'utf8');
  const own = read('stat')
    .split(') ')[1]
    .split(' ')
    .slice(11, 15)
    .map((ticks) => ticks * 10);
  return [...own, ...(read(`task/${pid}/children`).match(/\d+/g) ?? []).map(cpuMs)].reduce(
    (sum, ms) => sum + ms,
  );
}
