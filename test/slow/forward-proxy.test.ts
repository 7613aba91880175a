/** Every outbound request gets through a proxy, to names that only the proxy knows. */
import { once } from 'node:events';
import { readFileSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { createServer as createSecureServer } from 'node:https';
import { buffer } from 'node:stream/consumers';
import { gunzipSync } from 'node:zlib';
import { afterAll, afterEach, describe, expect, test, vi } from 'vitest';
import { send } from '../../lib/alerts/message/send';
import { Connection } from '../../lib/ingest/probes/connection';
import { resolveDestination } from '../../shim/src/export/destination';
import { postBlocking } from '../../shim/src/export/post-blocking';
import { send as sendSpans } from '../../shim/src/export/send';
import { cleanUp, later, rawStdio } from '../../shim/test/support/harness';
import { wrapUrl } from '../../shim/test/support/remote';
import { makeCertificate } from '../support/certificate';
import { runCommand, startDashboard } from '../support/command';
import { startForwardProxy } from '../support/forward-proxy';
import { createDatabase, scratch } from '../support/store';

vi.setConfig({ testTimeout: 120_000 });

const directory = scratch();
const [SITE, CLIENT] = ['secure.test', 'client.test'].map((name) => makeCertificate(directory, name));
afterAll(() => rmSync(directory, { recursive: true }));
afterEach(async () => {
  vi.unstubAllEnvs();
  await cleanUp();
});

/** `plain.test` and `secure.test` behind a proxy. They note each request, and answer one of MCP with a result. */
async function startSites(tls) {
  const requests = [];
  const handle = async (request, response) => {
    const { url, headers } = request;
    const bytes = await buffer(request);
    const body = String(headers['content-encoding'] === 'gzip' ? gunzipSync(bytes) : bytes);
    requests.push({ url: `${headers.host}${url}`, headers, body });
    const { id } = url === '/mcp' && body ? JSON.parse(body) : {};
    const info = {
      protocolVersion: '2025-11-25',
      capabilities: {},
      serverInfo: { name: 'far', version: '1' },
    };
    const result = { ...info, content: [{ type: 'text', text: 'from afar' }] };
    response
      .setHeader('content-type', 'application/json')
      .end(JSON.stringify({ jsonrpc: '2.0', id, result }));
  };
  const pem = readFileSync(SITE);
  const ports = {};
  const servers = {
    'plain.test': createServer(handle),
    'secure.test': createSecureServer({ key: pem, cert: pem, ...tls }, handle),
  };
  for (const [name, server] of Object.entries(servers)) {
    await once(server.listen(0, '127.0.0.1'), 'listening');
    later(() => server.close().closeAllConnections());
    ports[name] = server.address().port;
  }
  return {
    requests,
    ports,
    proxy: await startForwardProxy(ports),
    urls: () => requests.map(({ url }) => url),
  };
}

const setEnv = (env) =>
  Object.entries({ NO_PROXY: '', no_proxy: '', https_proxy: '', ...env }).forEach((pair) =>
    vi.stubEnv(...pair),
  );
const WRONG_PASSWORD = expect.stringMatching(
  /^the proxy in \w+ answered HTTP 407: its credentials are missing or wrong$/,
);

describe('the dashboard', () => {
  test('its channels, heartbeat, probes, traces and commands get out', async () => {
    const { proxy, ports, urls, requests } = await startSites();
    const config = {
      channels: [{ name: 'hook', type: 'webhook', url: 'https://secure.test/hook' }],
      servers: [{ server: 'far', probe: { url: 'https://secure.test/mcp', every: '5s' } }],
    };
    writeFileSync(`${directory}/config.yaml`, JSON.stringify(config));
    const env = { ...proxy.env, NODE_EXTRA_CA_CERTS: SITE, TAILWATCH_ADMIN_PASSWORD: 'the password' };
    const dashboard = await startDashboard(['--config', `${directory}/config.yaml`], {
      env: {
        ...env,
        DATABASE_URL: await createDatabase(),
        TAILWATCH_HEARTBEAT_URL: 'http://plain.test/alive',
        TAILWATCH_TRACE_ENDPOINT: 'https://secure.test',
        OTEL_BSP_SCHEDULE_DELAY: '50',
      },
    });
    later(() => dashboard.stop('SIGKILL'));
    ports['dashboard.test'] = Number(new URL(dashboard.url).port);
    const run = async (line, more) => {
      const { closed, output } = runCommand([...line.split(' '), '--url', 'http://dashboard.test'], {
        env: { ...env, ...more },
      });
      await closed;
      return (output.stdout + output.stderr).trim();
    };
    const TAILWATCH_TOKEN = await run('token --name test --scope admin');
    expect(await run('advise', { TAILWATCH_TOKEN })).toMatch(/^SERVER +ENVIRONMENT/);
    expect(await run('advise', proxy.wrongEnv)).toMatch(
      /^tailwatch: .*HTTP 407: its credentials are missing or wrong$/,
    );

    const headers = { authorization: `Bearer ${TAILWATCH_TOKEN}`, 'content-type': 'application/json' };
    const { channels } = await (await fetch(`${dashboard.url}/api/v1/channels`, { headers })).json();
    await fetch(`${dashboard.url}/api/v1/channels/${encodeURIComponent(channels[0].id)}/test`, {
      method: 'POST',
      headers,
      body: '{}',
    });
    await expect
      .poll(urls)
      .toEqual(
        expect.arrayContaining([
          'secure.test/hook',
          'secure.test/mcp',
          'secure.test/v1/traces',
          'plain.test/alive',
        ]),
      );
    expect(requests.filter((request) => request.headers['proxy-authorization'])).toEqual([]);
  });

  test("a proxy's failure is named as the proxy's, without its password", async () => {
    const { proxy } = await startSites();
    const probe = (url) => new Connection(new URL(url), {}).fetch(url).catch(({ message }) => message);
    setEnv(proxy.wrongEnv);
    for (const url of ['http://plain.test', 'https://secure.test']) {
      expect((await send({ url })).failure).toEqual(WRONG_PASSWORD);
      expect(await probe(url)).toEqual(WRONG_PASSWORD);
    }
    setEnv(proxy.env);
    expect(await send({ url: 'https://other.test' })).toEqual({
      failure: 'the proxy in HTTPS_PROXY answered HTTP 403',
      wasSent: false,
    });
    expect(await send({ url: 'http://other.test' })).toMatchObject({ status: 403, proxy: 'http_proxy' });
    expect((await send({ url: 'https://secure.test' })).failure).toBe('DEPTH_ZERO_SELF_SIGNED_CERT');
    proxy.close();
    expect((await send({ url: 'http://plain.test' })).failure).toBe(
      'the proxy in http_proxy cannot be reached (ECONNREFUSED)',
    );
    setEnv({ http_proxy: 'socks5://127.0.0.1:1' });
    expect((await send({ url: 'http://plain.test' })).failure).toContain('not an http or https address');
  });

  test('a request ends, with its socket, while the proxy hangs', async () => {
    const { proxy } = await startSites();
    setEnv(proxy.env);
    const [url, stopping] = ['https://hangs.test', new AbortController()];
    const connection = new Connection(new URL(url), {});
    const answers = Promise.all([send({ url }, stopping.signal), connection.fetch(url).catch(() => 'ended')]);
    await expect.poll(() => proxy.seen.length).toBe(2);
    stopping.abort();
    connection.close();
    expect(await answers).toEqual([{ failure: 'Tailwatch was stopping', wasSent: false }, 'ended']);
    await expect.poll(() => proxy.sockets.size).toBe(0);
  });

  test('a name that resolves to a refused address is not passed to the proxy', async () => {
    const { proxy } = await startSites();
    setEnv(proxy.env);
    const lookUp = (_name, _options, done) => done(null, [{ address: 'fe80::1', family: 6 }]);
    for (const url of ['http://plain.test', 'https://secure.test'])
      await expect(new Connection(new URL(url), {}, undefined, lookUp).fetch(url)).rejects.toMatchObject({
        message: 'LINK_LOCAL_REFUSED',
      });
    expect(proxy.seen).toEqual([]);
  });
});

describe('the shim', () => {
  const BODY = Buffer.from('{}');
  const MUTUAL = {
    OTEL_EXPORTER_OTLP_CERTIFICATE: SITE,
    OTEL_EXPORTER_OTLP_CLIENT_CERTIFICATE: CLIENT,
    OTEL_EXPORTER_OTLP_TRACES_CLIENT_KEY: CLIENT,
    OTEL_EXPORTER_OTLP_COMPRESSION: ' GZIP',
  };
  const wantsCertificate = () => ({ requestCert: true, ca: readFileSync(CLIENT) });

  test.each([
    ['http://plain.test', 'POST plain.test'],
    ['https://secure.test', 'CONNECT secure.test'],
    ['https://127.0.0.1', undefined],
  ])('exports to %s, also as its process dies, with a client certificate and gzip', async (origin, seen) => {
    const { proxy, requests, ports } = await startSites(wantsCertificate());
    const endpoint = seen ? origin : `${origin}:${ports['secure.test']}`;
    const server = await rawStdio({ sdk: 2, options: { endpoint }, env: { ...proxy.env, ...MUTUAL } });
    await expect.poll(() => requests.length).toBeGreaterThan(0);
    server.child.kill('SIGTERM');
    await server.closed;
    expect(requests.at(-1).body).toContain('stopped');
    expect(new Set(requests.map(({ headers }) => headers['content-encoding']))).toEqual(new Set(['gzip']));
    expect([...new Set(proxy.seen)]).toEqual(seen ? [seen] : []);
    expect(server.output.stderr).toBe('');
  });

  test('asks for advice on the same connection, and is refused without its certificates or password', async () => {
    const { proxy, urls } = await startSites(wantsCertificate());
    const to = (env, endpoint = 'https://secure.test') => resolveDestination({ endpoint }, env);
    const destination = to({ ...proxy.env, ...MUTUAL });
    expect(await sendSpans(destination, BODY)).toMatchObject({ status: 200 });
    expect(await sendSpans({ ...destination, url: 'https://secure.test/api/v1/advice' })).toMatchObject({
      status: 200,
    });
    expect(proxy.seen).toEqual(['CONNECT secure.test']);
    expect(await sendSpans(to(proxy.env), BODY)).toEqual({ failure: 'DEPTH_ZERO_SELF_SIGNED_CERT' });
    expect(await sendSpans(to({ ...proxy.env, OTEL_EXPORTER_OTLP_CERTIFICATE: SITE }), BODY)).toHaveProperty(
      'failure',
    );
    for (const endpoint of ['http://plain.test', 'https://secure.test'])
      expect(await sendSpans(to(proxy.wrongEnv, endpoint), BODY)).toEqual({ failure: WRONG_PASSWORD });
    proxy.close();
    expect(postBlocking(destination, [BODY], 30_000)).toBe(0);
    expect(urls()).toHaveLength(2);
  });

  test.each(['http://plain.test/mcp', 'https://secure.test/mcp'])('wraps %s', async (url) => {
    const { proxy } = await startSites();
    const call = async (env) =>
      (await wrapUrl(url, { env: { ...env, NODE_EXTRA_CA_CERTS: SITE } })).call('t');
    const [good, refused] = await Promise.all([call(proxy.env), call(proxy.wrongEnv)]);
    expect(good).toBe('from afar');
    expect(refused).toContain('HTTP 407: its credentials are missing or wrong');
  });
});
