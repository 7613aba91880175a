/** A real MCP server, set up by its one JSON argument. Over HTTP it prints its address. */
import { randomUUID } from 'node:crypto';
import { createServer } from 'node:http';
import { instrument } from 'tailwatch-mcp';
import { z } from 'zod';
import { registerJobs } from './jobs.mjs';
import { seen, TOOLS } from './tools.mjs';

const {
  sdk,
  transport,
  options,
  order = 'before',
  application = '',
  builtInTracing,
  jobs,
  gated = [],
  json,
  port = 0,
} = JSON.parse(process.argv[2]);
const v1 = sdk === 1;
const { McpServer, createMcpHandler, inputRequired } = await import(
  v1 ? '@modelcontextprotocol/sdk/server/mcp.js' : '@modelcontextprotocol/server'
);

// Whatever else the application does, such as handling signals.
await import(`data:text/javascript,${encodeURIComponent(application)}`);
if (process.env.APPLICATION_TRACES) {
  const { NodeSDK } = await import('@opentelemetry/sdk-node');
  const { SimpleSpanProcessor } = await import('@opentelemetry/sdk-trace');
  const { OTLPTraceExporter } = await import('@opentelemetry/exporter-trace-otlp-http');
  const exporter = new OTLPTraceExporter({ url: process.env.APPLICATION_TRACES });
  const spanProcessors = [new SimpleSpanProcessor({ exporter })];
  new NodeSDK({
    serviceName: 'application',
    spanProcessors,
    metricReaders: [],
    logRecordProcessors: [],
  }).start();
}

function build() {
  const server = new McpServer({ name: 'fixture', version: '1.2.3' }, { openTelemetry: builtInTracing });
  if (order === 'before') instrument(server, options);
  for (const [name, [shape, handler]] of Object.entries(TOOLS)) {
    server.registerTool(name, { inputSchema: v1 ? shape : z.object(shape) }, handler);
  }
  const shape = { count: z.number() };
  server.registerTool('typed', { outputSchema: v1 ? shape : z.object(shape) }, () => new Promise(() => {}));
  if (!v1) {
    server.registerTool('two_rounds', {}, (context) =>
      context.mcpReq.requestState() ? { content: [] } : inputRequired({ requestState: 'second' }),
    );
  }
  // It asks a person and then acts, without a look at its signal.
  const patience = { timeout: z.number().optional() };
  server.registerTool(
    'confirm',
    { inputSchema: v1 ? patience : z.object(patience) },
    async ({ timeout }, context) => {
      const form = { message: 'Sure?', requestedSchema: { type: 'object', properties: {} } };
      if (v1) await server.server.elicitInput(form, { timeout, relatedRequestId: context.requestId });
      else if (timeout) await server.server.elicitInput(form, { timeout });
      else if (!context.mcpReq.inputResponses)
        return inputRequired({ inputRequests: { sure: inputRequired.elicit(form) } });
      seen.runs++;
      return { content: [] };
    },
  );
  for (const name of gated)
    server.registerTool(name, {}, (context) => TOOLS.stubborn[1]({ gate: name }, context));
  if (jobs) registerJobs(server, jobs);
  if (order === 'after') instrument(server, options);
  return server;
}

async function httpListener() {
  const { StreamableHTTPServerTransport, NodeStreamableHTTPServerTransport, toNodeHandler } = await import(
    v1 ? '@modelcontextprotocol/sdk/server/streamableHttp.js' : '@modelcontextprotocol/node'
  );
  const Transport = v1 ? StreamableHTTPServerTransport : NodeStreamableHTTPServerTransport;
  if (transport === 'sse') {
    const { SSEServerTransport } = await import('@modelcontextprotocol/sdk/server/sse.js');
    const streams = new Map();
    return async (request, response) => {
      const stream = streams.get(new URL(request.url, 'http://localhost').searchParams.get('sessionId'));
      if (stream) return stream.handlePostMessage(request, response);
      if (request.method !== 'GET') return void response.writeHead(404).end();
      const opened = new SSEServerTransport('/messages', response);
      streams.set(opened.sessionId, opened);
      await build().connect(opened);
    };
  }
  if (transport === 'stateful') {
    const sessions = new Map();
    return async (request, response) => {
      let session = sessions.get(request.headers['mcp-session-id']);
      if (!session) {
        session = new Transport({
          sessionIdGenerator: randomUUID,
          enableJsonResponse: json,
          onsessioninitialized: (id) => sessions.set(id, session),
        });
        await build().connect(session);
      }
      await session.handleRequest(request, response);
    };
  }
  if (!v1) return toNodeHandler(createMcpHandler(build));
  return async (request, response) => {
    if (request.method !== 'POST') return void response.writeHead(405).end();
    const server = build();
    const exchange = new Transport({ sessionIdGenerator: undefined, enableJsonResponse: json });
    response.on('close', () => void server.close());
    await server.connect(exchange);
    await exchange.handleRequest(request, response);
  };
}

if (transport === 'modern-stdio') {
  (await import('@modelcontextprotocol/server/stdio')).serveStdio(build);
} else if (transport === 'stdio') {
  const { StdioServerTransport } = await import(
    v1 ? '@modelcontextprotocol/sdk/server/stdio.js' : '@modelcontextprotocol/server/stdio'
  );
  const server = build();
  await server.connect(new StdioServerTransport());
  if (order === 'connected') instrument(server, options);
} else {
  const listener = await httpListener();
  const http = createServer((request, response) => {
    // Stands in for the SDKs' bearer middleware, which leaves its finding here.
    const auth = new URL(request.url, 'http://localhost').searchParams.get('auth');
    if (auth) request.auth = { scopes: [], ...JSON.parse(auth) };
    return listener(request, response);
  });
  http.listen(port, '127.0.0.1', () => console.log(`http://127.0.0.1:${http.address().port}/mcp`));
  // The test's end, however it comes, ends the server.
  process.stdin.on('end', () => process.exit()).resume();
}
