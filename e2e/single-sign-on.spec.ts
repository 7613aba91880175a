import { once } from 'node:events';
import { readFileSync, rmSync } from 'node:fs';
import { mkdtemp } from 'node:fs/promises';
import http from 'node:http';
import https from 'node:https';
import { tmpdir } from 'node:os';
import path from 'node:path';
import { AxeBuilder } from '@axe-core/playwright';
import { expect, test } from '@playwright/test';
import { cleanUp, later } from '../shim/test/support/harness';
import { makeCertificate } from '../test/support/certificate';
import { startDashboard } from '../test/support/command';
import { startProvider } from '../test/support/identity-provider';
import { many, request } from '../test/support/spans';
import { overflowOf, sectionOf } from './fixtures';

// The proxy's certificate is self-signed.
test.use({ ignoreHTTPSErrors: true, viewport: { width: 375, height: 700 } });
test.afterEach(cleanUp);

const ROLES = ['viewer', 'responder', 'admin'];

/** A dashboard with no password, behind a proxy that ends TLS and rewrites Host, as nginx does by default. */
async function startSite() {
  const data = await mkdtemp(path.join(tmpdir(), 'tailwatch-e2e-'));
  later(() => rmSync(data, { recursive: true }));
  const pem = readFileSync(makeCertificate(data, 'localhost'));
  const proxy = https.createServer({ key: pem, cert: pem });
  await once(proxy.listen(0, '127.0.0.1'), 'listening');
  const url = `https://localhost:${proxy.address().port}`;
  const accounts = Object.fromEntries(
    [...ROLES, 'outsider'].map((name) => [
      name,
      { email: `${name}@example.test`, email_verified: true, groups: [`${name}s`] },
    ]),
  );
  const provider = await startProvider(accounts, [`${url}/sign-in/callback`]);
  const roles = Object.fromEntries(
    ROLES.map((role) => [`TAILWATCH_OIDC_${role.toUpperCase()}S`, `${role}s`]),
  );
  const dashboard = await startDashboard(['--data', path.join(data, 'db')], {
    env: { ...provider.env, ...roles, TAILWATCH_PUBLIC_URL: url },
  });
  proxy.on('request', (incoming, response) => {
    const headers = {
      ...incoming.headers,
      host: new URL(dashboard.url).host,
      'x-forwarded-for': '198.51.100.1',
    };
    const onward = http.request(
      dashboard.url + incoming.url,
      { method: incoming.method, headers },
      (answer) => answer.pipe(response.writeHead(answer.statusCode, answer.headers)),
    );
    incoming.pipe(onward.on('error', () => response.destroy()));
  });
  later(() => (proxy.close().closeAllConnections(), provider.stop(), dashboard.stop()));
  return { url, dashboard };
}

test('each role signs in through the provider behind a TLS proxy, and can do just its part', async ({
  page,
  context,
}) => {
  const { url, dashboard } = await startSite();
  const button = (name) => page.getByRole('button', { name, exact: true });
  const signIn = async (account, to) => {
    // A page that loses its session loads itself again, which would cut the next navigation short.
    await page.goto('about:blank');
    await context.clearCookies();
    await page.goto(url + to);
    await page.getByRole('link', { name: 'Continue with single sign-on' }).click();
    await page.getByLabel('Account').fill(account);
    await page.keyboard.press('Enter');
  };
  const expectSound = async () => {
    expect(await overflowOf(page)).toBe(0);
    expect((await new AxeBuilder({ page }).setLegacyMode().analyze()).violations).toEqual([]);
  };

  await signIn('outsider', '/');
  await expect(page.getByRole('alert')).toContainText('outsider@example.test has no role');
  await expect(page.getByLabel('Password')).toHaveCount(0);
  await expectSound();

  await signIn('admin', '/access');
  await expect(sectionOf(page, 'People who are signed in')).toContainText(
    /admin@example.test admin1 session · last signed in \d/,
  );
  expect((await context.cookies(url)).find(({ name }) => name === 'tailwatch')).toMatchObject({
    secure: true,
    httpOnly: true,
  });
  await button('Make a token…').click();
  await page.getByLabel('Name').fill('docs');
  await page.getByLabel('Servers').fill('docs');
  await page.getByLabel('Expires').selectOption('In 90 days');
  await button('Make').click();
  const token = await sectionOf(page, 'Your new token').locator('pre').innerText();
  await expect(sectionOf(page, 'Tokens')).toContainText(/Only for docs.* expires/);
  await fetch(`${dashboard.url}/v1/traces`, {
    method: 'POST',
    headers: { 'content-type': 'application/json', authorization: `Bearer ${token}` },
    body: JSON.stringify(request(many(12, { end: Date.now(), outcome: 'timeout' }))),
  });

  await signIn('viewer', '/alerts');
  await sectionOf(page, 'Firing')
    .getByRole('link', { name: /^docs: / })
    .click();
  await expect(sectionOf(page, 'Timeline')).toBeVisible();
  await expect(page.getByRole('button', { name: /Acknowledge|Silence|Resolve|note/ })).toHaveCount(0);
  const incident = new URL(page.url()).pathname;
  await page.goto(`${url}/access`);
  await expect(page.getByRole('alert')).toContainText('This takes the role admin, and yours is viewer');

  await signIn('responder', incident);
  await expect(sectionOf(page, 'Alert')).toContainText(/Since \d/);
  await button('Acknowledge').click();
  await expect(sectionOf(page, 'Alert')).toContainText('acknowledged by responder@example.test at');
  await page.getByLabel('Note').fill('Rolled back <b>1.4.1');
  await page.keyboard.press('Enter');
  await expect(sectionOf(page, 'Timeline')).toContainText('responder@example.test: Rolled back <b>1.4.1');
  await expect(page.getByLabel('Note')).toHaveValue('');
  await page.goto(`${url}/alerts/channels`);
  await expect(page.getByRole('button', { name: /Add a channel/ })).toHaveCount(0);

  await signIn('admin', '/audit');
  await expect(page.locator('time').first()).toContainText(':');
  await page.getByRole('searchbox', { name: 'Who, action or what' }).fill('responder@ alert');
  await expect(sectionOf(page, 'Audit entries').locator('code')).toHaveText([
    'alert.note',
    'alert.acknowledge',
  ]);
  await expectSound();
  await page.getByRole('link', { name: 'Tokens and people' }).click();
  const responder = page.getByRole('listitem').filter({ hasText: 'responder@example.test' });
  await responder.getByRole('button', { name: 'End…' }).click();
  await button('End').click();
  await expect(responder).toHaveCount(0);
  await button('Sign out').click();
  await expect(page.getByRole('link', { name: 'Continue with single sign-on' })).toBeVisible();
});
