/** The demo's servers keep real time, and would be paged for a machine that other tests keep busy. So this file runs alone. */
import { readdirSync } from 'node:fs';
import { chromium } from '@playwright/test';
import { Webhook } from 'standardwebhooks';
import { test } from 'vitest';
import playwright from '../../playwright.config';
import { later } from '../../shim/test/support/harness';
import { expectToServe, installPacked, startInstalled } from '../support/install';
import { SECRET, startListener } from '../support/listener';

async function expectToFindTheDeploy(link, expect) {
  const browser = await chromium.launch(playwright.use.launchOptions);
  later(() => browser.close());
  const page = await browser.newPage({ viewport: { width: 375, height: 700 }, hasTouch: true });
  page.setDefaultTimeout(120_000);
  await page.goto(link);
  await expect
    .poll(() => page.getByRole('main').innerText(), { interval: 1_000, timeout: 60_000 })
    .toMatch(/^\d+% of timeouts are on 1\.4\.1, which has/m);
  await page.getByRole('link', { name: 'See these timeouts' }).tap();
  await page.waitForURL(/\/calls\?.*version=1\.4\.1/);
  await page.getByRole('main').getByRole('link', { name: 'place_order' }).first().tap();
  expect(await page.getByRole('region', { name: 'Attributes' }).textContent()).toContain('Version1.4.1');
  expect(await page.getByRole('main').textContent()).toContain('The server’s deadline cut it off after 2');
  await browser.close();
}

/** Returns a check that the override has expired, so that its minute can pass beside the demo's other stories. */
async function expectToOverride(link, demo, expect) {
  const browser = await chromium.launch(playwright.use.launchOptions);
  later(() => browser.close());
  const page = await browser.newPage();
  page.setDefaultTimeout(120_000);
  await page.goto(link);
  const panel = page.getByRole('region', { name: 'Overrides', exact: true });
  await panel.getByRole('button', { name: 'Preview and apply…' }).click();
  const preview = page.getByRole('region', { name: 'Preview' });
  await preview.getByText(/sooner that got no answer anyway, which saves .* of waiting/).waitFor();
  await page.getByLabel('Change').selectOption('Open the circuit');
  await preview.getByText(/it would have refused \d+ that succeeded/).waitFor();
  await page.getByLabel('For', { exact: true }).selectOption('1 minute');
  await page.getByLabel('Reason').fill('1.4.1 hangs');
  await page.getByRole('button', { name: 'Apply', exact: true }).click();
  await panel.getByText('In force on 3 of 3 instances').waitFor();
  const banner = page.getByRole('complementary', { name: 'Overrides in force' });
  expect(await banner.textContent()).toMatch(/checkout.*place_order: circuit held open.*1\.4\.1 hangs/);

  // Calls are listed by their end, and one that began before the override may end after a refusal.
  const inForceAt = Date.now();
  const begunSince = async () =>
    (await demo.get('/api/v1/calls?server=checkout&tool=place_order')).calls.filter(
      ({ startedAt }) => Date.parse(startedAt) > inForceAt,
    );
  const poll = { interval: 500, timeout: 90_000 };
  await expect
    .poll(async () => (await begunSince()).map(({ client }) => client), poll)
    .toContain('shopping-agent');
  const next = (await begunSince()).at(-1);
  expect(next.outcome).toBe('rejected');
  expect(next.durationMs).toBeLessThan(1_000);
  await page.locator('[data-mark=override]').first().waitFor();
  await page.goto('about:blank');
  return async () => {
    await expect.poll(async () => (await begunSince()).map(({ outcome }) => outcome), poll).toContain('ok');
    await page.goto(link);
    expect(await page.getByRole('region', { name: 'Timeline' }).textContent()).toContain(
      'The override (place_order: circuit held open) expired',
    );
    expect(await banner.count()).toBe(0);
    await browser.close();
  };
}

async function expectToFindWhoSuffers(url, expect) {
  const browser = await chromium.launch(playwright.use.launchOptions);
  later(() => browser.close());
  const page = await browser.newPage();
  page.setDefaultTimeout(120_000);
  const section = (name) => page.getByRole('region', { name, exact: true });
  await page.goto(url);
  await section('The fleet over time')
    .getByRole('link', { name: /^crm at .* bad/ })
    .last()
    .waitFor();
  await section('The fleet over time').getByRole('link', { name: 'crm', exact: true }).click();
  await section('Clients').getByRole('link', { name: 'sales-agent' }).click();
  await section('Its servers').getByRole('link', { name: 'crm', exact: true }).click();
  await page.waitForURL(/\/servers\/crm\?.*client=sales-agent/);
  await section('Errors').getByRole('link', { name: 'HTTP 424' }).waitFor();
  // Once the circuit is open, it refuses more calls than ever failed.
  await section('Errors').getByRole('link').first().click();
  await page.waitForURL(/\/calls\?.*client=sales-agent.*error=/);
  const call = page.getByRole('row').filter({ hasText: 'sync_account' }).first();
  expect(await call.textContent()).toMatch(/(Refused|HTTP 424).*sales-agent/);
  await browser.close();
}

test('installed from its tarball, the dashboard serves and the demo tells its story', async ({ expect }) => {
  const project = await installPacked();
  await expectToServe(project, expect);
  const hook = await startListener();
  const demo = await startInstalled(project, ['demo'], {
    TAILWATCH_WEBHOOK_URL: hook.url,
    TAILWATCH_WEBHOOK_SECRET: SECRET,
  });
  const fleet = async () =>
    Object.fromEntries((await demo.get('/api/v1/servers')).servers.map((server) => [server.name, server]));
  const patiently = { interval: 1_000, timeout: 120_000 };
  await expect
    .poll(
      async () =>
        Object.values(await fleet()).filter((server) => server.liveInstances > 0 && server.syntheticUntil),
      patiently,
    )
    .toHaveLength(15);
  await expect
    .poll(async () => (await fleet()).crm.status.reason, patiently)
    .toMatch(/open on 1 of 2 instances.*HTTP 424/);
  await expect
    .poll(async () => (await demo.get('/api/v1/jobs?server=reports')).jobs[0]?.message, patiently)
    .toMatch(/^page \d+ of 10$/);
  expect((await demo.get('/api/v1/servers/browser/advice')).advice).toContainEqual(
    expect.objectContaining({ name: 'navigate', verdict: 'hangs' }),
  );
  await expect
    .poll(async () => (await demo.get('/api/v1/servers/everything')).toolCircuits, patiently)
    .toMatchObject([{ caller: 'planner' }]);

  const owned = async () =>
    (await demo.get('/api/v1/objectives')).objectives
      .map(({ server, owner }) => `${server} ${owner}`)
      .toSorted();
  await expect
    .poll(owned, patiently)
    .toEqual([
      'billing payments',
      'checkout payments',
      'search platform',
      'tickets support',
      'warehouse platform',
    ]);

  const link = () => hook.requests.find(({ json }) => json.data.server === 'checkout')?.json.data.url;
  await expect.poll(link, patiently).toBeDefined();
  await expectToFindTheDeploy(link(), expect);
  const expectToExpire = await expectToOverride(link(), demo, expect);
  await expectToFindWhoSuffers(demo.url, expect);

  await expect
    .poll(() => hook.about('billing'), { ...patiently, timeout: 300_000 })
    .toEqual(['alert.firing', 'alert.resolved']);
  await expectToExpire();
  expect(hook.about('checkout')).toEqual(['alert.firing']);
  const paged = hook.requests.flatMap(({ body, headers }) => {
    const { data } = new Webhook(SECRET).verify(body, headers);
    return data.servers ?? data.server;
  });
  expect(
    paged.filter((name) => !['billing', 'checkout', 'crm', 'browser', 'music', 'everything'].includes(name)),
  ).toEqual([]);

  expect(await demo.stop('SIGINT')).toEqual([0, null]);
  expect(readdirSync(project).filter((name) => name.startsWith('tailwatch-demo'))).toEqual([]);
});
