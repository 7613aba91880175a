/** Real MCP servers on loopback for probes to meet, with a record of what they saw. */
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { NodeStreamableHTTPServerTransport, toNodeHandler } from '@modelcontextprotocol/node';
import { McpServer as ServerV1 } from '@modelcontextprotocol/sdk/server/mcp.js';
import { SSEServerTransport } from '@modelcontextprotocol/sdk/server/sse.js';
import { StreamableHTTPServerTransport } from '@modelcontextprotocol/sdk/server/streamableHttp.js';
import { createMcpHandler, McpServer as ServerV2 } from '@modelcontextprotocol/server';
import { z } from 'zod';
import { later } from '../../shim/test/support/harness';

export const probeOf = (url, more = {}) => ({ url, everyMs: 1_000, timeoutMs: 30_000, ...more });

function listenerOf({ sdk, transport }, build, sessions) {
  const Transport = sdk === 1 ? StreamableHTTPServerTransport : NodeStreamableHTTPServerTransport;
  if (transport.startsWith('modern'))
    return toNodeHandler(createMcpHandler(build, transport === 'modern only' ? { legacy: 'reject' } : {}));
  if (transport === 'sse')
    return async (request, response) => {
      const id = new URL(request.url, 'http://localhost').searchParams.get('sessionId');
      if (id) return sessions.get(id).handlePostMessage(request, response);
      if (request.method !== 'GET') return response.writeHead(405).end();
      const session = new SSEServerTransport('/messages', response);
      sessions.set(session.sessionId, session);
      response.on('close', () => sessions.delete(session.sessionId));
      await build().connect(session);
    };
  return async (request, response) => {
    let session = sessions.get(request.headers['mcp-session-id']);
    if (!session) {
      session = new Transport({
        sessionIdGenerator: transport === 'stateful' ? randomUUID : undefined,
        onsessioninitialized: (id) => sessions.set(id, session),
        onsessionclosed: (id) => sessions.delete(id),
      });
      await build().connect(session);
    }
    await session.handleRequest(request, response);
  };
}

/** Set `before` on the result to answer requests in the server's place: it returns whether it did. */
export async function startProbed({ sdk = 2, transport = 'modern', prepare = (server) => server } = {}) {
  const state = { requests: [], calls: [], sessions: new Map(), sockets: new Set(), before: undefined };
  const build = () => {
    const server = prepare(new (sdk === 1 ? ServerV1 : ServerV2)({ name: 'probed', version: '1.0.0' }));
    const shape = { query: z.string() };
    server.registerTool('search', { inputSchema: sdk === 1 ? shape : z.object(shape) }, ({ query }) => {
      state.calls.push(query);
      return { content: [{ type: 'text', text: query }], isError: query.endsWith('fail') };
    });
    server.registerTool('hang', {}, () => new Promise(() => {}));
    return server;
  };
  const listener = listenerOf({ sdk, transport }, build, state.sessions);
  const server = createServer((request, response) => {
    state.requests.push(request);
    if (!state.before?.(request, response)) void listener(request, response);
  });
  // The server never closes an idle socket, so one that a probe leaves open stays counted.
  server.keepAliveTimeout = 0;
  server.on('connection', (socket) => {
    state.sockets.add(socket.on('close', () => state.sockets.delete(socket)));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  later(() => server.close().closeAllConnections());
  return Object.assign(state, { url: `http://127.0.0.1:${server.address().port}/mcp` });
}
