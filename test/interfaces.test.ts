/** What scripts, Prometheus and agents get from a real process. */
import { spawnSync } from 'node:child_process';
import { readdirSync, readFileSync, rmSync } from 'node:fs';
import { validate } from '@readme/openapi-parser';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { OPERATIONS as LIST } from '../lib/api/operations';
import { cleanUp, connect } from '../shim/test/support/harness';
import { startDashboard } from './support/command';
import { startListener } from './support/listener';
import { nameOf, ROUTES } from './support/routes';
import { setScene } from './support/scene';
import { many, request, span } from './support/spans';
import { scratch } from './support/store';

const OPERATIONS = Object.fromEntries(LIST.map((one) => [nameOf(one), one]));
const data = scratch();
let dashboard, scene, alert;

beforeAll(async () => {
  dashboard = await startDashboard(['--data', data]);
  scene = await setScene(dashboard);
});
afterAll(async () => {
  await cleanUp();
  await dashboard.stop();
  rmSync(data, { recursive: true });
});

const fired = () =>
  expect.poll(async () => ([alert] = (await dashboard.get('/api/v1/alerts')).alerts)).not.toEqual([]);
const scrape = async () => (await fetch(`${dashboard.url}/metrics`)).text();

test('the OpenAPI document is valid, and has every JSON route', async () => {
  const document = await dashboard.get('/api/openapi.json');
  const described = Object.entries(document.paths).flatMap(([route, methods]) =>
    Object.keys(methods).map((method) => `${method.toUpperCase()} ${route}`),
  );
  const served = ROUTES.filter((route) => / \/api\/(?!openapi)/.test(route));
  expect(described.toSorted()).toEqual(served.toSorted());
  expect(await validate(document)).toMatchObject({ valid: true });
});

test("the schemas stay out of the browser's scripts", () => {
  const chunks = new URL('../.next/static/chunks/', import.meta.url);
  const scripts = readdirSync(chunks).filter((file) => file.endsWith('.js'));
  expect(scripts.length).toBeGreaterThan(5);
  expect(scripts.filter((file) => /_zod|drizzle:/.test(readFileSync(new URL(file, chunks), 'utf8')))).toEqual(
    [],
  );
});

test('real answers have the keys that the document gives, and no others', async () => {
  await fired();
  const checked = new Set();
  const ask = async (route, values = {}, body?: object, query = '') => {
    const [method, template] = route.split(' ');
    const all = { name: scene.name, tool: scene.tool, ...values };
    const response = await fetch(
      dashboard.url + template.replace(/\{(\w+)\}/g, (_, key) => encodeURIComponent(all[key])) + query,
      {
        method,
        headers: { 'content-type': 'application/json' },
        ...(body && { body: JSON.stringify(body) }),
      },
    );
    const answer = await response.json();
    expect([route, response.status, OPERATIONS[route].answer.safeParse(answer).error?.issues]).toEqual([
      route,
      200,
      undefined,
    ]);
    checked.add(route);
    return answer;
  };
  const rule = { rule: 'latency_spike', server: 'docs', severity: 'warning' };
  const channel = { name: 'hook', type: 'webhook', url: (await startListener()).url };
  await ask('PUT /api/v1/rules/{id}', await ask('POST /api/v1/rules', {}, rule), rule);
  await ask(
    'POST /api/v1/rules/replay',
    {},
    { rule: 'timeout_spike' },
    `?server=${encodeURIComponent(scene.name)}`,
  );
  const saved = await ask(
    'PUT /api/v1/channels/{id}',
    await ask('POST /api/v1/channels', {}, channel),
    channel,
  );
  await ask('POST /api/v1/channels/{id}/test', saved);
  await ask('PUT /api/v1/servers/{name}/settings', {}, { probe: { url: channel.url } });
  await ask('PUT /api/v1/servers/{name}/settings', {}, { owner: 'payments', objective: { target: '99%' } });
  await ask('POST /api/v1/servers/{name}/probes/test');
  await ask('POST /api/v1/tokens', {}, { name: 'scripts', scope: 'read' });
  await ask('POST /api/v1/silences', {}, { server: 'other', reason: 'moving', minutes: 5 });
  await ask('GET /api/v1/calls/{id}', (await ask('GET /api/v1/calls')).calls[0]);
  await ask('POST /api/v1/alerts/{id}/notes', alert, { text: 'Looking' });
  await ask('GET /api/v1/alerts/{id}', alert);
  await ask('POST /api/v1/servers/{name}/overrides', {}, { timeoutMs: 900, minutes: 5, reason: 'hangs' });
  await ask('GET /api/v1/servers/{name}/overrides/preview', {}, undefined, '?circuit=open');
  await ask('GET /api/v1/control', {}, undefined, `?server=${encodeURIComponent(scene.name)}`);
  await ask('GET /api/v1/servers/{name}/jobs/{id}', { name: 'docs', id: scene.jobId });
  await ask('GET /api/v1/servers/{name}', { name: 'docs' });
  await ask('POST /api/v1/changes', {}, { watch: [{ url: '/api/v1/servers', version: '' }] });
  await ask(
    'GET /api/v1/advice',
    {},
    undefined,
    `?${new URLSearchParams({ server: scene.name, tool: scene.tool })}`,
  );
  for (const route of Object.keys(OPERATIONS).filter((one) => one.startsWith('GET') && !one.endsWith('{id}')))
    if (!/(preview|control)$/.test(route)) await ask(route);
  expect(Object.keys(OPERATIONS).filter((route) => OPERATIONS[route].answer && !checked.has(route))).toEqual(
    [],
  );
});

test.each(['outcome=slow', 'minMs=-1', 'cursor=1', 'trace=xyz', 'limit=0', 'form=yesterday'])(
  '%s gets a 400 that names the parameter',
  async (query) => {
    const response = await fetch(`${dashboard.url}/api/v1/calls?${query}`);
    const [parameter] = query.split('=');
    expect([response.status, await response.json()]).toEqual([
      400,
      { parameter, error: expect.stringContaining(parameter) },
    ]);
  },
);

test.each([
  ['DELETE', '/api/v1/servers', 'GET, HEAD'],
  ['OPTIONS', '/api/v1/rules', 'GET, HEAD, POST'],
  ['GET', '/api/v1/rules/x', 'PUT, DELETE'],
  ['PUT', '/api/v1/rules/replay', 'POST'],
  ['GET', '/mcp', 'POST'],
  ['PUT', '/mcp', 'POST'],
])('%s %s gets a 405 that allows %s', async (method, path, allow) => {
  const response = await fetch(dashboard.url + path, { method });
  expect([response.status, response.headers.get('allow'), await response.json()]).toEqual([
    405,
    allow,
    { error: expect.any(String) },
  ]);
});

test.for([
  { sdk: 1, transport: 'stateless' },
  { sdk: 2, transport: 'modern' },
])('a client of SDK $sdk gets the same figures from /mcp as the API gives', async (setup) => {
  await fired();
  const { client, call } = await connect(setup, `${dashboard.url}/mcp`);
  const { tools } = await client.listTools();
  expect(tools.filter(({ annotations }) => annotations.readOnlyHint).map(({ name }) => name)).toEqual([
    'fleet_health',
    'explain_incident',
    'failing_calls',
    'running_jobs',
    'error_budgets',
    'timeout_advice',
  ]);
  const ask = async (...args) => (await call(...args)).structuredContent;

  const [{ name, calls, timeouts, timeoutRate, p99Ms }] = (await dashboard.get('/api/v1/servers?range=1d'))
    .servers;
  expect((await ask('fleet_health', { range: '1d' })).servers.items[0]).toMatchObject({
    name,
    calls,
    timeouts,
    timeoutRate,
    p99Ms,
    alertId: alert.id,
  });
  expect((await ask('explain_incident')).suspects[0]).toMatchObject({
    dimension: 'version',
    value: scene.version,
  });
  expect(await ask('failing_calls', { server: name, limit: 2 })).toMatchObject({
    count: 20,
    items: [{ outcome: 'timeout' }, {}],
  });
  expect((await ask('running_jobs')).jobs.items).toMatchObject([{ id: scene.jobId, name: 'song' }]);
  const [{ verdict, timeoutMs }] = (await dashboard.get(`/api/v1/servers/${encodeURIComponent(name)}/advice`))
    .advice;
  expect((await ask('error_budgets', { server: name })).objectives.items).toMatchObject([
    { target: 0.99, owner: 'payments' },
  ]);
  expect((await ask('timeout_advice', { server: name })).items).toMatchObject([{ verdict, timeoutMs }]);
  expect(await call('fleet_health', { range: 'ever' })).toMatchObject({
    isError: true,
    content: [{ text: expect.stringContaining('range must') }],
  });
});

test('metrics have bounded labels, and no counter falls when a caller overrules a server', async () => {
  const outer = span({
    end: Date.now(),
    kind: 3,
    outcome: 'client_timeout',
    with: { 'tailwatch.server.name': 'wide' },
  });
  const inner = span({ end: Date.now(), traceId: outer.traceId, parentSpanId: outer.spanId });
  await dashboard.send(request([inner], 'wide'));
  await dashboard.send(request([outer], 'agent'));
  await dashboard.send(
    request(
      many(80, (at) => ({ end: Date.now(), tool: `tool${at}` })),
      'wide',
    ),
  );
  const text = await scrape();
  const counter = (tool, outcome) =>
    `tailwatch_calls_total{server="wide",environment="default",tool="${tool}",outcome="${outcome}"}`;
  expect(text.split('\n')).toEqual(
    expect.arrayContaining([
      `${counter('search', 'ok')} 1`,
      `${counter('search', 'client_timeout')} 1`,
      `${counter('(other)', 'ok')} 31`,
      'tailwatch_running_jobs{server="docs",environment="default"} 1',
    ]),
  );
  expect(text.match(/^tailwatch_calls_total\{server="wide".*outcome="ok"/gm)).toHaveLength(51);
  expect(text).toMatch(/^tailwatch_timeout_ratio\{server="server <img.*\\"写真\\".* 0\.\d+$/m);
});

const hasPromtool = !spawnSync('promtool', ['--version']).error;
test.runIf(hasPromtool || process.env.TAILWATCH_TEST_ALL)('promtool accepts the metrics', async () => {
  const input = await scrape();
  expect(input).toContain('tailwatch_call_duration_seconds_bucket');
  expect(spawnSync('promtool', ['check', 'metrics'], { input, encoding: 'utf8' })).toMatchObject({
    status: 0,
    stdout: '',
    stderr: '',
  });
});
