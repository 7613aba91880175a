import postgres from 'postgres';
import { afterEach, expect, test } from 'vitest';
import { openServer } from '../../lib/store/db/server';
import { programVersion } from '../../lib/store/db/versions';
import { cleanUp, later, start } from '../../shim/test/support/harness';
import { startDashboard } from '../support/command';
import { startListener } from '../support/listener';
import { expectWhole, startLoad } from '../support/load';
import { many, request } from '../support/spans';
import { createDatabase, ENGINES } from '../support/store';

afterEach(cleanUp);

async function startPair(more) {
  const url = await createDatabase();
  const pair = await Promise.all(
    [1, 2].map(() => startDashboard([], { env: { DATABASE_URL: url, ...more } })),
  );
  for (const replica of pair) later(() => replica.stop('SIGKILL'));
  return { url, pair };
}

const onPostgres = test.runIf(ENGINES.includes('postgres'));

onPostgres(
  'two replicas on one postgres migrate once, count exactly, and show each other’s live state',
  async () => {
    const { url, pair } = await startPair();
    const sql = postgres(url);
    later(() => sql.end());
    expect(await sql`select from drizzle.tailwatch_migrations`).toHaveLength(programVersion());

    // A resend, and a caller's span, each reach the other replica half of the time.
    let turn = 0;
    const load = startLoad(() => pair[turn++ % 2].url, { senders: 5 });
    later(load.stop);
    await load.pass(4_000);
    await load.stop();
    expect([...load.statuses]).toEqual([200]);
    const { db, close } = await openServer(url);
    later(close);
    await expectWhole(db, load.acknowledged);
    const [{ calls }] = await sql`select count(call_outcome)::int as calls from spans`;
    for (const { get } of pair)
      expect((await get('/api/v1/servers')).servers.reduce((sum, server) => sum + server.calls, 0)).toBe(
        calls,
      );

    // A page that is open on one replica hears of a call that the other has taken.
    const fleet = '/api/v1/servers?range=24h';
    const watch = [
      { url: fleet, version: (await fetch(pair[1].url + fleet)).headers.get('tailwatch-version') },
    ];
    const pushed = async () => {
      const { changes } = await (await pair[1].send({ watch }, '/api/v1/changes')).json();
      return changes.flatMap(({ answer }) => answer.servers.map(({ name }) => name));
    };
    await pair[0].send(request(many(1, { end: Date.now() }), 'newcomer'));
    await expect.poll(pushed).toContain('newcomer');

    const { call } = await start({
      sdk: 2,
      transport: 'stdio',
      options: { endpoint: pair[0].url, control: true },
    });
    const rendering = call('pages', { total: 1, gate: 'g' });
    await expect
      .poll(async () => (await pair[1].get('/api/v1/running')).calls)
      .toMatchObject([{ tool: 'pages', progress: 1 }]);
    await call('open', { gate: 'g1' });
    await rendering;

    // An override that is set on one replica reaches a process that waits at the other.
    await pair[1].send(
      { circuit: 'open', minutes: 1, reason: 'a test' },
      '/api/v1/servers/fixture/overrides',
    );
    await expect.poll(async () => (await call('seen')).isError).toBe(true);
    expect(pair.map(({ output }) => output.stderr)).toEqual(['', '']);
  },
);

onPostgres('a session begun on one replica and ended on the other is over on both at once', async () => {
  const password = 'the password';
  const { pair } = await startPair({ TAILWATCH_ADMIN_PASSWORD: password });
  const post = ({ url }, path, init) => fetch(url + path, { method: 'POST', redirect: 'manual', ...init });
  const signedIn = await post(pair[0], '/sign-in', { body: new URLSearchParams({ password }) });
  const headers = { cookie: signedIn.headers.get('set-cookie').split(';')[0] };
  const statuses = () =>
    Promise.all(pair.map(async ({ url }) => (await fetch(`${url}/api/v1/alerts`, { headers })).status));
  expect(await statuses()).toEqual([200, 200]);
  await post(pair[1], '/sign-out', { headers });
  expect(await statuses()).toEqual([401, 401]);
});

onPostgres('two replicas on one postgres page once, and one goes on when the other is killed', async () => {
  const hook = await startListener();
  const { pair } = await startPair({ TAILWATCH_WEBHOOK_URL: hook.url });
  const spike = (replica, name) =>
    replica.send(request(many(30, { end: Date.now(), ms: 2_000, outcome: 'timeout' }), name));
  const delivered = async () =>
    (await pair[1].get('/api/v1/deliveries')).deliveries.map(({ state }) => state);

  await Promise.all(pair.map((replica) => spike(replica, 'first')));
  await expect.poll(delivered).toEqual(['delivered']);
  await pair[0].stop('SIGKILL');
  await spike(pair[1], 'second');
  await expect.poll(delivered).toEqual(['delivered', 'delivered']);
  expect(hook.requests.map(({ json }) => [json.type, json.data.server])).toEqual([
    ['alert.firing', 'first'],
    ['alert.firing', 'second'],
  ]);
  expect((await pair[1].get('/api/v1/alerts')).alerts).toHaveLength(2);
});
