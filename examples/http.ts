/** A stateless HTTP server on SDK 2.x, in front of the service at UPSTREAM_URL. */
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { toNodeHandler } from '@modelcontextprotocol/node';
import { createMcpHandler, McpServer } from '@modelcontextprotocol/server';
import { instrument, toToolError } from 'tailwatch-mcp';
import { z } from 'zod';

const upstream = process.env.UPSTREAM_URL ?? 'http://127.0.0.1:8080';

// This runs for every request. The breaker and the exporter belong to the process, so they outlive it.
function build(): McpServer {
  const server = new McpServer({ name: 'stock', version: '1.0.0' });
  instrument(server, { timeoutMs: 2_000, breaker: { failureRatio: 0.2 } });

  server.registerTool(
    'stock_level',
    { description: 'How many of an item are in stock.', inputSchema: z.object({ item: z.string() }) },
    async ({ item }, ctx) => {
      const query = new URLSearchParams({ item }).toString();
      const response = await fetch(`${upstream}/stock?${query}`, { signal: ctx.mcpReq.signal });
      if (!response.ok) return toToolError(response);
      return { content: [{ type: 'text', text: await response.text() }] };
    },
  );
  return server;
}

const handle = toNodeHandler(createMcpHandler(build));
const listener = createServer((request, response) => void handle(request, response));
listener.listen(Number(process.env.PORT ?? 3000), '127.0.0.1', () => {
  console.log(`http://127.0.0.1:${(listener.address() as AddressInfo).port}/mcp`);
});
