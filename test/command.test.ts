import { once } from 'node:events';
import { rmSync } from 'node:fs';
import http from 'node:http';
import { OTLPTraceExporter as JsonExporter } from '@opentelemetry/exporter-trace-otlp-http';
import { OTLPTraceExporter as ProtobufExporter } from '@opentelemetry/exporter-trace-otlp-proto';
import { resourceFromAttributes } from '@opentelemetry/resources';
import { SimpleSpanProcessor, TracerProvider } from '@opentelemetry/sdk-trace';
import { afterAll, afterEach, beforeAll, describe, expect, test } from 'vitest';
import { cleanUp, later, start } from '../shim/test/support/harness';
import { startReceiver } from '../shim/test/support/receiver';
import { runCommand, startDashboard } from './support/command';
import { statusIn } from './support/post';
import { many, request, span } from './support/spans';
import { createDatabase, ENGINES, occurred, scratch } from './support/store';

const directory = scratch();
afterEach(cleanUp);
afterAll(() => rmSync(directory, { recursive: true }));

describe('a running dashboard', () => {
  let dashboard;
  beforeAll(async () => (dashboard = await startDashboard(['--data', `${directory}/a b`])));
  afterAll(() => dashboard.stop());

  test('gives its advice to the command, whose check fails on a limit that cuts good calls', async () => {
    const advise = async (...args) => {
      const { output, closed } = runCommand(['advise', '--url', ` ${dashboard.url}/ `, ...args]);
      const [code] = await closed;
      return { code, ...output };
    };
    const send = (name, timeouts) => {
      const fields = (at) => (at < timeouts ? { ms: 1_000, outcome: 'timeout' } : { outcome: 'ok' });
      const spans = many(400, (at) => ({
        end: Date.now() - 3_600_000,
        with: { 'tailwatch.limit_ms': 1_000 },
        ...fields(at),
      }));
      return dashboard.send(request(spans, name, { 'deployment.environment.name': 'ci' }));
    };
    await Promise.all([send('tight', 20), send('fine', 0)]);
    const [table, json, unknown] = await Promise.all([
      advise('--check', '--environment', 'CI'),
      advise('--check', '--json', '--server', 'fine'),
      advise('--check', '--server', 'typo'),
    ]);
    expect(table).toEqual({
      code: 1,
      stdout: expect.stringMatching(
        /^SERVER .*\ntight +ci +search +400 +- +1 s +Raise to 2 s +The limit cuts 20 of 400 calls\nfine .*Keep 1 s\n$/,
      ),
      stderr: 'tailwatch: good calls are cut off by 1 limit: tight search\n',
    });
    expect([json.code, JSON.parse(json.stdout).advice]).toMatchObject([0, [{ verdict: 'keep' }]]);
    expect([unknown.code, unknown.stderr]).toEqual([2, 'tailwatch: no server named "typo" has reported\n']);
  });

  test('is healthy, and answers only to loopback names', async () => {
    const statusFor = async (host) => {
      const [response] = await once(
        http.get(`${dashboard.url}/api/health`, { headers: { host } }),
        'response',
      );
      return response.resume().statusCode;
    };
    const hosts = [
      'LocalHost:1',
      '127.0.0.1',
      '[::1]:4318',
      'example.test',
      '127.0.0.1.example.test',
      'localhost@example.test',
    ];
    expect(await Promise.all(hosts.map(statusFor))).toEqual([200, 200, 200, 403, 403, 403]);
  });

  test.each([
    ['json', JsonExporter, 'none'],
    ['protobuf', ProtobufExporter, 'gzip'],
  ])("takes spans from OpenTelemetry's %s exporter", async (name, Exporter, compression) => {
    const exporter = new Exporter({ url: `${dashboard.url}/v1/traces`, compression });
    const resource = resourceFromAttributes({ 'service.name': name });
    const provider = new TracerProvider({
      resource,
      spanProcessors: [new SimpleSpanProcessor({ exporter })],
    });
    const attributes = {
      'mcp.method.name': 'tools/call',
      'gen_ai.tool.name': '検索',
      'error.type': 'timeout',
      'tailwatch.limit_ms': 250,
      list: [1],
    };
    const now = Date.now();
    provider
      .getTracer('test')
      .startSpan('call', { kind: 1, attributes, startTime: now - 250 })
      .end(now);
    await provider.shutdown();
    expect((await dashboard.get(`/api/v1/servers/${name}`)).tools).toMatchObject([
      { name: '検索', timeoutRate: 1, p99Ms: 250, limitMs: 250 },
    ]);
  });

  test('refuses an export to a wrong path, and the status page says so under its sender', async () => {
    const body = request([span({ end: Date.now() })], 'astray');
    for (const path of ['/', '/status', '/v1/traces/v1/traces', '/api/v1/traces', '/otlp']) {
      const response = await dashboard.send(body, path);
      expect([response.status, await statusIn(response)]).toEqual([
        404,
        { code: 5, message: `spans must be sent to /v1/traces, not to ${path}`, encoding: 'json' },
      ]);
    }
    for (const signal of ['metrics', 'logs']) {
      const init = { method: 'POST', headers: { 'content-type': 'application/x-protobuf' } };
      expect(await statusIn(await fetch(`${dashboard.url}/v1/${signal}`, init))).toEqual({
        code: 5,
        message: `Tailwatch takes no ${signal}, only spans, at /v1/traces`,
        encoding: 'protobuf',
      });
    }
    expect((await fetch(dashboard.url, { method: 'POST', body: 'x' })).status).toBe(404);
    const { sources } = await dashboard.get('/api/v1/status');
    expect(sources.filter(({ rejected }) => rejected > 0)).toMatchObject([
      { service: 'astray', accepted: 0, rejected: 5, lastRejection: expect.stringContaining('/v1/traces') },
    ]);
    expect((await dashboard.send(body, '/V1/Traces')).status).toBe(200);
  });

  test('takes a batch of 2,000 spans with long prompts', async () => {
    const spans = many(2_000, { end: Date.now(), with: { 'gen_ai.prompt': 'x'.repeat(30_000) } });
    expect((await dashboard.send(request(spans, 'wordy'))).status).toBe(200);
    expect((await dashboard.get('/api/v1/servers/wordy')).calls).toBe(2_000);
  });

  test('takes stray slashes, and names of any shape', async () => {
    for (const name of ['acme/files', '50%25 <b>"off"</b>?#', '100%']) {
      expect((await dashboard.send(request([span({ end: Date.now() })], name), '//v1/traces/')).status).toBe(
        200,
      );
      const path = `/servers/${encodeURIComponent(name)}`;
      expect(await dashboard.get(`/api/v1${path}/`)).toMatchObject({ name, calls: 1 });
      expect((await dashboard.get(`/api/v1${path}/advice`)).advice).toMatchObject([
        { verdict: 'insufficient_data', timeoutMs: null },
      ]);
      expect(await (await fetch(dashboard.url + path)).text()).toContain('1 call in 5 min');
    }
  });

  test('names what is wrong with a request', async () => {
    const ask = async (route, init) => {
      const response = await fetch(dashboard.url + route, init);
      return [response.status, await response.json()];
    };
    expect(await ask('/api/v1/servers?from=yesterday')).toMatchObject([400, { parameter: 'from' }]);
    expect(await ask('/api/v1/servers/%00')).toMatchObject([
      404,
      { error: expect.stringContaining('no server named') },
    ]);
    expect(await ask('/api/v1/servers/%E0')).toMatchObject([
      400,
      { error: expect.stringContaining('percent-encoded') },
    ]);
    const body = new Blob([Buffer.alloc(65 << 20, ' ')]).stream();
    const upload = { method: 'POST', headers: { 'content-type': 'application/json' }, body, duplex: 'half' };
    expect(await ask('/v1/traces', upload)).toMatchObject([
      413,
      { message: expect.stringContaining('64 MiB') },
    ]);
    // These reuse its connection.
    for (let count = 0; count < 3; count++) expect(await ask('/api/health')).toEqual([200, { status: 'ok' }]);
  });

  test("counts a call once when the shim and the SDK's built-in tracing both report it", async () => {
    const env = { APPLICATION_TRACES: `${dashboard.url}/v1/traces` };
    const { call } = await start({
      sdk: 2,
      transport: 'stdio',
      builtInTracing: true,
      env,
      options: { endpoint: dashboard.url },
    });
    const ignored = async () => (await dashboard.get('/api/v1/servers')).ingest.ignored;
    await call('echo', { value: 'x' });
    // Its spans for initialize, initialized and the call.
    await expect.poll(ignored).toBe(3);
    await expect.poll(async () => (await dashboard.get('/api/v1/servers/fixture')).calls).toBe(1);
    expect((await fetch(`${dashboard.url}/api/v1/servers/application`)).status).toBe(404);
  });

  test("marks a killed server's running call as lost", async () => {
    const { call, child } = await start({
      sdk: 1,
      transport: 'stateful',
      options: { endpoint: dashboard.url, name: 'doomed' },
    });
    void call('stubborn', { gate: 'never' }).catch(() => {});
    await expect
      .poll(async () => (await dashboard.get('/api/v1/running')).calls)
      .toMatchObject([{ server: 'doomed', tool: 'stubborn', progress: null }]);
    child.kill('SIGKILL');
    await expect
      .poll(async () => occurred(await dashboard.get('/api/v1/servers/doomed')), {
        interval: 500,
        timeout: 50_000,
      })
      .toEqual({ lost: 1 });
  });

  test('keeps a second one away from its port and its data', async () => {
    const samePort = runCommand(['--port', new URL(dashboard.url).port, '--data', `${directory}/other`]);
    const sameData = runCommand(['--port', '0', '--data', `${directory}/a b/`]);
    expect(await Promise.all([samePort.closed, sameData.closed])).toEqual([
      [1, null],
      [1, null],
    ]);
    expect(samePort.output.stderr).toContain('is in use: choose another with --port');
    expect(sameData.output.stderr).toContain('another Tailwatch is using');
  });
});

test.each(ENGINES)('what %s acknowledged survives kill -9, and SIGTERM is a clean exit', async (engine) => {
  const where =
    engine === 'pglite'
      ? [['--data', `${directory}/killed`]]
      : [[], { env: { DATABASE_URL: await createDatabase() } }];
  const first = await startDashboard(...where);
  const batch = request(many(300, { end: Date.now() }));
  const { status } = await first.send(batch);
  await first.stop('SIGKILL');
  expect(status).toBe(200);

  const second = await startDashboard(...where);
  later(() => second.stop());
  expect((await second.get('/api/v1/servers/docs')).calls).toBe(300);
  await second.send(batch);
  expect((await second.get('/api/v1/servers/docs')).calls).toBe(300);
  expect(await second.stop()).toEqual([0, null]);
  expect(second.output.stderr).toBe('');
});

test('a database that cannot be reached is named without its password', async () => {
  const { closed, output } = runCommand(['--port', '0'], {
    env: { DATABASE_URL: 'postgres://me:hunter2@127.0.0.1:1/watch' },
  });
  expect(await closed).toEqual([1, null]);
  expect(output.stderr).toMatch(/^tailwatch: cannot use Postgres at 127\.0\.0\.1:1\/watch: .*ECONNREFUSED/);
  expect(output.stderr).not.toContain('hunter2');
});

test('the dashboard traces its own requests when asked', async () => {
  const receiver = await startReceiver();
  const env = { TAILWATCH_TRACE_ENDPOINT: receiver.endpoint, OTEL_BSP_SCHEDULE_DELAY: '50' };
  const dashboard = await startDashboard(['--data', `${directory}/traced`], { env });
  later(() => dashboard.stop());
  await dashboard.get('/api/health');
  expect((await receiver.first('GET /api/health')).resource['service.name']).toBe('tailwatch');
});
