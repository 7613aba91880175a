/** A server whose job tools were written by hand. Declaring them is all that Tailwatch needs. */
import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { McpServer } from '@modelcontextprotocol/sdk/server/mcp.js';
import { StdioServerTransport } from '@modelcontextprotocol/sdk/server/stdio.js';
import { instrument } from 'tailwatch-mcp';
import { z } from 'zod';

const server = new McpServer({ name: 'exports', version: '1.0.7' });

instrument(server, {
  timeoutMs: 2_000,
  jobs: [
    {
      name: 'export',
      start: 'create_export',
      get: 'export_status',
      wait: 'await_export',
      idPath: 'export.id',
      idArgument: 'export_id',
      statePath: 'export.status',
      final: { ready: ['AVAILABLE'] },
    },
  ],
});

const EXPORT_MS = Number(process.env.EXPORT_MS) || 15_000;
const readyAt = new Map<string, number>();

function describe(id: string): { content: { type: 'text'; text: string }[] } {
  const at = readyAt.get(id);
  if (at === undefined) throw new Error('No such export');
  const status = Date.now() >= at ? 'AVAILABLE' : 'BUILDING';
  return { content: [{ type: 'text', text: JSON.stringify({ export: { id, status } }) }] };
}

server.registerTool('create_export', { description: 'Start an export.' }, () => {
  const id = randomUUID();
  readyAt.set(id, Date.now() + EXPORT_MS * (0.5 + Math.random()));
  return describe(id);
});

const inputSchema = { export_id: z.string() };
server.registerTool(
  'export_status',
  { description: 'Check on an export.', inputSchema },
  ({ export_id: id }) => describe(id),
);
server.registerTool(
  'await_export',
  { description: 'Wait up to 10 s for an export.', inputSchema },
  async ({ export_id: id }, { signal }) => {
    await sleep(Math.min(10_000, Math.max(0, (readyAt.get(id) ?? 0) - Date.now() + 1)), undefined, {
      signal,
    });
    return describe(id);
  },
);

await server.connect(new StdioServerTransport());
