import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';
import { Client as ClientV2, StreamableHTTPClientTransport as HttpV2 } from '@modelcontextprotocol/client';
import { StdioClientTransport as StdioV2 } from '@modelcontextprotocol/client/stdio';
import { Client as ClientV1 } from '@modelcontextprotocol/sdk/client/index.js';
import { SSEClientTransport } from '@modelcontextprotocol/sdk/client/sse.js';
import { StdioClientTransport as StdioV1 } from '@modelcontextprotocol/sdk/client/stdio.js';
import { StreamableHTTPClientTransport as HttpV1 } from '@modelcontextprotocol/sdk/client/streamableHttp.js';

export const SERVER = fileURLToPath(new URL('server.mjs', import.meta.url));

export const WRAPPER = fileURLToPath(new URL('../../dist/cli.js', import.meta.url));

export const SETUPS = [
  { sdk: 1, transport: 'stdio' },
  { sdk: 1, transport: 'stateful' },
  { sdk: 1, transport: 'stateless' },
  { sdk: 2, transport: 'stdio' },
  { sdk: 2, transport: 'modern-stdio' },
  { sdk: 2, transport: 'stateful' },
  { sdk: 2, transport: 'stateless' },
  { sdk: 2, transport: 'modern' },
];

const cleanups = [];

export function later(cleanup) {
  cleanups.push(cleanup);
}

export async function cleanUp() {
  for (const cleanup of cleanups.splice(0).toReversed()) await cleanup();
}

/** Starts the server's process. `output` collects what it writes. */
export function spawnServer({ env, ...setup }) {
  const child = spawn(process.execPath, [SERVER, JSON.stringify(setup)], { env: { ...env } });
  const output = { stdout: '', stderr: '' };
  for (const name of ['stdout', 'stderr']) child[name].on('data', (chunk) => (output[name] += chunk));
  child.stdin.on('error', () => {});
  const closed = once(child, 'close');
  later(() => child.kill('SIGKILL') && closed);
  return { child, output, closed };
}

export async function spawnHttpServer(setup) {
  const server = spawnServer(setup);
  const [url] = await once(createInterface(server.child.stdout), 'line');
  return { ...server, url };
}

/** A real client of the setup's SDK line. `wire` collects every message that it receives. */
export async function connect({ env, prepare, clientOptions, through = [], ...setup }, url?: string) {
  const v1 = setup.sdk === 1;
  const info = { name: setup.clientName ?? 'test-agent', version: '4.5.6' };
  const negotiation = setup.transport.startsWith('modern') ? { versionNegotiation: { mode: 'auto' } } : {};
  const client = v1
    ? new ClientV1(info, clientOptions)
    : new ClientV2(info, { ...negotiation, ...clientOptions });
  const stdio = {
    command: process.execPath,
    args: setup.args ?? [...through, SERVER, JSON.stringify(setup)],
    env,
    stderr: 'ignore',
  };
  const Http = setup.transport === 'sse' ? SSEClientTransport : v1 ? HttpV1 : HttpV2;
  const transport = url ? new Http(new URL(url)) : new (v1 ? StdioV1 : StdioV2)(stdio);
  prepare?.(client);
  await client.connect(transport);
  later(() => client.close());

  const wire = [];
  const { onmessage } = transport;
  transport.onmessage = (message, extra) => {
    wire.push(structuredClone(message));
    onmessage(message, extra);
  };
  const call = (name, args = {}, { _meta, ...options } = {}) => {
    const params = { name, arguments: args, _meta };
    return v1 ? client.callTool(params, undefined, options) : client.callTool(params, options);
  };
  const seen = async () => JSON.parse((await call('seen')).content[0].text);
  return { client, call, seen, wire, transport };
}

/** A server process and a client connected to it. */
export async function start(setup) {
  if (setup.transport.endsWith('stdio')) return connect(setup);
  const server = await spawnHttpServer(setup);
  return { ...server, ...(await connect(setup, server.url)) };
}

/** Speaks to a stdio server by hand, for tests that watch the process itself. */
export async function rawStdio(setup) {
  const server = spawnServer({ transport: 'stdio', ...setup });
  const lines = createInterface(server.child.stdout)[Symbol.asyncIterator]();
  let id = 0;
  const send = (method, params) =>
    server.child.stdin.write(`${JSON.stringify({ jsonrpc: '2.0', id: ++id, method, params })}\n`);
  const ask = async (method, params) => {
    send(method, params);
    return JSON.parse((await lines.next()).value);
  };
  await ask('initialize', {
    protocolVersion: '2025-11-25',
    capabilities: {},
    clientInfo: { name: 'raw', version: '1' },
  });
  return { ...server, send, ask };
}
