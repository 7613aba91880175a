// Calls servers that Sentry wraps, with and without the shim. Sentry's spans go to SINK/sentry, and the shim's to SINK.
import { Client } from '@modelcontextprotocol/sdk/client/index.js';
import { InMemoryTransport } from '@modelcontextprotocol/sdk/inMemory.js';
import { McpServer } from '@modelcontextprotocol/sdk/server/mcp.js';
import { OTLPTraceExporter } from '@opentelemetry/exporter-trace-otlp-http';
import { BatchSpanProcessor } from '@opentelemetry/sdk-trace-base';
import * as Sentry from '@sentry/node';
import { z } from 'zod';
import { flush, instrument, instrumentClient } from '../../shim/dist/index.js';

const [endpoint] = process.argv.slice(2);
const processor = new BatchSpanProcessor(new OTLPTraceExporter({ url: `${endpoint}/sentry` }));
Sentry.init({
  dsn: endpoint.replace('//', '//key@') + '/1',
  transport: () => ({ send: async () => ({}), flush: async () => true }),
  tracesSampleRate: 1,
  defaultIntegrations: false,
  openTelemetrySpanProcessors: [processor],
});

for (const name of ['alone', 'shim', 'shim-after-connect', 'shim-and-guard']) {
  const server = Sentry.wrapMcpServerWithSentry(new McpServer({ name, version: '1' }), {
    recordOutputs: true,
  });
  const result = { content: [{ type: 'text', text: 'MARKER-RESULT' }] };
  server.registerTool('fine', { inputSchema: { count: z.number().optional() } }, () => result);
  server.registerTool('throws', {}, () => Promise.reject(new Error('no')));
  server.registerTool('is_error', {}, () => ({ ...result, isError: true }));
  server.registerTool('hangs', {}, () => new Promise(() => {}));

  const [near, far] = InMemoryTransport.createLinkedPair();
  const client = new Client({ name: 'host', version: '1' });
  if (name === 'shim' || name === 'shim-and-guard') instrument(server, { endpoint });
  await server.connect(far);
  if (name === 'shim-after-connect') instrument(server, { endpoint });
  if (name === 'shim-and-guard') instrumentClient(client, { endpoint });
  await client.connect(near);

  await client.listTools();
  for (const tool of ['fine', 'throws', 'is_error']) await client.callTool({ name: tool, arguments: {} });
  await client.callTool({ name: 'fine', arguments: { count: 'MARKER-ARGUMENT' } });
  await client.callTool({ name: 'hangs' }, undefined, { timeout: 50 }).catch(() => {});
  await client.close();
}
await Promise.all([processor.forceFlush(), flush()]);
process.exit(0);
