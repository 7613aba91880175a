/** Runs the recipes of docs/frameworks.md, as the page has them, against the real frameworks and a real dashboard. */
import { once } from 'node:events';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import path from 'node:path';
import { Client } from '@modelcontextprotocol/sdk/client/index.js';
import { StdioClientTransport } from '@modelcontextprotocol/sdk/client/stdio.js';
import { StreamableHTTPClientTransport } from '@modelcontextprotocol/sdk/client/streamableHttp.js';
import { afterAll, beforeAll, test } from 'vitest';
import { FRAMEWORKS } from '../../components/connect/snippets';
import { cleanUp, later } from '../../shim/test/support/harness';
import { startReceiver } from '../../shim/test/support/receiver';
import { startDashboard } from '../support/command';
import { ENV, installFrameworks, makeProject, startIn } from '../support/frameworks';

const PAGE = readFileSync(new URL('../../docs/frameworks.md', import.meta.url), 'utf8');
const DEFAULT_ENDPOINT = 'http://127.0.0.1:4318';
const SERVER_URL = 'https://search.internal/mcp';
const TIMED_OUT = /Tool .?"hang.?" timed out after/;
const UNAVAILABLE = /is unavailable for \d+ s because its recent calls failed/;
/** A success, the three timeouts that open the circuit, and a call that it refuses. */
const PLAN = ['find', 'hang', 'hang', 'hang', 'hang'];
const patiently = { timeout: 60_000 };

beforeAll(installFrameworks, 600_000);
afterAll(cleanUp);

function blocksOf(heading) {
  const section = PAGE.split(/^#+ /m).find((text) => text.startsWith(`${heading}\n`));
  return [...section.matchAll(/^```\w+\n(.*?)\n```$/gms)].map((match) => match[1]);
}

/** Points a recipe at this test's receiver, and shortens its deadline: for the tool that hangs, or on a command line for all. */
function adapt(code, endpoint) {
  // Without the address, the shim would report to whatever has the default port.
  if (!code.includes(DEFAULT_ENDPOINT)) throw new Error(`The recipe has no endpoint:\n${code}`);
  return code
    .replaceAll(DEFAULT_ENDPOINT, endpoint)
    .replace('timeoutMs: 10_000,', '$& tools: { hang: { timeoutMs: 200 } },')
    .replace('--timeout-ms 10000', '--timeout-ms 2500');
}

const TOOLS = `
  server.registerTool('find', {}, () => ({ content: [{ type: 'text', text: 'found it' }] }));
  server.registerTool('hang', {}, () => new Promise(() => {}));`;
const serving = (handler) => `
  import { createServer } from 'node:http';
  import { toNodeHandler } from '@modelcontextprotocol/node';
  const http = createServer(toNodeHandler(${handler}));
  http.listen(0, '127.0.0.1', () => console.log('http://127.0.0.1:' + http.address().port + '/mcp'));`;
const searchServer = (isHttp, shim) => `
  import { createMcpHandler, McpServer } from '@modelcontextprotocol/server';
  import { serveStdio } from '@modelcontextprotocol/server/stdio';
  import { instrument } from 'tailwatch-mcp';
  function build() {
    const server = new McpServer({ name: 'search', version: '1.0.0' });
    ${shim ? `instrument(server, ${JSON.stringify(shim)});` : ''}
    ${TOOLS}
    return server;
  }
  ${isHttp ? serving('createMcpHandler(build)') : "serveStdio(build); process.stdin.on('end', () => process.exit());"}`;

async function startHttp(project, file, expect, env) {
  const { output } = startIn(project, ['node', file], env);
  await expect.poll(() => output.stdout || output.stderr, patiently).toMatch(/^http:.*\n/);
  return { url: output.stdout.trim(), output };
}

/** How each framework's agent loop calls a tool, the object that a user might try to instrument, and how a failure shows. */
const AGENTS = {
  'Vercel AI SDK': {
    call: `tools[name].execute({}, { toolCallId: '1', messages: [] })`,
    own: 'client',
    close: 'client.close()',
    failure: { isError: true },
  },
  'OpenAI Agents': {
    call: `import('@openai/agents').then(async ({ getAllMcpTools, RunContext }) =>
      (await getAllMcpTools([server])).find((tool) => tool.name === name).invoke(new RunContext(), '{}'))`,
    own: 'server',
    close: 'server.close()',
    failure: { type: 'text' },
  },
  LangChain: {
    call: `tools.find((tool) => tool.name.endsWith(name)).invoke({ type: 'tool_call', id: '1', name, args: {} })
      .then(({ status, content }) => ({ status, content }))`,
    own: `globalThis.adapter = new (await import('@langchain/mcp-adapters')).MCPAdapter({ servers: { unused: { command: 'unused', args: [] } } })`,
    close: `typeof client === 'undefined' ? adapter.close() : client.close()`,
    failure: { status: 'error' },
  },
  Mastra: {
    call: `tools['search_' + name].execute({}, {})`,
    own: 'mcp',
    close: 'mcp.disconnect()',
    failure: { threw: true },
  },
};

async function runAgent(expect, heading, at, endpoint, { edit = (code) => code, shim } = {}) {
  const recipe = edit(blocksOf(heading)[at]);
  const isHttp = recipe.includes(SERVER_URL);
  const server = { 'search.mjs': searchServer(isHttp, shim) };
  const url = isHttp && (await startHttp(makeProject(server), 'search.mjs', expect)).url;
  const { call, own, close } = AGENTS[heading];
  const agent = `
    ${adapt(recipe.includes('guard') ? `${blocksOf('Agents')[0]}\n${recipe}` : recipe, endpoint).replace(SERVER_URL, url)}
    const [shim, results] = [await import('tailwatch-mcp'), []];
    for (const name of ${JSON.stringify(PLAN)}) results.push(await ${call}.catch((error) => ({ threw: true, message: error.message })));
    let refusal;
    try { shim.instrumentClient(${own}, { endpoint: '${endpoint}' }); } catch (error) { refusal = error.message; }
    await (${close});
    await shim.flush(30_000);
    console.log(JSON.stringify({ results, refusal }));`;
  const { output, closed } = startIn(makeProject({ ...server, 'agent.mjs': agent }), ['node', 'agent.mjs']);
  expect((await closed)[0], output.stderr).toBe(0);
  expect(output.stderr).not.toMatch(/tailwatch-mcp: (WARNING|a call may go unrecorded)|MaxListeners/);
  return JSON.parse(output.stdout.trim().split('\n').at(-1));
}

function expectPlan(expect, results) {
  expect(results.map((result) => JSON.stringify(result))).toEqual(
    [/found it/, TIMED_OUT, TIMED_OUT, TIMED_OUT, UNAVAILABLE].map((words) => expect.stringMatching(words)),
  );
}

async function expectSpans(expect, receiver, timeout, client) {
  const calls = () =>
    [...receiver.calls('find'), ...receiver.calls('hang')].map(({ attributes }) => attributes);
  await expect.poll(calls).toMatchObject(
    ['ok', timeout, timeout, timeout, 'rejected'].map((outcome) => ({
      'tailwatch.outcome': outcome,
      'tailwatch.server.name': 'search',
      ...(client && { 'tailwatch.client.name': client }),
    })),
  );
}

const version1 = (code) => code.replaceAll('@ai-sdk/mcp', '@ai-sdk/mcp-1');
const RECIPES = [
  ...Object.keys(AGENTS).flatMap((heading) => blocksOf(heading).map((_, at) => [heading, at + 1, ''])),
  ...[0, 1].map((at) => ['Vercel AI SDK', at + 1, ' on version 1', version1]),
];

test.concurrent.for(RECIPES)('%s, recipe %i%s', async ([heading, number, , edit], { expect }) => {
  const at = number - 1;
  const receiver = await startReceiver();
  const { results, refusal } = await runAgent(expect, heading, at, receiver.endpoint, { edit });
  expectPlan(expect, results);
  for (const result of results.slice(1)) expect(result).toMatchObject(AGENTS[heading].failure);
  const isWrapped = blocksOf(heading)[at].includes("'wrap'");
  await expectSpans(expect, receiver, isWrapped ? 'timeout' : 'client_timeout', 'support-bot');
  expect(refusal).toContain(`docs/frameworks.md#${heading.toLowerCase().replaceAll(' ', '-')}`);
});

test.concurrent('the dashboard counts a call once, under the agent, if the server has the shim too', async ({
  expect,
}) => {
  const data = mkdtempSync(path.join(tmpdir(), 'tailwatch-frameworks-'));
  later(() => rmSync(data, { recursive: true }));
  const dashboard = await startDashboard(['--data', data]);
  later(() => dashboard.stop());
  await runAgent(expect, 'Vercel AI SDK', 0, dashboard.url, { shim: { endpoint: dashboard.url } });
  const calls = async () =>
    (await dashboard.get('/api/v1/calls')).calls
      .filter(({ tool }) => tool)
      .map(({ server, client, outcome }) => `${server} ${client} ${outcome}`)
      .toSorted();
  const outcomes = ['client_timeout', 'client_timeout', 'client_timeout', 'ok', 'rejected'];
  await expect.poll(calls).toEqual(outcomes.map((outcome) => `search support-bot ${outcome}`));
});

test.for(Object.values(FRAMEWORKS))(
  'the dashboard’s recipe for $label is the page’s',
  ({ imports, code }, { expect }) => {
    expect(PAGE).toContain(`${imports.join('\n')}\n\n${code}`);
  },
);

async function callThrough(transport, plan = PLAN) {
  const client = new Client({ name: 'host', version: '1' });
  await client.connect(transport);
  later(() => client.close());
  const results = [];
  for (const name of plan) results.push(await client.callTool({ name, arguments: {} }));
  return results;
}

async function freePort() {
  const server = createServer();
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const { port } = server.address();
  await once(server.close(), 'close');
  return port;
}

const fastmcpServer = (endpoint, start) => `
  import { FastMCP } from 'fastmcp';
  import { instrument } from 'tailwatch-mcp';
  const server = new FastMCP({ name: 'search', version: '1.0.0' });
  server.addTool({ name: 'find', execute: async () => 'found it' });
  server.addTool({ name: 'hang', execute: () => new Promise(() => {}) });
  try { instrument(server, { endpoint: '${endpoint}' }); } catch (error) { console.error(error.message); }
  await server.start(${JSON.stringify(start)});
  console.error('started');`;

const commandOf = (line) => `node_modules/.bin/${line}`.split(/[\s\\]+/);

test.concurrent.for([{ stateless: false }, { stateless: true }])(
  'fastmcp behind the proxy: %j',
  async ({ stateless }, { expect }) => {
    const receiver = await startReceiver();
    const port = await freePort();
    const start = { transportType: 'httpStream', httpStream: { host: '127.0.0.1', port, stateless } };
    const project = makeProject({ 'search.mjs': fastmcpServer(receiver.endpoint, start) });
    const server = startIn(project, ['node', 'search.mjs']);
    await expect.poll(() => server.output.stderr, patiently).toContain('started');
    expect(server.output.stderr).toContain('docs/frameworks.md#fastmcp');
    const line = adapt(blocksOf('fastmcp')[0], receiver.endpoint)
      .replace(':8080', `:${port}`)
      .replace(':8000', ':0');
    const { output } = startIn(project, commandOf(line));
    const address = () => /127\.0\.0\.1:\d+/.exec(output.stderr + output.stdout)?.[0];
    await expect.poll(address, patiently).toBeDefined();
    expectPlan(
      expect,
      await callThrough(new StreamableHTTPClientTransport(new URL(`http://${address()}/mcp`))),
    );
    await expectSpans(expect, receiver, 'timeout', !stateless && 'host');
  },
);

test.concurrent('fastmcp under the wrapper', async ({ expect }) => {
  const receiver = await startReceiver();
  const cwd = makeProject({ 'search.mjs': fastmcpServer(receiver.endpoint, { transportType: 'stdio' }) });
  const [command, ...args] = commandOf(adapt(blocksOf('fastmcp')[1], receiver.endpoint));
  expectPlan(
    expect,
    await callThrough(new StdioClientTransport({ command, args, cwd, env: ENV, stderr: 'ignore' })),
  );
  await expectSpans(expect, receiver, 'timeout', 'host');
});

const routeOf = (recipe, endpoint) =>
  adapt(recipe, endpoint).replace('// Register your tools here.', TOOLS) + serving('{ fetch: handler }');

test.concurrent('mcp-handler', async ({ expect }) => {
  const receiver = await startReceiver();
  const project = makeProject({ 'route.mjs': routeOf(blocksOf('mcp-handler')[0], receiver.endpoint) });
  const { url, output } = await startHttp(project, 'route.mjs', expect);
  expectPlan(expect, await callThrough(new StreamableHTTPClientTransport(new URL(url))));
  await expectSpans(expect, receiver, 'timeout');
  expect(output.stderr).toBe('');
});

test.concurrent('servers that keep mcp-handler’s default name are not merged', async ({ expect }) => {
  const receiver = await startReceiver();
  const route = routeOf(blocksOf('mcp-handler')[0].replace(/^.*serverInfo.*$/m, ''), receiver.endpoint);
  for (const env of [{}, { VERCEL_PROJECT_PRODUCTION_URL: 'docs.example.com' }]) {
    const project = makeProject({ 'route.mjs': route, 'package.json': '{ "name": "shop" }' });
    const { url, output } = await startHttp(project, 'route.mjs', expect, env);
    await callThrough(new StreamableHTTPClientTransport(new URL(url)), ['find']);
    await expect.poll(() => output.stderr).toContain('give createMcpHandler a serverInfo');
  }
  await expect
    .poll(() => receiver.calls('find').map(({ attributes }) => attributes['tailwatch.server.name']))
    .toEqual(['shop', 'docs.example.com']);
});
