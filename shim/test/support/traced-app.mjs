/**
 * An application that traces itself: an agent calls the server `front`, whose tools and job call the server `back`.
 * It prints the spans that its own tracer exported. `shimmed` lists the parts that have the shim.
 */
import { AsyncLocalStorage } from 'node:async_hooks';
import { setTimeout as sleep } from 'node:timers/promises';
import { InMemoryTransport } from '@modelcontextprotocol/sdk/inMemory.js';
import { context, propagation, SpanStatusCode, trace } from '@opentelemetry/api';
import { flush, instrument, instrumentClient, registerJob } from 'tailwatch-mcp';

const { tracer, sdk, builtIn, shimmed, shimFirst, endpoint, exportTo, linked } = JSON.parse(process.argv[2]);
const exported = [];

const TRACERS = {
  async sentry() {
    const Sentry = await import('@sentry/node');
    const keep = ({ span_id: id, parent_span_id: parent, status, data }, name) =>
      exported.push({ id, parent, name, status, attributes: data });
    const send = async ([, items]) => {
      for (const [{ type }, event] of items) {
        if (type === 'transaction') keep(event.contexts.trace, event.transaction);
        for (const span of event.spans ?? []) keep(span, span.description);
      }
      return {};
    };
    const transport = () => ({ send, flush: async () => true });
    Sentry.init({ dsn: 'http://key@127.0.0.1:1/1', tracesSampleRate: 1, transport });
    return {
      wrap: Sentry.wrapMcpServerWithSentry,
      span: (name, work) => Sentry.startSpan({ name }, work),
      active: Sentry.getActiveSpan,
      flush: () => Sentry.flush(20_000),
    };
  },
  async otel() {
    const { NodeSDK } = await import('@opentelemetry/sdk-node');
    const { SimpleSpanProcessor } = await import('@opentelemetry/sdk-trace');
    const exporter = {
      export(spans, done) {
        for (const span of spans) {
          const { spanId: id, traceState } = span.spanContext();
          const { name, status, attributes, links, parentSpanContext } = span;
          const more = { links: links.length, traceState: traceState?.serialize() };
          exported.push({ id, parent: parentSpanContext?.spanId, name, status, attributes, ...more });
        }
        done({ code: 0 });
      },
      shutdown: async () => {},
    };
    const exporters = [exporter];
    if (exportTo) {
      const { OTLPTraceExporter } = await import(`@opentelemetry/exporter-trace-otlp-${exportTo.encoding}`);
      exporters.push(new OTLPTraceExporter({ url: exportTo.url, concurrencyLimit: 1_000 }));
    }
    const node = new NodeSDK({
      serviceName: 'application',
      autoDetectResources: false,
      spanProcessors: exporters.map((one) => new SimpleSpanProcessor({ exporter: one })),
      metricReaders: [],
      logRecordProcessors: [],
    });
    node.start();
    return {
      wrap: (server) => server,
      span: (name, work) =>
        trace.getTracer('application').startActiveSpan(name, async (span) => {
          try {
            return await work();
          } catch (error) {
            span.setStatus({ code: SpanStatusCode.ERROR });
            throw error;
          } finally {
            span.end();
          }
        }),
      active: () => trace.getActiveSpan(),
      flush: () => node.shutdown(),
    };
  },
};
const host = await TRACERS[tracer]();
const v1 = sdk === 1;
const { McpServer } = await import(
  v1 ? '@modelcontextprotocol/sdk/server/mcp.js' : '@modelcontextprotocol/server'
);
const { Client } = await import(
  v1 ? '@modelcontextprotocol/sdk/client/index.js' : '@modelcontextprotocol/client'
);

function serverNamed(name) {
  const server = new McpServer({ name, version: '1' }, { openTelemetry: builtIn?.includes('servers') });
  const shim = (given) =>
    shimmed.includes(name) ? instrument(given, { endpoint, timeoutMs: 30_000 }) : given;
  return shimFirst ? host.wrap(shim(server)) : shim(host.wrap(server));
}

const outside = AsyncLocalStorage.snapshot();

/** As between processes, only the message's text crosses, and none of the sender's context. */
async function clientOf(server) {
  const ends = InMemoryTransport.createLinkedPair();
  for (const end of ends) {
    const send = end.send.bind(end);
    end.send = (message) => outside(() => send(JSON.parse(JSON.stringify(message))));
  }
  const client = new Client({ name: 'agent', version: '1' }, { openTelemetry: builtIn?.includes('clients') });
  if (shimmed.includes('clients')) instrumentClient(client, { endpoint, timeoutMs: 30_000 });
  await server.connect(ends[1]);
  await client.connect(ends[0]);
  return (name, more) => client.callTool({ name, arguments: {}, ...more });
}

const done = { content: [] };
async function query(name) {
  await sleep(1);
  host.active()?.setAttribute('tenant', name);
  await host.span(`query for ${name}`, () => {});
  return done;
}

const back = serverNamed('back');
for (const name of ['from_handler', 'from_span', 'from_job']) back.registerTool(name, {}, () => query(name));
const callBack = await clientOf(back);

const front = serverNamed('front');
for (const name of ['untraced', 'by_hand']) front.registerTool(name, {}, () => query(name));
front.registerTool('throws', {}, () => query('throws').then(() => Promise.reject(new Error('no'))));
front.registerTool('relays', {}, async () => {
  await callBack('from_handler');
  return host.span('step', () => callBack('from_span'));
});
let jobRan;
const job = new Promise((resolve) => (jobRan = resolve));
registerJob(front, {
  name: 'task',
  description: 'Calls the other server.',
  run: () => host.span('job', () => callBack('from_job')).finally(jobRan),
});
const call = await clientOf(front);

await call('untraced');
// With `linked`, it is as if the agent were itself a server that another process's guard has called.
const upstream = linked && {
  traceparent: `00-${'a'.repeat(32)}-${'b'.repeat(16)}-01`,
  tracestate: `tailwatch=${'b'.repeat(16)}-${'c'.repeat(32)}-${'d'.repeat(16)}`,
};
const inherited = upstream ? propagation.extract(context.active(), upstream) : context.active();
await context.with(inherited, host.span, undefined, 'plan', async () => {
  await call('throws');
  await call('relays');
  await Promise.all([call('start_task'), job]);
  await host.span('own call', () => {
    const { traceId, spanId } = host.active().spanContext();
    return call('by_hand', { _meta: { traceparent: `00-${traceId}-${spanId}-01`, tracestate: 'vendor=1' } });
  });
});
await flush(20_000);
await host.flush();
process.stdout.write(JSON.stringify(exported), () => process.exit());
