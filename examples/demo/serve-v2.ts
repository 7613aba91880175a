import { randomUUID } from 'node:crypto';
import type { RequestListener } from 'node:http';
import { NodeStreamableHTTPServerTransport, toNodeHandler } from '@modelcontextprotocol/node';
import { createMcpHandler, McpServer } from '@modelcontextprotocol/server';
import { serveStdio } from '@modelcontextprotocol/server/stdio';
import { instrument, type InstrumentOptions } from 'tailwatch-mcp';
import { act } from './act';
import type { Member, Scene } from './fleet';

/** Serves a member on SDK 2.x. Over HTTP it returns the listener. */
export async function serve(
  member: Member,
  options: InstrumentOptions,
  scene: () => Scene,
): Promise<RequestListener | void> {
  const build = (): McpServer => {
    const server = instrument(new McpServer({ name: member.name, version: member.version }), options);
    for (const [name, tool] of Object.entries(member.tools)) {
      server.registerTool(name, {}, (ctx) => act(tool.plan(scene()), ctx.mcpReq.signal));
    }
    return server;
  };
  if (member.transport === 'stdio') return void serveStdio(build);
  if (member.transport === 'stateful') {
    const session = new NodeStreamableHTTPServerTransport({ sessionIdGenerator: randomUUID });
    await build().connect(session);
    return (request, response) => void session.handleRequest(request, response);
  }
  const handle = toNodeHandler(createMcpHandler(build));
  return (request, response) => void handle(request, response);
}
