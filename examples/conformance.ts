/** A server with the tools that the MCP conformance suite asks for. With SHIM set, it is instrumented and guarded. */
import { randomUUID } from 'node:crypto';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { McpServer } from '@modelcontextprotocol/sdk/server/mcp.js';
import { StreamableHTTPServerTransport } from '@modelcontextprotocol/sdk/server/streamableHttp.js';
import { instrument } from 'tailwatch-mcp';
import { z } from 'zod';

const say = (text: string): { content: { type: 'text'; text: string }[] } => ({
  content: [{ type: 'text', text }],
});

function build(): McpServer {
  const server = new McpServer({ name: 'conformance', version: '1.0.0' }, { capabilities: { logging: {} } });
  if (process.env.SHIM) instrument(server, { timeoutMs: 30_000, breaker: true });
  const about = { description: 'For the conformance suite.' };

  server.registerTool('test_simple_text', about, () => say('Some text.'));
  server.registerTool('test_error_handling', about, () =>
    Promise.reject(new Error('This tool always fails')),
  );
  server.registerTool('test_tool_with_progress', about, async ({ _meta, sendNotification }) => {
    for (const progress of [0, 50, 100]) {
      await sendNotification({
        method: 'notifications/progress',
        params: { progressToken: _meta?.progressToken ?? 0, progress, total: 100 },
      });
      await sleep(50);
    }
    return say('Done.');
  });
  server.registerTool('test_tool_with_logging', about, async ({ sendNotification }) => {
    for (const data of ['started', 'working', 'finished']) {
      await sendNotification({ method: 'notifications/message', params: { level: 'info', data } });
      await sleep(50);
    }
    return say('Done.');
  });
  server.registerTool(
    'test_sampling',
    { ...about, inputSchema: { prompt: z.string() } },
    async ({ prompt }, { requestId }) => {
      const messages = [{ role: 'user', content: { type: 'text', text: prompt } } as const];
      return say(
        JSON.stringify(
          await server.server.createMessage({ messages, maxTokens: 100 }, { relatedRequestId: requestId }),
        ),
      );
    },
  );
  server.registerTool(
    'test_elicitation',
    { ...about, inputSchema: { message: z.string() } },
    async ({ message }, { requestId }) => {
      const requestedSchema = {
        type: 'object',
        properties: { username: { type: 'string' }, email: { type: 'string' } },
      } as const;
      return say(
        JSON.stringify(
          await server.server.elicitInput({ message, requestedSchema }, { relatedRequestId: requestId }),
        ),
      );
    },
  );
  server.registerResource('text', 'test://static-text', about, ({ href }) => ({
    contents: [{ uri: href, mimeType: 'text/plain', text: 'Some text.' }],
  }));
  server.registerPrompt('test_simple_prompt', about, () => ({
    messages: [{ role: 'user', content: { type: 'text', text: 'Some text.' } }],
  }));
  return server;
}

const sessions = new Map<unknown, StreamableHTTPServerTransport>();

async function sessionFor(id: unknown): Promise<StreamableHTTPServerTransport> {
  const known = sessions.get(id);
  if (known) return known;
  const session: StreamableHTTPServerTransport = new StreamableHTTPServerTransport({
    sessionIdGenerator: randomUUID,
    onsessioninitialized: (own) => void sessions.set(own, session),
  });
  await build().connect(session);
  return session;
}

const listener = createServer((request, response) => {
  void sessionFor(request.headers['mcp-session-id']).then((session) =>
    session.handleRequest(request, response),
  );
});
listener.listen(Number(process.env.PORT ?? 3000), '127.0.0.1', () => {
  console.log(`http://127.0.0.1:${(listener.address() as AddressInfo).port}/mcp`);
});
