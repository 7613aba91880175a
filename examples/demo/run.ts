/** Starts the demo fleet and calls it with real clients: `run.js ENDPOINT`. It ends when its parent does. */
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { Client, StreamableHTTPClientTransport } from '@modelcontextprotocol/client';
import { StdioClientTransport } from '@modelcontextprotocol/client/stdio';
import { CLIENT_NAME, FLEET, type Member } from './fleet';
import { secondsToNextCall, sendHistory } from './history';

const endpoint = process.argv[2] ?? 'http://127.0.0.1:4318';
const SERVER = fileURLToPath(new URL('server.js', import.meta.url));

// The servers follow, since their standard input ends.
process.on('disconnect', () => process.exit());

async function connect(member: Member, instance: number): Promise<Client> {
  const args = [SERVER, member.name, String(instance), endpoint];
  const modern = member.sdk === 2 && member.transport === 'stateless';
  const client = new Client(
    { name: CLIENT_NAME, version: '1.0.0' },
    modern ? { versionNegotiation: { mode: 'auto' } } : {},
  );
  if (member.transport === 'stdio') {
    await client.connect(new StdioClientTransport({ command: process.execPath, args, stderr: 'ignore' }));
  } else {
    const child = spawn(process.execPath, args, { stdio: ['pipe', 'pipe', 'ignore'] });
    const [url] = (await once(createInterface(child.stdout), 'line')) as [string];
    await client.connect(new StreamableHTTPClientTransport(new URL(url)));
  }
  return client;
}

async function keepCalling(member: Member, client: Client, tool: string, perSecond: number): Promise<never> {
  for (;;) {
    // Timeouts and refusals are the point of the demo, and the dashboard is where they show.
    client
      .callTool({ name: tool }, { timeout: member.clientTimeoutMs, onprogress: () => {} })
      .catch(() => {});
    await sleep(secondsToNextCall(perSecond) * 1_000);
  }
}

// One at a time, so that the first servers' story is under way while the rest start.
for (const member of FLEET) {
  const { instances = 1 } = member;
  const clients = await Promise.all(
    Array.from({ length: instances }, (_, instance) => connect(member, instance)),
  );
  const historyEnds = Date.now();
  for (const [tool, { perSecond }] of Object.entries(member.tools)) {
    for (const client of clients) void keepCalling(member, client, tool, perSecond / instances);
  }
  void sendHistory(member, endpoint, historyEnds);
}
