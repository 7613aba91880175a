/** Single sign-on against a real provider, roles, bound tokens and the audit record, on the built command. */
import { rmSync } from 'node:fs';
import path from 'node:path';
import { afterAll, afterEach, beforeAll, expect, test } from 'vitest';
import { OPERATIONS } from '../lib/api/operations';
import { cleanUp, start } from '../shim/test/support/harness';
import { runCommand, startDashboard } from './support/command';
import { signInAtProvider, startProvider } from './support/identity-provider';
import { startListener } from './support/listener';
import { PAGES } from './support/pages';
import { QUICK_START } from './support/quick-start';
import { ROUTES } from './support/routes';
import { many, request } from './support/spans';
import { scratch } from './support/store';

const PUBLIC = 'https://watch.example.test';
const PASSWORD = 'for when the provider is down';
const verified = (email, ...groups) => ({ email, email_verified: true, groups });
const ACCOUNTS = {
  viewer: verified('Viewer@Example.test'),
  responder: verified('responder@example.test', 'on call'),
  admin: verified('admin@partner.test'),
  outsider: verified('outsider@example.test.other.test', 'sales'),
  unverified: { email: 'admin@partner.test', email_verified: false, name: 'A claimant' },
  namesake: verified('responder@example.test'),
  leaver: verified('leaver@partner.test', 'on call'),
};
const data = scratch();
const as = {};
let provider, dashboard;

async function ask(route, headers = {}, body) {
  const [method, target] = route.split(' ');
  const init = { method, redirect: 'manual', headers: { 'content-type': 'application/json', ...headers } };
  const sent = typeof body === 'object' ? JSON.stringify(body) : body;
  const response = await fetch(dashboard.url + target, sent === undefined ? init : { ...init, body: sent });
  const text = await response.text();
  const isJson = response.headers.get('content-type') === 'application/json';
  return { status: response.status, headers: response.headers, text, json: isJson && JSON.parse(text) };
}
const cookieOf = ({ headers }) => ({ cookie: headers.getSetCookie().at(-1).split(';')[0] });
const problemIn = ({ status, text }) => [status, /role="alert">([^<]*)/.exec(text)?.[1]];
const statusOf = async (headers, route = 'GET /api/v1/alerts') => (await ask(route, headers)).status;
const audit = async (query = '') => (await ask(`GET /api/v1/audit${query}`, as.admin)).json;

/** Goes to the provider, and returns the way back, not yet taken. */
async function leave(account, next = '/') {
  const began = await ask(`GET /sign-in/start?next=${encodeURIComponent(next)}`);
  const url = await signInAtProvider(began.headers.get('location'), account);
  return { began, url, come: (cookie = cookieOf(began)) => ask(`GET ${url.pathname}${url.search}`, cookie) };
}
const signIn = async (account) => (await leave(account)).come();

async function tokenFor(settings) {
  const { json } = await ask('POST /api/v1/tokens', as.admin, { name: settings.scope, ...settings });
  return { authorization: `Bearer ${json.token}` };
}

beforeAll(async () => {
  provider = await startProvider(ACCOUNTS, [`${PUBLIC}/sign-in/callback`]);
  dashboard = await startDashboard(['--data', data], {
    nodeFlags: [...QUICK_START, '--import', path.join(import.meta.dirname, 'support/moved-clock.mjs')],
    env: {
      ...provider.env,
      TAILWATCH_PUBLIC_URL: PUBLIC,
      TAILWATCH_ADMIN_PASSWORD: PASSWORD,
      TAILWATCH_OIDC_VIEWERS: '@example.test',
      TAILWATCH_OIDC_RESPONDERS: 'on call',
      TAILWATCH_OIDC_ADMINS: 'Admin@Partner.test',
      TAILWATCH_SESSION_HOURS: '2',
    },
  });
  for (const role of ['viewer', 'responder', 'admin']) as[role] = cookieOf(await signIn(role));
});
afterEach(cleanUp);
afterAll(async () => {
  await dashboard.stop();
  provider.stop();
  rmSync(data, { recursive: true });
});

test('sign-in uses PKCE, a state and a nonce, and leads back to the link', async () => {
  const { began, url, come } = await leave('viewer', '/calls?server=a%2Fb&q=two words');
  expect(Object.fromEntries(new URL(began.headers.get('location')).searchParams)).toMatchObject({
    response_type: 'code',
    scope: 'openid email profile groups',
    code_challenge_method: 'S256',
    state: url.searchParams.get('state'),
    nonce: expect.stringMatching(/^.{43}$/),
  });
  const { headers } = await come();
  expect(headers.get('location')).toBe('/calls?server=a%2Fb&q=two%20words');
  expect(headers.getSetCookie()).toEqual([
    expect.stringMatching(/^tailwatch-flow-.*=; Max-Age=0/),
    expect.stringMatching(/^tailwatch=\w+; Max-Age=7200; Path=\/; HttpOnly; Secure; SameSite=Lax/),
  ]);
  expect((await (await leave('viewer', 'https://other.test/')).come()).headers.get('location')).toBe('/');
});

test('every operation and page is open to just the roles and tokens that it should be', async () => {
  const every = [...ROUTES, ...PAGES.map((page) => `GET ${page}`)];
  const reachedWith = async (headers) => {
    const reached = [];
    for (const route of every)
      if (![401, 403].includes(await statusOf(headers, route.replace(/\{\w+\}/g, 'x')))) reached.push(route);
    return reached.toSorted();
  };
  const forAdmins = ['/api/v1/tokens', '/api/v1/sessions', '/api/v1/audit', '/access', '/audit'];
  const reading = [
    ...every.filter((route) => route.startsWith('GET') && !forAdmins.includes(route.slice(4))),
    'POST /api/v1/changes',
    'POST /mcp',
    'DELETE /mcp',
  ];
  const responding = [
    ...['acknowledge', 'resolve', 'notes'].map((what) => `POST /api/v1/alerts/{id}/${what}`),
    'POST /api/v1/silences',
    'DELETE /api/v1/silences/{id}',
    'POST /api/v1/servers/{name}/overrides',
    'DELETE /api/v1/overrides/{id}',
  ];
  const ingesting = ['GET /api/health', 'GET /api/v1/servers/{name}/advice', 'POST /v1/traces'];
  const ofOneServer = reading.filter((route) => route.startsWith('GET /api/v1/servers/{name}'));
  for (const [who, headers, expected] of [
    ['a stranger', {}, ['GET /api/health']],
    ['a viewer', as.viewer, reading],
    ['a responder', as.responder, [...reading, ...responding]],
    ['an admin', as.admin, every],
    ['an ingest token', await tokenFor({ scope: 'ingest' }), [...ingesting, 'GET /api/v1/control']],
    ['a read token', await tokenFor({ scope: 'read' }), reading],
    ['an admin token', await tokenFor({ scope: 'admin' }), every],
    ['an ingest token for x', await tokenFor({ scope: 'ingest', servers: 'x' }), ingesting],
    [
      'an ingest token for y',
      await tokenFor({ scope: 'ingest', servers: 'y' }),
      ['GET /api/health', 'POST /v1/traces'],
    ],
    [
      'a read token for x',
      await tokenFor({ scope: 'read', servers: 'x' }),
      ['GET /api/health', ...ofOneServer],
    ],
    ['a read token for y', await tokenFor({ scope: 'read', servers: 'y' }), ['GET /api/health']],
  ])
    expect([who, await reachedWith(headers)]).toEqual([who, expected.toSorted()]);

  expect((await ask('POST /api/v1/silences', as.viewer)).json.error).toBe(
    'this takes the role responder, and yours is viewer',
  );
  expect(problemIn(await ask('GET /audit', { ...as.responder, accept: 'text/html' }))).toEqual([
    403,
    expect.stringContaining('This takes the role admin'),
  ]);
  // Of the walk's changes, only an empty edit was valid. Those that were refused are not on record.
  expect(new Set((await audit()).entries.map(({ action }) => action))).toEqual(
    new Set(['session.begin', 'token.add', 'server.edit']),
  );
});

test('a wrong state, a reused code, a foreign issuer and a refusal each get their own words', async () => {
  const [mine, other] = [await leave('viewer'), await leave('viewer')];
  expect(problemIn(await mine.come(cookieOf(other.began)))).toEqual([
    400,
    expect.stringContaining('state is unknown'),
  ]);
  expect((await mine.come()).status).toBe(303);
  expect(problemIn(await mine.come())).toEqual([400, expect.stringContaining('used already, or is too old')]);

  other.url.searchParams.set('iss', 'https://other.test');
  expect(problemIn(await other.come())).toEqual([400, expect.stringContaining('not from the issuer')]);

  // A code that was given to one flow is of no use to another.
  const [first, second] = [await leave('admin'), await leave('viewer')];
  second.url.searchParams.set('code', first.url.searchParams.get('code'));
  expect(problemIn(await second.come())).toEqual([400, expect.stringContaining('refused the code')]);

  expect(problemIn(await signIn('nobody'))).toEqual([
    403,
    'The identity provider refused the sign-in (access_denied).',
  ]);
});

test('an account gives no role, and nor does an address that is not verified', async () => {
  const outsider = await signIn('outsider');
  expect(problemIn(outsider)).toEqual([
    403,
    expect.stringMatching(/^outsider@.* has no role.* the groups sales/),
  ]);
  expect(outsider.headers.getSetCookie().join()).not.toContain('tailwatch=');
  expect(problemIn(await signIn('unverified'))).toEqual([
    403,
    expect.stringMatching(/^A claimant has no role.* no verified address/),
  ]);
  expect((await audit('?limit=1')).entries).toMatchObject([
    { action: 'session.refuse', identity: `${provider.issuer} unverified` },
  ]);
});

test('two people with one address stay apart', async () => {
  const namesake = cookieOf(await signIn('namesake'));
  expect([
    await statusOf(namesake, 'POST /api/v1/silences'),
    await statusOf(as.responder, 'POST /api/v1/silences'),
  ]).toEqual([403, 400]);
});

test("a sign-in renews the role of a person's every session, and an admin can end them", async () => {
  const old = cookieOf(await signIn('leaver'));
  ACCOUNTS.leaver = verified('leaver@example.test');
  await signIn('leaver');
  expect([await statusOf(old), await statusOf(old, 'POST /api/v1/silences')]).toEqual([200, 403]);

  const { people } = (await ask('GET /api/v1/sessions', as.admin)).json;
  expect(people[0]).toMatchObject({ name: 'leaver@example.test', role: 'viewer', sessions: 2 });
  await ask(`DELETE /api/v1/sessions/${people[0].id}`, as.admin);
  expect([await statusOf(old), await statusOf(as.viewer)]).toEqual([401, 200]);

  const again = cookieOf(await signIn('leaver'));
  ACCOUNTS.leaver = verified('leaver@partner.test');
  expect([(await signIn('leaver')).status, await statusOf(again)]).toEqual([403, 401]);
});

test('while the provider is down, the page says so and the password works', async () => {
  const { come } = await leave('viewer');
  provider.isDown = true;
  const failed = await come();
  const withPassword = await ask('POST /sign-in', {}, new URLSearchParams({ password: PASSWORD }).toString());
  provider.isDown = false;
  expect(problemIn(failed)).toEqual([502, expect.stringContaining('does not answer')]);
  expect(failed.text).toContain('<details open>');
  expect(await statusOf(cookieOf(withPassword), 'GET /api/v1/audit')).toBe(200);
});

test('a bound token reports on its own servers, and reads only their advice and overrides', async () => {
  const args = [
    'token',
    '--url',
    dashboard.url,
    '--name',
    'pay',
    '--scope',
    'ingest',
    '--servers',
    'Billing, pay-*',
    '--environment',
    'Production',
  ];
  const { closed, output } = runCommand(args, { env: { TAILWATCH_ADMIN_PASSWORD: PASSWORD } });
  await closed;
  const token = output.stdout.trim();
  const bound = { authorization: `Bearer ${token}` };
  const report = async (name, environment, headers = bound) => {
    const resource = { 'deployment.environment.name': environment };
    return (await ask('POST /v1/traces', headers, request(many(2, { end: Date.now() }), name, resource)))
      .json;
  };
  expect(await report('billing', 'production')).toEqual({});
  for (const [name, environment] of [
    ['crm', 'production'],
    ['billing', 'staging'],
  ])
    expect((await report(name, environment)).partialSuccess).toEqual({
      rejectedSpans: '2',
      errorMessage: `2 spans: the token is only for Billing, pay-* in Production, and not for ${name} in ${environment}`,
    });
  await start({
    sdk: 2,
    transport: 'stdio',
    options: { endpoint: dashboard.url, token, name: 'pay-eu', environment: 'production' },
  });
  const fleet = async () =>
    (await ask('GET /api/v1/servers', as.viewer)).json.servers.map(
      ({ name, environment }) => `${name} ${environment}`,
    );
  await expect
    .poll(async () => (await fleet()).toSorted())
    .toEqual(['billing production', 'pay-eu production']);

  await report('billing', 'staging', as.admin);
  await report('crm', 'production', as.admin);
  expect((await ask('GET /api/v1/advice?server=billing', bound)).json.advice).toMatchObject([
    { environment: 'production' },
  ]);
  for (const server of ['billing?environment=staging', 'crm?environment=production'])
    await ask(`POST /api/v1/servers/${server.replace('?', '/overrides?')}`, as.responder, {
      circuit: 'open',
      minutes: 1,
      reason: 'a test',
    });
  const toldOf = async () => (await ask('GET /api/v1/control?server=billing', bound)).json.overrides;
  expect(await toldOf()).toEqual([]);
  await ask('POST /api/v1/servers/billing/overrides?environment=production', as.responder, {
    timeoutMs: 900,
    minutes: 1,
    reason: 'a test',
  });
  expect(await toldOf()).toEqual([{ id: expect.any(String), timeoutMs: 900, endsInMs: expect.any(Number) }]);
  for (const target of [
    'control?server=crm',
    'control?server=billing&environment=staging',
    'servers/billing/overrides',
    'advice?server=crm',
    'advice?server=billing&server=crm',
    'advice?server=billing&environment=staging',
    'servers/crm/advice?server=billing',
    'servers/billing/advice?environment=&environment=staging',
  ])
    expect([target, await statusOf(bound, `GET /api/v1/${target}`)]).toEqual([target, 403]);

  const staging = await tokenFor({ scope: 'read', environment: 'staging' });
  const environments = async (headers) =>
    (await ask('GET /api/v1/servers?environment=staging', headers)).json.environments;
  const everywhere = await tokenFor({ scope: 'read' });
  expect([await environments(everywhere), await environments(staging)]).toEqual([
    ['production', 'staging'],
    ['staging'],
  ]);
  // The reason for which spans were rejected above names their server and environment.
  expect((await ask('GET /api/v1/servers', everywhere)).json.ingest.lastRejection).toMatch(/production/i);
  expect((await ask('GET /api/v1/servers', staging)).text).not.toMatch(/production/i);
  const acceptedFor = async (headers) => (await ask('GET /api/v1/servers', headers)).json.ingest.accepted;
  expect(await acceptedFor(staging)).toBeGreaterThan(0);
  expect(await acceptedFor(staging)).toBeLessThan(await acceptedFor(everywhere));
  expect((await ask('GET /api/v1/servers', staging)).json.servers).toMatchObject([
    { environment: 'staging' },
  ]);
  expect(
    (await ask('POST /api/v1/tokens', as.admin, { name: 'x', scope: 'admin', servers: 'x' })).json.error,
  ).toMatch(/^scope must be ingest or read/);
});

test('every change is on record with its author, and with no secret', async () => {
  const [hook, robot] = [await startListener(), await tokenFor({ name: 'robot', scope: 'admin' })];
  const secrets = { url: `${hook.url}/hidden-path`, secret: 'whsec_aGlkZGVuLXNlY3JldA==' };
  const change = async (route, body, who = robot) => {
    const { status, json } = await ask(route.replace(' ', ' /api/v1'), who, body);
    expect([route, status]).toEqual([route, 200]);
    return json;
  };
  const hookSettings = { name: 'hook', type: 'webhook', acknowledgements: true };
  const channel = await change('POST /channels', { ...hookSettings, ...secrets });
  await change(`PUT /channels/${channel.id}`, {
    ...hookSettings,
    servers: ['docs'],
    url: `${secrets.url}-2`,
    secret: secrets.secret,
  });
  await ask('POST /v1/traces', robot, request(many(12, { end: Date.now(), outcome: 'timeout' })));
  await expect.poll(() => hook.requests.length).toBe(1);
  const alert = `/alerts/${hook.requests[0].json.data.id}`;

  await change(`POST ${alert}/acknowledge`, {}, as.responder);
  await change(`POST ${alert}/acknowledge`);
  await expect
    .poll(() => hook.requests[1]?.json)
    .toMatchObject({ type: 'alert.acknowledged', data: { acknowledgedBy: 'responder@example.test' } });
  await change(`POST ${alert}/notes`, { text: ' Rolled back <b>hidden</b>\n' }, as.responder);
  const silence = await change(
    'POST /silences',
    { server: 'docs', reason: 'a deploy', minutes: 30 },
    as.responder,
  );
  expect((await change(`GET ${alert}`)).alert).toMatchObject({
    acknowledgedBy: 'responder@example.test',
    silencedBy: 'responder@example.test',
  });
  const override = await change(
    'POST /servers/docs/overrides',
    { tool: 'search', circuit: 'open', minutes: 5, reason: 'a bad upstream' },
    as.responder,
  );
  await change(`DELETE /overrides/${override.id}`, undefined, as.responder);
  await change(`POST ${alert}/resolve`);
  await change(`DELETE /silences/${silence.id}`);
  const { timeline, markdown } = await change(`GET ${alert}`);
  expect(timeline.slice(-7).map(({ text }) => text)).toEqual(
    expect.arrayContaining([
      'The alert was acknowledged by responder@example.test',
      'responder@example.test: Rolled back <b>hidden</b>',
      'Silenced by responder@example.test: a deploy',
      'Override set by responder@example.test (search: circuit held open): a bad upstream',
      'The override (search: circuit held open) was undone by responder@example.test',
      'The alert was resolved by hand (token robot)',
      'The silence was ended by token robot',
    ]),
  );
  expect(markdown).toContain('**Note** responder\\@example.test: Rolled back \\<b\\>hidden\\</b\\>');

  await change(`POST /deliveries/${(await change('GET /deliveries')).deliveries.at(-1).id}/retry`);
  await change(`POST /channels/${channel.id}/test`);
  await change(`DELETE /channels/${channel.id}`);
  const rule = await change('POST /rules', { rule: 'error_spike', server: 'docs', minCount: 9 });
  await change(`PUT /rules/${rule.id}`, { rule: 'error_spike', server: 'docs', enabled: false });
  await change(`DELETE /rules/${rule.id}`);
  const probe = { url: secrets.url, every: '24h', headers: { authorization: 'Bearer hidden-header' } };
  await change('POST /servers/docs/probes/test', { probe });
  await change('PUT /servers/docs/settings', { probe });
  await change('PUT /servers/docs/objective', { target: '99%' });
  await change('DELETE /servers/docs/objective');
  await change('POST /servers/docs/retire');
  await change('POST /servers/docs/restore');
  await change('POST /servers/crm/merge', { into: 'billing' });
  await change(`DELETE /aliases/${(await change('GET /status')).aliases[0].id}`);
  await change(`DELETE /tokens/${(await change('GET /tokens')).tokens[0].id}`);

  const { entries } = await audit('?limit=1000');
  const actions = OPERATIONS.flatMap(({ method, audit: action }) => (method === 'GET' ? [] : (action ?? [])));
  expect(entries.map(({ action }) => action)).toEqual(expect.arrayContaining(actions));
  expect(entries.filter(({ confirmed }) => !confirmed)).toEqual([]);
  expect(JSON.stringify(entries)).not.toMatch(/hidden|whsec|tw_/);
  expect(entries[0]).toMatchObject({
    by: 'token robot',
    kind: 'token',
    action: 'token.revoke',
    subject: expect.stringMatching(/^robot \(admin/),
  });
  expect((await audit('?q=RESPONDER%40+alert.ack')).entries).toMatchObject([
    {
      by: 'responder@example.test',
      identity: `${provider.issuer} responder`,
      subject: expect.stringContaining('on docs in'),
    },
  ]);
  expect((await audit('?q=server.override')).entries[0]).toMatchObject({
    by: 'responder@example.test',
    subject: 'docs in default, search: circuit held open for 5 min: a bad upstream',
  });
  expect((await audit('?q=rule.edit')).entries[0].subject).toBe(
    'Error spike on docs, enabled false; it was Error spike on docs, minCount 9',
  );
  expect((await audit('?q=channel.edit')).entries[0].subject).toBe(
    'New url: hook (webhook), servers docs, repeatMinutes 30, acknowledgements true; it was hook (webhook), repeatMinutes 30, acknowledgements true',
  );
  const first = await audit('?limit=3');
  expect([...first.entries, ...(await audit(`?limit=2&before=${first.next}`)).entries]).toEqual(
    entries.slice(0, 5),
  );
});

test('a bound token is not told of failing channels', async () => {
  const { url } = await startListener(...Array(5).fill(403));
  const { json } = await ask('POST /api/v1/channels', as.admin, { name: 'other team', type: 'webhook', url });
  await ask(`POST /api/v1/channels/${json.id}/test`, as.admin);
  const failing = async (binding) =>
    (await ask('GET /api/v1/alerts?server=docs', await tokenFor({ scope: 'read', ...binding }))).json
      .failingChannels;
  expect(await failing({})).toMatchObject([{ name: 'other team' }]);
  expect(await failing({ servers: 'docs' })).toEqual([]);
});

test('sessions and tokens expire when the clock has moved past their end', async () => {
  const [brief, lasting] = [await tokenFor({ scope: 'read', days: 0.05 }), await tokenFor({ scope: 'read' })];
  const after = async (hours) => {
    dashboard.child.kill('SIGUSR2');
    await expect.poll(() => dashboard.output.stdout).toContain(`${hours} h ahead`);
    return Promise.all([as.admin, brief, lasting].map((headers) => statusOf(headers)));
  };
  expect(await after(1)).toEqual([200, 200, 200]);
  expect(await after(2)).toEqual([401, 401, 200]);
  expect((await ask('GET /metrics', brief)).json.error).toBe('the token has expired');
  expect(await statusOf(cookieOf(await signIn('admin')))).toBe(200);
});
