/** Starts the demo fleet and calls it with real clients: `run.js ENDPOINT DIRECTORY`. It ends when its parent does. */
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createRequire } from 'node:module';
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { Client, StreamableHTTPClientTransport } from '@modelcontextprotocol/client';
import { StdioClientTransport } from '@modelcontextprotocol/client/stdio';
import { instrumentClient } from 'tailwatch-mcp';
import { startProvider } from '../music-provider';
import { CLIENT_NAME, ENVIRONMENT, FLEET, type Member } from './fleet';
import { pastCalls, pastJobs, secondsToNextCall, sendHistory } from './history';
import { JOB_SERVERS, type JobServer, songLengthMs } from './job-servers';

const [endpoint = '', directory = ''] = process.argv.slice(2);
const access = { TAILWATCH_TOKEN: process.env.TAILWATCH_TOKEN ?? '' };
const SERVER = fileURLToPath(new URL('server.js', import.meta.url));

const DRAIN_MS = 3_000;

const jobClients: Client[] = [];
// The other servers follow, since their standard input ends. These must be gone before their files are deleted.
process.on(
  'disconnect',
  () => void Promise.allSettled(jobClients.map((client) => client.close())).then(() => process.exit()),
);

interface Instance {
  client: Client;
  stop?: () => void;
}

async function connect(member: Member, instance: number, version = member.version): Promise<Instance> {
  const args = [SERVER, member.name, String(instance), version, endpoint];
  const modern = member.sdk === 2 && member.transport === 'stateless';
  const client = new Client(
    { name: CLIENT_NAME, version: '1.0.0' },
    modern ? { versionNegotiation: { mode: 'auto' } } : {},
  );
  if (member.transport === 'stdio') {
    await client.connect(
      new StdioClientTransport({ command: process.execPath, args, env: access, stderr: 'ignore' }),
    );
    return { client };
  }
  const child = spawn(process.execPath, args, { stdio: ['pipe', 'pipe', 'ignore'] });
  const [url] = (await once(createInterface(child.stdout), 'line')) as [string];
  await client.connect(new StreamableHTTPClientTransport(new URL(url)));
  return { client, stop: () => void child.kill() };
}

async function keepCalling(member: Member, to: Instance, tool: string, perSecond: number): Promise<never> {
  for (;;) {
    // Timeouts and refusals are the point of the demo, and the dashboard is where they show.
    to.client
      .callTool({ name: tool }, { timeout: member.clientTimeoutMs, onprogress: () => {} })
      .catch(() => {});
    await sleep(secondsToNextCall(perSecond) * 1_000);
  }
}

async function keepStartingJobs({ drive, perSecond }: JobServer, client: Client): Promise<never> {
  for (let nth = 0; ; nth++) {
    drive(client, nth).catch(() => {});
    // The first few come at once, so that there is something to watch.
    await sleep(nth < 3 ? 700 : secondsToNextCall(perSecond) * 1_000);
  }
}

/** As a rolling deploy does it: the new process takes the calls, and the old one finishes its own. */
async function replace(
  first: Instance,
  member: Member,
  deploy: NonNullable<Member['deploy']>,
): Promise<void> {
  await sleep(deploy.seconds * 1_000);
  const { stop } = first;
  Object.assign(first, await connect(member, 0, deploy.version));
  await sleep(DRAIN_MS);
  stop?.();
}

async function startMember(member: Member): Promise<void> {
  const { instances = 1 } = member;
  const running = await Promise.all(
    Array.from({ length: instances }, (_, instance) => connect(member, instance)),
  );
  void sendHistory(member, pastCalls(member, Date.now()), endpoint);
  for (const [tool, { perSecond }] of Object.entries(member.tools)) {
    for (const to of running) void keepCalling(member, to, tool, perSecond / instances);
  }
  if (member.deploy) void replace(running[0]!, member, member.deploy);
}

const provider = await startProvider(songLengthMs);

async function startJobServer(server: JobServer): Promise<void> {
  const args = [fileURLToPath(new URL(`../${server.name}.js`, import.meta.url))];
  const env = {
    ...access,
    TAILWATCH_ENDPOINT: endpoint,
    TAILWATCH_ENVIRONMENT: ENVIRONMENT,
    XDG_STATE_HOME: directory,
    PROVIDER_URL: provider.url,
  };
  const client = new Client({ name: CLIENT_NAME, version: '1.0.0' });
  jobClients.push(client);
  await client.connect(new StdioClientTransport({ command: process.execPath, args, env, stderr: 'ignore' }));
  void sendHistory(server, pastJobs(server, Date.now()), endpoint);
  void keepStartingJobs(server, client);
}

/** A third party's server behind the wrapper, called by a client with a deadline and a breaker of its own. */
async function startWrapped(): Promise<void> {
  const wrapper = fileURLToPath(new URL('../wrapper.js', import.meta.url));
  const everything = createRequire(import.meta.url).resolve(
    '@modelcontextprotocol/server-everything/dist/index.js',
  );
  const args = [
    wrapper,
    'wrap',
    '--name',
    'everything',
    '--endpoint',
    endpoint,
    '--environment',
    ENVIRONMENT,
    '--',
    process.execPath,
    everything,
  ];
  const client = new Client({ name: 'planner', version: '1.0.0' });
  instrumentClient(client, { endpoint, timeoutMs: 2_000, breaker: { failures: 3, cooldownMs: 20_000 } });
  await client.connect(
    new StdioClientTransport({ command: process.execPath, args, env: access, stderr: 'ignore' }),
  );
  for (const began = Date.now(); ; await sleep(secondsToNextCall(0.5) * 1_000)) {
    // For half a minute in every five, it asks for more than its own deadline allows.
    const overreaches = Math.floor((Date.now() - began) / 30_000) % 10 === 5;
    const request = overreaches
      ? { name: 'trigger-long-running-operation', arguments: { duration: 5, steps: 5 } }
      : { name: 'get-sum', arguments: { a: 1, b: 2 } };
    await client.callTool(request).catch(() => {});
  }
}

// One at a time, so that the first servers' story is under way while the rest start.
for (const member of FLEET.slice(0, 4)) await startMember(member);
for (const server of JOB_SERVERS) await startJobServer(server);
for (const member of FLEET.slice(4)) await startMember(member);
await startWrapped();
