/** Probes in real dashboards: who may set one, what is kept secret, and two replicas. */
import { rmSync, writeFileSync } from 'node:fs';
import { afterAll, test } from 'vitest';
import { cleanUp, later } from '../../shim/test/support/harness';
import { runCommand, startDashboard } from '../support/command';
import { startListener } from '../support/listener';
import { startProbed } from '../support/probed';
import { createDatabase, ENGINES, scratch } from '../support/store';

afterAll(cleanUp);

function configure(servers) {
  const directory = scratch();
  later(() => rmSync(directory, { recursive: true }));
  writeFileSync(`${directory}/a.yaml`, JSON.stringify({ servers }));
  return { directory, config: ['--config', `${directory}/a.yaml`] };
}

test.concurrent(
  'an admin sets a probe, which pages with its reason and gives no secret away',
  { timeout: 180_000 },
  async ({ expect }) => {
    const [hook, server, other] = await Promise.all([startListener(), startProbed(), startProbed()]);
    const password = 'the password';
    const { directory, config } = configure([
      { server: 'filed', probe: { url: server.url, every: '1s', headers: { 'x-key': '${KEY}' } } },
    ]);
    const env = { KEY: 'MARKER-FILE', TAILWATCH_ADMIN_PASSWORD: password, TAILWATCH_WEBHOOK_URL: hook.url };
    const dashboard = await startDashboard(['--data', `${directory}/data`, ...config], {
      env: { ...env, TAILWATCH_LOG_LEVEL: 'info' },
    });
    later(() => dashboard.stop('SIGKILL'));
    const signIn = { method: 'POST', redirect: 'manual', body: new URLSearchParams({ password }) };
    const cookie = (await fetch(`${dashboard.url}/sign-in`, signIn)).headers.get('set-cookie').split(';')[0];
    const seen = [];
    const ask = async (route, body?: object, headers = { cookie, origin: dashboard.url }) => {
      const [method, path] = route.split(' ');
      const response = await fetch(dashboard.url + path, {
        method,
        headers: { ...headers, 'content-type': 'application/json' },
        ...(body && { body: JSON.stringify(body) }),
      });
      seen.push(await response.text());
      return { status: response.status, ...(path.startsWith('/api') && { body: JSON.parse(seen.at(-1)) }) };
    };
    const [SET, TRY] = ['PUT /api/v1/servers/billing/settings', 'POST /api/v1/servers/billing/probes/test'];
    const probe = {
      url: `${server.url.replace('//', '//me:MARKER-PASSWORD@')}?key=MARKER-URL`,
      every: '1s',
      headers: { 'X-Key': 'MARKER-HEADER' },
      tool: 'search',
      arguments: { query: 'MARKER-ARGUMENT' },
    };

    for (const scope of ['read', 'ingest']) {
      const { token } = (await ask('POST /api/v1/tokens', { name: scope, scope })).body;
      for (const route of [SET, TRY])
        expect((await ask(route, { probe }, { authorization: `Bearer ${token}` })).status).toBe(403);
    }
    expect((await ask(TRY, { probe })).body).toMatchObject({ passed: true, tools: 2 });
    expect((await ask('GET /api/v1/servers')).body.servers.map(({ name }) => name)).toEqual(['filed']);
    expect((await ask(SET, { probe })).body).toEqual({ server: 'billing', environment: 'default' });
    expect((await ask(SET.replace('billing', 'filed'), { probe })).status).toBe(409);
    expect((await ask(TRY.replace('billing', 'filed'))).body.passed).toBe(true);
    expect(server.requests.some(({ headers }) => headers['x-key'] === 'MARKER-FILE')).toBe(true);

    // Neither a trial nor an edit takes the secrets to another address.
    for (const name of ['billing', 'filed'])
      await ask(TRY.replace('billing', name), { probe: { url: other.url } });
    expect(other.requests.length).toBeGreaterThan(0);
    expect(JSON.stringify(other.requests.map(({ headers }) => headers))).not.toMatch(/MARKER|Basic/);

    server.before = ({ url, headers }, response) =>
      response.writeHead(401).end(JSON.stringify([url, headers]));
    await expect.poll(() => hook.about('billing')).toEqual(['alert.firing']);
    const { data } = hook.requests.find(({ json }) => json.data.server === 'billing').json;
    expect(data.summary).toMatch(/^\d+ probes failed in a row: HTTP 401/);
    expect((await ask('GET /api/v1/servers/billing')).body.status).toMatchObject({
      kind: 'failing',
      reason: expect.stringContaining('HTTP 401'),
    });
    expect((await ask('GET /api/v1/servers/billing/probes')).body.probe).toMatchObject({
      state: 'failing',
      hasHeaders: true,
      lastFailure: { kind: 'unauthorized' },
    });
    const pages = ['/', '/servers/billing', '/servers/filed', '/status', '/metrics', `/alerts/${data.id}`];
    for (const path of pages) expect((await ask(`GET ${path}`)).status).toBe(200);

    await ask(SET, { probe: null });
    await expect.poll(() => hook.about('billing')).toEqual(['alert.firing', 'alert.resolved']);
    expect((await ask(`GET /api/v1/alerts/${data.id}`)).status).toBe(200);
    await ask(`GET /alerts/${data.id}`);
    expect(seen.at(-1)).toContain('probes failed in a row');
    expect(await dashboard.stop()).toEqual([0, null]);
    const check = runCommand(['check', ...config], { env });
    await check.closed;
    expect(JSON.parse(check.output.stdout).servers).toMatchObject([{ probe: { hasHeaders: true } }]);
    const told = [seen, hook.requests.map(({ body }) => body), dashboard.output, check.output];
    expect(JSON.stringify(told)).not.toContain('MARKER');
  },
);

test
  .runIf(ENGINES.includes('postgres'))
  .concurrent('of two replicas one probes, and the other takes over when it stops', async ({ expect }) => {
    const server = await startProbed();
    const { config } = configure([
      {
        server: 'docs',
        probe: { url: server.url, every: '1s', tool: 'search', arguments: { query: '${ME}' } },
      },
    ]);
    const DATABASE_URL = await createDatabase();
    const pair = await Promise.all(
      ['0', '1'].map((ME) => startDashboard(config, { env: { DATABASE_URL, ME } })),
    );
    for (const replica of pair) later(() => replica.stop('SIGKILL'));
    await expect.poll(() => server.calls.length).toBeGreaterThanOrEqual(3);
    const [first] = server.calls;
    await pair[first].stop();
    await expect.poll(() => server.calls.at(-1)).not.toBe(first);
    expect(server.calls.join('')).toMatch(/^(0+1+|1+0+)$/);
    expect(await pair[1 - first].get('/api/v1/servers/docs/probes')).toMatchObject({ failed: 0, uptime: 1 });
    expect(pair.map(({ output }) => output.stderr)).toEqual(['', '']);
  });
