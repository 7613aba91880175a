/** The same local work in two forms, on SDK 2.x: a call with progress for a few pages, and a job for many. */
import { setTimeout as sleep } from 'node:timers/promises';
import { McpServer } from '@modelcontextprotocol/server';
import { serveStdio } from '@modelcontextprotocol/server/stdio';
import { instrument, type Progress, registerJob, reporter } from 'tailwatch-mcp';
import { z } from 'zod';

const PAGE_MS = Number(process.env.PAGE_MS) || 2_000;

async function render(
  pages: number,
  signal: AbortSignal,
  progress: (update: Progress) => unknown,
): Promise<void> {
  for (let page = 1; page <= pages; page++) {
    await progress({ progress: page, total: pages, message: `page ${page} of ${pages}` });
    await sleep(PAGE_MS * (0.5 + Math.random()), undefined, { signal });
  }
}

serveStdio(() => {
  const server = instrument(new McpServer({ name: 'reports', version: '2.0.3' }));

  server.registerTool(
    'preview_report',
    { description: 'Render the first three pages of the report.' },
    async (ctx) => {
      await render(3, ctx.mcpReq.signal, reporter(ctx).progress);
      return { content: [{ type: 'text', text: 'Rendered 3 pages.' }] };
    },
  );

  registerJob(server, {
    name: 'report',
    startTool: 'render_report',
    description: 'Render the whole report.',
    inputSchema: z.object({ pages: z.number().int().min(1).max(100).default(10) }),
    maxRunning: 3,
    async run({ pages }, { progress, signal }) {
      await render(pages, signal, progress);
      return { pages };
    },
  });
  return server;
});
