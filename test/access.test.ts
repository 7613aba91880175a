import { once } from 'node:events';
import { readdirSync, rmSync } from 'node:fs';
import http from 'node:http';
import { text } from 'node:stream/consumers';
import { afterAll, afterEach, beforeAll, expect, test } from 'vitest';
import { ROUTES as TABLE } from '../lib/api/routes';
import { cleanUp, connect, later, rawStdio, start, WRAPPER } from '../shim/test/support/harness';
import { runCommand, startDashboard } from './support/command';
import { startListener } from './support/listener';
import { statusIn } from './support/post';
import { nameOf, ROUTES } from './support/routes';
import { APP_FILES, PAGES } from './support/pages';
import { many, request } from './support/spans';
import { scratch } from './support/store';

const PASSWORD = 'pässword of the test';
const PUBLIC = 'https://watch.example.test';
const data = scratch();
const env = { TAILWATCH_PUBLIC_URL: `${PUBLIC}/`, TAILWATCH_ADMIN_PASSWORD: PASSWORD };
const tokens = {};
let dashboard;

/** With the path exactly as given, which `fetch` would tidy. */
async function ask(route, headers = {}, body = '') {
  const [method, path] = route.split(' ');
  const sent = http.request(dashboard.url, {
    method,
    path,
    headers: { 'content-type': 'application/json', ...headers },
  });
  const [response] = await once(sent.end(body), 'response');
  return { status: response.statusCode, headers: response.headers, body: await text(response) };
}
const bearing = (scope) => ({ authorization: `Bearer ${tokens[scope] ?? scope}` });
const signIn = (fields, headers) => ask('POST /sign-in', headers, new URLSearchParams(fields).toString());
const cookieOf = ({ headers }) => ({ cookie: headers['set-cookie'][0].split(';')[0] });
const read = async (path) => JSON.parse((await ask(`GET ${path}`, bearing('read'))).body);

async function makeToken(scope, password = PASSWORD) {
  const args = ['token', '--url', dashboard.url, '--name', `for ${scope}`, '--scope', scope];
  const { closed, output } = runCommand(args, { env: { TAILWATCH_ADMIN_PASSWORD: password } });
  await closed;
  return (output.stdout + output.stderr).trim();
}

beforeAll(async () => {
  dashboard = await startDashboard(['--data', data], { env });
  for (const scope of ['ingest', 'read', 'admin']) tokens[scope] = await makeToken(scope);
});
afterEach(cleanUp);
afterAll(async () => {
  await dashboard.stop();
  rmSync(data, { recursive: true });
});

const [CHUNK] = readdirSync(new URL('../.next/static/chunks', import.meta.url));
const FILES = ['/icon.svg', '/downloads/tailwatch-mcp.tgz', `/_next/static/chunks/${CHUNK}`];
const EVERY_ROUTE = [...ROUTES, ...[...PAGES, ...FILES].map((path) => `GET ${path}`)];

async function reachedWith(headers, refusal) {
  const reached = [];
  for (const route of EVERY_ROUTE)
    if ((await ask(route.replace(/\{\w+\}/g, 'x'), headers)).status !== refusal) reached.push(route);
  return reached.toSorted();
}

test('of every route, a stranger reaches only health, and each token only its own', async () => {
  expect(EVERY_ROUTE.length).toBeGreaterThan(55);
  for (const headers of [
    {},
    bearing(`tw_${'0'.repeat(64)}`),
    { cookie: 'tailwatch=Fe26.2*1*x', 'x-tailwatch-access': 'admin' },
  ])
    expect(await reachedWith(headers, 401)).toEqual(['GET /api/health']);
  expect(await reachedWith(bearing('ingest'), 403)).toEqual([
    'GET /api/health',
    'GET /api/v1/control',
    'GET /api/v1/servers/{name}/advice',
    'GET /downloads/tailwatch-mcp.tgz',
    'POST /v1/traces',
  ]);
  const reading = EVERY_ROUTE.filter(
    (route) => route.startsWith('GET') && !/tokens|access|audit|sessions/.test(route),
  );
  expect(await reachedWith(bearing('read'), 403)).toEqual(
    [...reading, 'POST /api/v1/changes', 'POST /mcp', 'DELETE /mcp'].toSorted(),
  );
  expect(await reachedWith(bearing('admin'), 403)).toEqual(EVERY_ROUTE.toSorted());
});

test('watching for changes gives a token no answer that it could not ask for', async () => {
  const watch = ['/api/v1/tokens', '/api/v1/none'].map((url) => ({ url, version: '' }));
  const { body } = await ask('POST /api/v1/changes', bearing('read'), JSON.stringify({ watch }));
  expect(JSON.parse(body).changes).toEqual(watch.map(({ url }) => ({ url })));
});

test('a route that states no scope is closed, and every page states one', async () => {
  for (const path of ['/api/v1/new', '/new', '/api/v1/servers/x/new', '/_next/image'])
    expect([path, (await ask(`GET ${path}`, bearing('read'))).status]).toEqual([path, 403]);
  expect(TABLE.map(nameOf)).toEqual(expect.arrayContaining(PAGES.map((path) => `GET ${path}`)));
  // The gate would let nothing but a read reach a route file of Next's.
  expect(APP_FILES.filter((file) => file.endsWith('route.ts'))).toEqual([]);
});

test('an exporter is refused in its own encoding, and told of a wrong path', async () => {
  const refusal = async (path, headers) => {
    const init = { method: 'POST', headers: { 'content-type': 'application/x-protobuf', ...headers } };
    const response = await fetch(dashboard.url + path, init);
    const { message, encoding } = await statusIn(response);
    expect(encoding).toBe('protobuf');
    return [response.status, message];
  };
  expect(await refusal('/v1/traces')).toEqual([401, expect.stringContaining('TAILWATCH_TOKEN')]);
  expect(await refusal('/v1/traces', bearing('read'))).toEqual([403, expect.stringContaining('scope')]);
  for (const path of ['/', '/sign-in'])
    expect(await refusal(path, bearing('ingest'))).toEqual([404, expect.stringContaining('/v1/traces')]);
});

test('signing out ends that session, and no other', async () => {
  const [one, other] = [
    cookieOf(await signIn({ password: PASSWORD })),
    cookieOf(await signIn({ password: PASSWORD })),
  ];
  expect((await ask('POST /sign-out', one)).headers['set-cookie'][0]).toMatch(/^tailwatch=; Max-Age=0/);
  const mint = (cookie) => ask('POST /api/v1/tokens', cookie, '{"name":"late","scope":"admin"}');
  expect([(await ask('GET /api/v1/alerts', one)).status, (await mint(one)).status]).toEqual([401, 401]);
  expect((await mint(other)).status).toBe(200);
});

test('another spelling of a path opens nothing', async () => {
  for (const path of [
    '/api/health/../v1/servers',
    '/api/health/%2e%2e/v1/servers',
    '/sign-in/..',
    '/api/health%2f..%2fv1%2fservers',
  ])
    expect([path, (await ask(`GET ${path}`)).status]).toEqual([path, 401]);
  for (const path of [
    '/api/v1/servers/%2e%2e/advice',
    '/api/v1/advice?server=%01',
    '/api/v1/servers/x\\..\\..\\calls?/advice',
  ])
    expect([path, (await ask(`GET ${path}`, bearing('ingest'))).status]).toEqual([path, 403]);
  for (const path of ['//api/v1/tokens/', '/api/v1/%74okens'])
    expect([path, (await ask(`GET ${path}`, bearing('read'))).status]).toEqual([path, 403]);
});

test('the shim and the wrapper send with a token, which also fetches their advice', async () => {
  const options = { endpoint: dashboard.url, name: 'shimmed', token: ` ${tokens.ingest}\n` };
  const through = [WRAPPER, 'wrap', '--name', 'wrapped', '--endpoint', dashboard.url, '--', process.execPath];
  const peers = [
    await start({ sdk: 1, transport: 'stdio', options }),
    await connect({
      sdk: 1,
      transport: 'stdio',
      order: 'never',
      through,
      env: { TAILWATCH_TOKEN: tokens.ingest },
    }),
  ];
  for (const { call } of peers) await call('echo', { value: 'x' });
  for (const name of ['shimmed', 'wrapped'])
    await expect.poll(async () => (await read(`/api/v1/servers/${name}`)).calls).toBe(1);
  expect(
    JSON.parse((await ask('GET /api/v1/advice?server=shimmed', bearing('ingest'))).body).advice,
  ).toMatchObject([{ name: 'echo' }]);
});

test('a shim without a token prints the whole hint', async () => {
  const { ask: askServer, output } = await rawStdio({ sdk: 1, options: { endpoint: dashboard.url } });
  await askServer('tools/call', { name: 'echo', arguments: { value: 'x' } });
  await expect
    .poll(() => output.stderr)
    .toContain('"Authorization: Bearer …". The shim and the command read TAILWATCH_TOKEN');
});

test('a token is shown once, and is refused as soon as it is revoked', async () => {
  const { id, token } = JSON.parse(
    (await ask('POST /api/v1/tokens', bearing('admin'), '{"name":"brief","scope":" Read "}')).body,
  );
  expect((await ask('GET /metrics', bearing(token))).status).toBe(200);
  expect((await ask('GET /api/v1/tokens', bearing('admin'))).body).not.toContain(token.slice(3));
  await ask(`DELETE /api/v1/tokens/${id}`, bearing('admin'));
  expect(await ask('GET /metrics', bearing(token))).toMatchObject({
    status: 401,
    body: expect.stringContaining('revoked'),
  });
  expect(await makeToken('root')).toBe('tailwatch: scope must be one of ingest, read, admin');
});

test('signing in leads back to the link, and never to another site', async () => {
  const link = '/calls?server=a%2Fb&outcome=bad';
  const { location } = (await ask(`GET ${link}`, { accept: 'text/html' })).headers;
  const next = new URL(location, PUBLIC).searchParams.get('next');
  const signedIn = await signIn({ next, password: ` ${PASSWORD.normalize('NFD')} ` }, { origin: PUBLIC });
  expect(signedIn).toMatchObject({ status: 303, headers: { location: link } });
  expect(signedIn.headers['set-cookie'][0]).toMatch(/HttpOnly; Secure; SameSite=Lax/);
  const page = await ask('GET /', cookieOf(signedIn));
  expect([page.status, page.headers['content-security-policy']]).toEqual([
    200,
    expect.stringMatching(/script-src 'self' 'nonce-[^ ]+';/),
  ]);

  for (const away of [
    '//other.test',
    '/\\other.test',
    'https://other.test/',
    '/.//other.test',
    'javascript:alert(1)',
  ])
    expect((await signIn({ next: away, password: PASSWORD })).headers.location).toBe('/');
  expect((await ask(`GET /sign-in?next=${encodeURIComponent(`/?a='"><b>`)}`)).body).not.toContain('<b>');
});

test("a change from another site's page is refused, cookie or not", async () => {
  const cookie = cookieOf(await signIn({ password: PASSWORD }));
  const silence = JSON.stringify({ server: 'x', reason: 'x', minutes: 1 });
  const statusFrom = async (origin) =>
    (await ask('POST /api/v1/silences', { ...cookie, origin }, silence)).status;
  expect(await Promise.all([PUBLIC, dashboard.url, 'https://other.test', 'null'].map(statusFrom))).toEqual([
    200, 200, 403, 403,
  ]);
  expect((await signIn({ password: PASSWORD }, { origin: 'https://other.test' })).status).toBe(403);
});

test('guesses are limited by the address that the proxy names last', async () => {
  const from = (address, nth = 0) => ({ 'x-forwarded-for': `192.0.2.${nth}, ${address}` });
  const guesses = await Promise.all(
    Array.from({ length: 8 }, (_, nth) => signIn({ password: 'wrong' }, from('198.51.100.1', nth))),
  );
  expect(guesses.map(({ status }) => status).toSorted((a, b) => a - b)).toEqual([
    401, 401, 401, 401, 401, 429, 429, 429,
  ]);
  expect(await signIn({ password: PASSWORD }, from('198.51.100.1'))).toMatchObject({
    status: 429,
    headers: { 'retry-after': expect.any(String) },
  });
  expect((await signIn({ password: PASSWORD }, from('198.51.100.2'))).status).toBe(303);
});

test('spans are taken from an exporter that offers to upgrade, and alerts link to the public address', async () => {
  const hook = await startListener();
  await ask(
    'POST /api/v1/channels',
    bearing('admin'),
    JSON.stringify({ name: 'hook', type: 'webhook', url: hook.url }),
  );
  const headers = { ...bearing('ingest'), connection: 'Upgrade', upgrade: 'h2c' };
  const spans = JSON.stringify(request(many(12, { end: Date.now(), outcome: 'timeout' })));
  expect((await ask('POST /v1/traces', headers, spans)).status).toBe(200);
  await expect
    .poll(() => hook.requests[0]?.json.data.url)
    .toMatch(/^https:\/\/watch\.example\.test\/alerts\/\w+$/);
});

test('a session outlives a restart, but not a new password; with sign-in off, no proxy is served', async () => {
  const cookie = cookieOf(await signIn({ password: PASSWORD }));
  const statusAfterRestart = async (settings, headers) => {
    await dashboard.stop();
    dashboard = await startDashboard(['--data', data], { env: settings });
    later(() => dashboard.stop());
    return (await ask('GET /api/v1/servers', headers)).status;
  };
  expect(await statusAfterRestart(env, cookie)).toBe(200);
  expect(await statusAfterRestart({ TAILWATCH_ADMIN_PASSWORD: 'another password' }, cookie)).toBe(401);
  expect(await statusAfterRestart({}, { 'x-forwarded-for': '198.51.100.1' })).toBe(403);
});
