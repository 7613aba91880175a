import { randomUUID } from 'node:crypto';
import type { RequestListener } from 'node:http';
import { McpServer } from '@modelcontextprotocol/sdk/server/mcp.js';
import { StdioServerTransport } from '@modelcontextprotocol/sdk/server/stdio.js';
import { StreamableHTTPServerTransport } from '@modelcontextprotocol/sdk/server/streamableHttp.js';
import { instrument, type InstrumentOptions } from 'tailwatch-mcp';
import type { DemoServer, CallContext } from './fleet';
import { performCall } from './perform-call';

/** Serves a demo server on SDK 1.x. Over HTTP it returns the listener. */
export async function serve(
  demo: DemoServer,
  options: InstrumentOptions,
  callContext: () => CallContext,
): Promise<RequestListener | void> {
  const build = (): McpServer => {
    const server = new McpServer({ name: demo.name, version: demo.version });
    if (!demo.isProxied) instrument(server, options);
    for (const [name, tool] of Object.entries(demo.tools)) {
      server.registerTool(name, {}, (extra) => performCall(tool.plan(callContext()), extra.signal));
    }
    return server;
  };
  if (demo.transport === 'stdio') return build().connect(new StdioServerTransport());
  if (demo.transport === 'stateful') {
    const session = new StreamableHTTPServerTransport({ sessionIdGenerator: randomUUID });
    await build().connect(session);
    return (request, response) => void session.handleRequest(request, response);
  }
  return (request, response) => {
    if (request.method !== 'POST') return void response.writeHead(405).end();
    const server = build();
    const transport = new StreamableHTTPServerTransport({ sessionIdGenerator: undefined });
    response.on('close', () => void server.close());
    void server.connect(transport).then(() => transport.handleRequest(request, response));
  };
}
