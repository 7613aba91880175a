import { randomUUID } from 'node:crypto';
import type { RequestListener } from 'node:http';
import { NodeStreamableHTTPServerTransport, toNodeHandler } from '@modelcontextprotocol/node';
import { createMcpHandler, McpServer } from '@modelcontextprotocol/server';
import { serveStdio } from '@modelcontextprotocol/server/stdio';
import { instrument, type InstrumentOptions } from 'tailwatch-mcp';
import type { DemoServer, CallContext } from './fleet';
import { performCall } from './perform-call';

/** Serves a demo server on SDK 2.x. Over HTTP it returns the listener. */
export async function serve(
  demo: DemoServer,
  options: InstrumentOptions,
  callContext: () => CallContext,
): Promise<RequestListener | void> {
  const build = (): McpServer => {
    const server = instrument(new McpServer({ name: demo.name, version: demo.version }), options);
    for (const [name, tool] of Object.entries(demo.tools)) {
      server.registerTool(name, {}, async ({ mcpReq }) => {
        if (tool.asks) {
          const form = { message: tool.asks, requestedSchema: { type: 'object', properties: {} } } as const;
          const { action } = await mcpReq.elicitInput(form, {
            relatedRequestId: mcpReq.id,
            signal: mcpReq.signal,
          });
          if (action !== 'accept') return { content: [{ type: 'text', text: 'Nothing was changed.' }] };
        }
        return performCall(tool.plan(callContext()), mcpReq.signal);
      });
    }
    return server;
  };
  if (demo.transport === 'stdio') return void serveStdio(build);
  if (demo.transport === 'stateful') {
    const session = new NodeStreamableHTTPServerTransport({ sessionIdGenerator: randomUUID });
    await build().connect(session);
    return (request, response) => void session.handleRequest(request, response);
  }
  const handle = toNodeHandler(createMcpHandler(build));
  return (request, response) => void handle(request, response);
}
