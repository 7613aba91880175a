/** A stdio server on SDK 1.x, with a deadline, a breaker and progress. */
import { setTimeout as sleep } from 'node:timers/promises';
import { McpServer } from '@modelcontextprotocol/sdk/server/mcp.js';
import { StdioServerTransport } from '@modelcontextprotocol/sdk/server/stdio.js';
import { instrument, reporter } from 'tailwatch-mcp';
import { z } from 'zod';

const server = new McpServer({ name: 'printer', version: '1.0.0' });

instrument(server, {
  timeoutMs: 2_000,
  breaker: { failures: 5, cooldownMs: 30_000 },
  tools: { render: { timeoutMs: 30_000 } },
});

server.registerTool(
  'render',
  { description: 'Render a document.', inputSchema: { pages: z.number().int().min(1).max(100) } },
  async ({ pages }, extra) => {
    const { progress } = reporter(extra);
    for (let page = 1; page <= pages; page++) {
      // The signal fires at the deadline, and when the caller cancels.
      await sleep(300, undefined, { signal: extra.signal });
      await progress({ progress: page, total: pages, message: `page ${page} of ${pages}` });
    }
    return { content: [{ type: 'text', text: `Rendered ${pages} pages.` }] };
  },
);

await server.connect(new StdioServerTransport());
