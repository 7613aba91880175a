/**
 * A scripted agent runs a six-step plan against four real servers, one of which hangs. It does so twice: with one
 * global timeout and backoff, and with the guard. TIME_SCALE shrinks every duration, as a test does.
 */
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { Client } from '@modelcontextprotocol/client';
import { StdioClientTransport } from '@modelcontextprotocol/client/stdio';
import { McpServer } from '@modelcontextprotocol/server';
import { serveStdio } from '@modelcontextprotocol/server/stdio';
import { availability, instrumentClient } from 'tailwatch-mcp';

const scaled = (ms: number): number => ms * (Number(process.env.TIME_SCALE) || 1);
const DEGRADED = 'billing';
const PLAN = ['crm', 'billing', 'search', 'billing', 'billing', 'mail'];

type Step = (server: string, client: Client) => Promise<'done' | 'failed' | 'skipped'>;

function serve(name: string): void {
  serveStdio(() => {
    const server = new McpServer({ name, version: '1.0.0' });
    server.registerTool('work', {}, async ({ mcpReq: { signal } }) => {
      await sleep(name === DEGRADED ? 3_600_000 : scaled(200), undefined, { signal });
      return { content: [] };
    });
    return server;
  });
}

async function runPlan(label: string, prepare: (client: Client) => Client, step: Step): Promise<void> {
  const clients = new Map(
    [...new Set(PLAN)].map((name) => [name, prepare(new Client({ name: 'planner', version: '1.0.0' }))]),
  );
  const args = (name: string): string[] => [fileURLToPath(import.meta.url), name];
  const env = { TIME_SCALE: process.env.TIME_SCALE ?? '' };
  await Promise.all(
    Array.from(clients, ([name, client]) =>
      client.connect(new StdioClientTransport({ command: process.execPath, args: args(name), env })),
    ),
  );

  const began = performance.now();
  const results = [];
  for (const server of PLAN) results.push(`${server} ${await step(server, clients.get(server)!)}`);
  console.log(`${label}: ${((performance.now() - began) / 1_000).toFixed(1)} s (${results.join(', ')})`);
  await Promise.all(Array.from(clients.values(), (client) => client.close()));
}

/** This is the usual way: one generous timeout, and two retries with backoff. */
const withRetries: Step = async (_server, client) => {
  for (const pauseMs of [0, 1_000, 2_000]) {
    await sleep(scaled(pauseMs));
    if (await client.callTool({ name: 'work' }, { timeout: scaled(10_000) }).catch(() => false))
      return 'done';
  }
  return 'failed';
};

/** This planner asks the guard first, and so leaves an unavailable server out. */
const withGuard: Step = async (server, client) => {
  if (availability().some((one) => one.server === server && !one.available)) return 'skipped';
  return (await client.callTool({ name: 'work' })).isError ? 'failed' : 'done';
};

if (process.argv[2]) serve(process.argv[2]);
else {
  await runPlan('Global timeout and backoff', (client) => client, withRetries);
  const guard = { timeoutMs: scaled(2_000), breaker: { failures: 2 }, environment: 'development' };
  await runPlan('Guard', (client) => instrumentClient(client, guard), withGuard);
}
