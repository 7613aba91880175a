/** A bug and a database that is away are different things to whoever must fix them. */
import postgres from 'postgres';
import { afterEach, expect, test } from 'vitest';
import { cleanUp, later } from '../shim/test/support/harness';
import { statusIn } from './support/post';
import { makeSite } from './support/site';
import { request, span } from './support/spans';
import { ENGINES } from './support/store';

afterEach(cleanUp);

test.runIf(ENGINES.includes('postgres'))(
  'a bug is a 500 with a stack in the log, and an outage a 503 that keeps people signed in',
  async () => {
    const password = 'the password';
    const site = await makeSite('postgres', { settings: ['fsync=off'] });
    const { url, output } = await site.start(undefined, { TAILWATCH_ADMIN_PASSWORD: password });
    const signIn = () =>
      fetch(`${url}/sign-in`, {
        method: 'POST',
        redirect: 'manual',
        body: new URLSearchParams({ password }),
      });
    const headers = { cookie: (await signIn()).headers.get('set-cookie').split(';')[0] };
    const ask = (path, init) => fetch(url + path, { headers, redirect: 'manual', ...init });
    const send = () =>
      ask('/v1/traces', {
        method: 'POST',
        headers: { ...headers, 'content-type': 'application/json' },
        body: JSON.stringify(request([span({ end: Date.now() })], 'MARKER')),
      });

    const sql = postgres(site.databaseUrl, { max: 1, onnotice() {} });
    later(() => sql.end());
    await sql`alter table sources rename to misspelt`;
    const [bug, refusal] = [await ask('/api/v1/status'), await send()];
    expect([bug.status, await bug.json()]).toEqual([500, { error: expect.stringContaining('its log') }]);
    expect([refusal.status, (await statusIn(refusal)).message]).toEqual([
      503,
      expect.stringContaining('its log'),
    ]);
    await expect
      .poll(() => output.stderr)
      .toMatch(/"level":"error".*"stack":" {4}at .*relation \\"sources\\" does not exist/);
    expect(output.stderr).not.toContain('MARKER');
    await sql`alter table misspelt rename to sources`;

    await site.postgres.stop('SIGQUIT');
    const away = await ask('/api/v1/status');
    expect([away.status, (await away.json()).error]).toEqual([503, 'the database is unavailable']);
    const asBrowser = { headers: { ...headers, accept: 'text/html' } };
    expect(await (await ask('/', asBrowser)).text()).toContain('Tailwatch cannot read its database');
    const others = [await send(), await signIn(), await ask('/sign-out', { ...asBrowser, method: 'POST' })];
    expect(others.map(({ status }) => status)).toEqual([503, 503, 503]);
    expect(await others[2].text()).toContain('Signing in or out did not work');

    await site.postgres.start();
    await expect.poll(async () => (await ask('/api/v1/status')).status).toBe(200);
  },
);
