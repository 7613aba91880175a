/** Calls one tool in memory, under one kind of tracing, and prints what that cost. */
import { EventEmitter } from 'node:events';
import http from 'node:http';
import { createRequire } from 'node:module';
import { Readable } from 'node:stream';
import { setImmediate, setTimeout as sleep } from 'node:timers/promises';

const { sdk, tracing, calls, peers, endpoint } = JSON.parse(process.argv[2]);
const WARM_UP = 10_000;
let exportedBytes = 0;

function stubRequest(_url, _options, onResponse) {
  return Object.assign(new EventEmitter(), {
    end(body) {
      exportedBytes += body.length;
      onResponse(Object.assign(Readable.from(['{}']), { statusCode: 200, headers: {} }));
    },
  });
}

/** Each serialises its spans as it would to send them. */
const TRACING = {
  none: () => (server) => server,
  async shim() {
    if (!endpoint) http.request = stubRequest;
    const { instrument } = await import('tailwatch-mcp');
    // The loop ends with `process.exit`, whose last flush goes to this closed port.
    return (server) => instrument(server, { endpoint: endpoint ?? 'http://127.0.0.1:1' });
  },
  sentry() {
    const Sentry = createRequire(`${peers}/`)('@sentry/node');
    const send = ({ body }) => {
      exportedBytes += body.length;
      return Promise.resolve({ statusCode: 200 });
    };
    Sentry.init({
      dsn: 'http://key@127.0.0.1:1/1',
      tracesSampleRate: 1,
      defaultIntegrations: false,
      transport: (options) => Sentry.createTransport(options, send),
    });
    return (server) => Sentry.wrapMcpServerWithSentry(server);
  },
  async 'built-in'() {
    const { NodeSDK } = await import('@opentelemetry/sdk-node');
    const { JsonTraceSerializer } = await import('@opentelemetry/otlp-transformer');
    const traceExporter = {
      export(spans, done) {
        exportedBytes += JsonTraceSerializer.serializeRequest(spans).length;
        done({ code: 0 });
      },
      shutdown: () => Promise.resolve(),
    };
    new NodeSDK({
      traceExporter,
      autoDetectResources: false,
      metricReaders: [],
      logRecordProcessors: [],
    }).start();
    return (server) => server;
  },
};

const wrap = await TRACING[tracing]();
const { McpServer } = await import(
  sdk === 1 ? '@modelcontextprotocol/sdk/server/mcp.js' : '@modelcontextprotocol/server'
);
const { InMemoryTransport } = await import('@modelcontextprotocol/sdk/inMemory.js');
const server = wrap(
  new McpServer({ name: 'bench', version: '1' }, { openTelemetry: tracing === 'built-in' }),
);
server.registerTool('echo', {}, () => ({ content: [{ type: 'text', text: 'done' }] }));
const [near, far] = InMemoryTransport.createLinkedPair();
await server.connect(far);
await near.start();

let id = 0;
const ask = (method, params) =>
  new Promise((resolve, reject) => {
    near.onmessage = ({ result, error }) => (result ? resolve(result) : reject(new Error(error.message)));
    void near.send({ jsonrpc: '2.0', id: ++id, method, params });
  });
async function callMany(count) {
  for (let done = 0; done < count; done++) {
    await ask('tools/call', { name: 'echo', arguments: {} });
    // As between real requests, so that exporters get their turn.
    await setImmediate();
  }
}
const memory = () => {
  globalThis.gc();
  const { heapUsed, external } = process.memoryUsage();
  return { heapMb: (heapUsed + external) / 2 ** 20, peakMb: process.resourceUsage().maxRSS / 1_024 };
};

await ask('initialize', {
  protocolVersion: '2025-11-25',
  capabilities: {},
  clientInfo: { name: 'bench', version: '1' },
});
await callMany(WARM_UP);
await sleep(200);
exportedBytes = 0;
const from = performance.now();
await callMany(calls / 2);
const halfway = endpoint && memory();
await callMany(calls / 2);
const microseconds = ((performance.now() - from) * 1_000) / calls;
console.log(JSON.stringify({ microseconds, bytes: exportedBytes / calls, halfway, end: memory() }));
process.exit();
