/** Starts the demo fleet and calls it with real clients: `run.js ENDPOINT DIRECTORY`. It ends when its parent does. */
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import path from 'node:path';
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { Client, StreamableHTTPClientTransport } from '@modelcontextprotocol/client';
import { StdioClientTransport } from '@modelcontextprotocol/client/stdio';
import { instrumentClient } from 'tailwatch-mcp';
import { startProvider } from '../music-provider';
import { agentsOf, anyOf, CLIENT_NAME, ENVIRONMENT, FLEET, logNormal, type DemoServer } from './fleet';
import { pastCalls, pastJobs, secondsToNextCall, sendHistory } from './history';
import { JOB_SERVERS, type JobServer, songLengthMs } from './job-servers';
import { SETTINGS } from './settings';

const [endpoint = '', directory = ''] = process.argv.slice(2);
const access = { TAILWATCH_TOKEN: process.env.TAILWATCH_TOKEN ?? '' };
const SERVER = fileURLToPath(new URL('server.js', import.meta.url));
const WRAPPER = fileURLToPath(new URL('../wrapper.js', import.meta.url));

const DRAIN_MS = 3_000;
const THINKING_MS = 5_000;

const jobClients: Client[] = [];
// Job servers must exit before their files are deleted. The others end with their standard input.
process.on(
  'disconnect',
  () => void Promise.allSettled(jobClients.map((client) => client.close())).then(() => process.exit()),
);

interface Instance {
  clients: Client[];
  stop?: () => void;
}

/** Resolves to the server's address at the proxy. */
async function startProxy({ name, options }: DemoServer, server: URL): Promise<string> {
  const config = path.join(directory, `${name}.json`);
  writeFileSync(config, JSON.stringify({ ...options, endpoint, environment: ENVIRONMENT }));
  const args = [
    WRAPPER,
    'proxy',
    '--listen',
    '0',
    '--upstream',
    server.origin,
    '--config',
    config,
    '--control',
  ];
  const proxy = spawn(process.execPath, args, { stdio: ['ignore', 'ignore', 'pipe'] });
  process.on('exit', () => proxy.kill('SIGKILL'));
  const origin = await new Promise<string>((resolve) =>
    createInterface(proxy.stderr).on('line', (line) => {
      const [, address] = /listening on (\S+)/.exec(line) ?? [];
      if (address) resolve(address);
    }),
  );
  return origin + server.pathname;
}

function agentFor(demo: DemoServer, name: string): Client {
  const modern = demo.sdk === 2 && demo.transport === 'stateless';
  const client = new Client(
    { name, version: '1.0.0' },
    { capabilities: { elicitation: { form: {} } }, ...(modern && { versionNegotiation: { mode: 'auto' } }) },
  );
  client.setRequestHandler('elicitation/create', () =>
    sleep(logNormal(THINKING_MS, 0.3), { action: 'accept', content: {} } as const),
  );
  return client;
}

async function connect(demo: DemoServer, instance: number, version = demo.version): Promise<Instance> {
  const args = [SERVER, demo.name, String(instance), version, endpoint];
  const clients = agentsOf(demo).map((name) => agentFor(demo, name));
  if (demo.transport === 'stdio') {
    await clients[0]!.connect(
      new StdioClientTransport({ command: process.execPath, args, env: access, stderr: 'ignore' }),
    );
    return { clients };
  }
  const pod = `${demo.name}-${version.replaceAll('.', '')}-${instance}`;
  const place = `k8s.pod.name=${pod},k8s.namespace.name=mcp,cloud.region=${instance % 2 ? 'us-east-1' : 'eu-west-1'}`;
  const env = { ...process.env, OTEL_RESOURCE_ATTRIBUTES: place };
  const child = spawn(process.execPath, args, { env, stdio: ['pipe', 'pipe', 'ignore'] });
  const [own] = (await once(createInterface(child.stdout), 'line')) as [string];
  const url = demo.isProxied ? await startProxy(demo, new URL(own)) : own;
  await Promise.all(clients.map((client) => client.connect(new StreamableHTTPClientTransport(new URL(url)))));
  // The fleet's token can only send spans, so the dashboard's own process sets the probe.
  if (demo.probe)
    process.send?.({ name: demo.name, environment: ENVIRONMENT, probe: { ...demo.probe, url } });
  return { clients, stop: () => void child.kill() };
}

async function keepCalling(demo: DemoServer, to: Instance, tool: string, perSecond: number): Promise<never> {
  for (;;) {
    // Timeouts and refusals are the point of the demo, and the dashboard is where they show.
    anyOf(to.clients)
      .callTool({ name: tool }, { timeout: demo.clientTimeoutMs, onprogress: () => {} })
      .catch(() => {});
    await sleep(secondsToNextCall(perSecond) * 1_000);
  }
}

async function keepStartingJobs({ runJob, perSecond }: JobServer, client: Client): Promise<never> {
  for (let nth = 0; ; nth++) {
    runJob(client, nth).catch(() => {});
    // The first few come at once, so that there is something to watch.
    await sleep(nth < 3 ? 700 : secondsToNextCall(perSecond) * 1_000);
  }
}

/** As in a rolling deploy, the new process takes the calls while the old one finishes its own. */
async function replace(
  first: Instance,
  demo: DemoServer,
  deploy: NonNullable<DemoServer['deploy']>,
): Promise<void> {
  await sleep(deploy.seconds * 1_000);
  const { stop } = first;
  Object.assign(first, await connect(demo, 0, deploy.version));
  await sleep(DRAIN_MS);
  stop?.();
}

/** Only a server that has reported can be given an owner, so one span of its history goes ahead. */
async function introduce(server: { name: string; version: string }, history: object[]): Promise<void> {
  const { name } = server;
  await sendHistory(server, history.slice(0, 1), endpoint);
  if (name in SETTINGS) process.send?.({ name, environment: ENVIRONMENT, ...SETTINGS[name] });
  await sendHistory(server, history.slice(1), endpoint);
}

async function startServer(demo: DemoServer): Promise<void> {
  const { instances = 1 } = demo;
  const running = await Promise.all(
    Array.from({ length: instances }, (_, instance) => connect(demo, instance)),
  );
  void introduce(demo, pastCalls(demo, Date.now()));
  for (const [tool, { perSecond }] of Object.entries(demo.tools)) {
    for (const to of running) void keepCalling(demo, to, tool, perSecond / instances);
  }
  if (demo.deploy) void replace(running[0]!, demo, demo.deploy);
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
  const client = new Client({ name: CLIENT_NAME, version: '1.0.0' }, server.clientOptions);
  jobClients.push(client);
  await client.connect(new StdioClientTransport({ command: process.execPath, args, env, stderr: 'ignore' }));
  void introduce(server, pastJobs(server, Date.now()));
  void keepStartingJobs(server, client);
}

/** Wraps a third party's server, and calls it from a client with a deadline and a breaker of its own. */
async function startWrapped(): Promise<void> {
  const everything = createRequire(import.meta.url).resolve(
    '@modelcontextprotocol/server-everything/dist/index.js',
  );
  const args = [
    WRAPPER,
    'wrap',
    '--name',
    'everything',
    '--endpoint',
    endpoint,
    '--environment',
    ENVIRONMENT,
    '--control',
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
    const asksTooMuch = Math.floor((Date.now() - began) / 30_000) % 10 === 5;
    const request = asksTooMuch
      ? { name: 'trigger-long-running-operation', arguments: { duration: 5, steps: 5 } }
      : { name: 'get-sum', arguments: { a: 1, b: 2 } };
    await client.callTool(request).catch(() => {});
  }
}

// Servers start one at a time, so that the first ones already show trouble while the rest start.
for (const demo of FLEET.slice(0, 4)) await startServer(demo);
for (const server of JOB_SERVERS) await startJobServer(server);
for (const demo of FLEET.slice(4)) await startServer(demo);
await startWrapped();
