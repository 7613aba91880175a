import { setTimeout } from 'node:timers/promises';
import { expect } from '@playwright/test';
import { later } from '../shim/test/support/harness';
import { startDashboard } from '../test/support/command';
import { group, heartbeat, many, request } from '../test/support/spans';
import { cellOf, overflowOf, rowOf, sectionOf, test } from './fixtures';

const MINUTE = 60_000;
const namesOn = (page) => page.getByRole('rowheader').getByRole('link');

test('a fleet of 200 can be filtered and sorted, and its rows hold still under the pointer', async ({
  page,
  dashboard,
}) => {
  const end = Date.now();
  const resourceSpans = Array.from({ length: 200 }, (_, at) =>
    group(many(3, { end, ms: at + 1 }), `server-${String(at).padStart(3, '0')}`, {
      'deployment.environment.name': at % 2 ? 'staging' : 'production',
    }),
  );
  await dashboard.send({ resourceSpans });
  await page.goto(dashboard.url);
  await expect(page.getByRole('heading', { name: '200 servers healthy' })).toBeVisible();
  await page.getByRole('button', { name: '15m' }).click();
  await expect(page).toHaveURL(/range=15m/);

  await namesOn(page).first().hover();
  const top = async () => (await page.getByRole('main').boundingBox()).y;
  const before = await top();
  await dashboard.send(
    request(many(10, { end: Date.now(), outcome: 'timeout' }), 'server-150', {
      'deployment.environment.name': 'production',
    }),
  );
  await expect(page.getByRole('heading', { name: '1 of 200 servers needs attention' })).toBeVisible();
  await expect(page.getByRole('complementary', { name: 'Firing alerts' })).toBeVisible();
  expect(await top()).toBe(before);
  await expect(namesOn(page).first()).toHaveText('server-000');
  await page.mouse.move(0, 0);
  await expect(namesOn(page).first()).toHaveText('server-150');

  await page.getByRole('button', { name: 'p99' }).click();
  await page.getByLabel('Environment').selectOption('staging');
  await page.getByLabel('Filter servers').fill(' SERVER-01');
  const expected = ['019', '017', '015', '013', '011'].map((number) => `server-${number}`);
  await expect(namesOn(page)).toHaveText(expected);
  await page.reload();
  await expect(namesOn(page)).toHaveText(expected);
});

test("the fleet's wide figures keep to their columns, and a phone goes back to the row that it left", async ({
  page,
  dashboard,
}) => {
  const end = Date.now();
  const circuits = Array.from({ length: 12 }, (_, at) => ({
    'gen_ai.tool.name': `tool-${at}`,
    'tailwatch.circuit.state': 'half_open',
  }));
  await dashboard.send({
    resourceSpans: [
      group(many(20, { end, ms: 888_000, outcome: 'timeout' }), 'cut-off'),
      group([heartbeat({ end, sequence: 1, intervalMs: 60_000, circuits })], 'probing'),
      ...Array.from({ length: 70 }, (_, at) => group(many(3, { end }), `server-${at}`)),
    ],
  });
  await page.goto(dashboard.url);
  const edgesOf = (row) =>
    row.evaluate(({ children }) => Array.from(children, (cell) => cell.getBoundingClientRect().right));
  const table = page.getByRole('table', { name: 'Servers' });
  await expect(rowOf(page, 'cut-off')).toContainText('≥ 14.8 min');
  await expect(rowOf(page, 'probing')).toContainText('12 half-open');
  const head = await edgesOf(table.getByRole('row').first());
  for (const name of ['cut-off', 'probing']) expect(await edgesOf(rowOf(page, name))).toEqual(head);

  await page.setViewportSize({ width: 375, height: 800 });
  await page.reload();
  await expect(table.getByLabel('Loading')).toHaveCount(0);
  const name = table.locator('tbody th a').nth(50);
  // A row gets its true height only once it has been near the screen.
  await name.evaluate(async (link) => {
    while (link.closest('tr').getBoundingClientRect().top > 500) {
      scrollBy(0, 200);
      await new Promise(requestAnimationFrame);
    }
  });
  await name.click();
  await expect(page).toHaveURL(/servers\//);
  await page.goBack();
  await expect(table.getByLabel('Loading')).toHaveCount(0);
  await expect(name).toBeInViewport();
});

test('ranges and zooming live in the address, and carry over to a tool', async ({ page, dashboard }) => {
  const now = Date.now();
  await dashboard.send(
    request([
      ...many(50, (at) => ({ end: now - at * MINUTE })),
      ...many(7, { end: now - 180 * MINUTE, tool: 'save' }),
    ]),
  );
  await page.goto(`${dashboard.url}/servers/docs`);
  const calls = sectionOf(page, 'Summary').getByRole('definition').first();
  await expect(calls).toHaveText('50');

  const chart = sectionOf(page, 'Outcomes').locator('.recharts-wrapper');
  await expect(chart.locator('.recharts-bar-rectangle path')).toHaveCount(50);
  const { x, y, width, height } = await chart.boundingBox();
  await page.mouse.move(x + width * 0.5, y + height / 2, { steps: 3 });
  await expect(sectionOf(page, 'Latency').locator('.recharts-tooltip-wrapper')).toContainText('p9910 ms');
  await page.mouse.down();
  await page.mouse.move(x + width * 0.75, y + height / 2, { steps: 5 });
  await expect(chart.locator('.recharts-reference-area')).toBeVisible();
  await page.mouse.up();
  await expect(page).toHaveURL(/from=.*&to=/);
  const { searchParams } = new URL(page.url());
  await expect(calls).toHaveText(
    String((Date.parse(searchParams.get('to')) - Date.parse(searchParams.get('from'))) / MINUTE),
  );
  await page.goBack();
  await expect(calls).toHaveText('50');

  await page.getByRole('button', { name: '6h' }).click();
  await expect(calls).toHaveText('57');
  await page.getByRole('link', { name: 'save' }).click();
  await expect(sectionOf(page, 'Outcomes')).toContainText('OK 7');
  await expect(page).toHaveURL(/\/tools\/save\?range=6h&/);

  await page.getByRole('button', { name: 'Another range' }).click();
  await page.getByLabel('Type a time range').fill(' 2 Hours');
  await page.keyboard.press('Enter');
  await expect(page).toHaveURL(/range=2h/);
  await expect(calls).toHaveText('0');
});

test('awkward names stay text, link correctly and fit a phone', async ({ page, dashboard }) => {
  const name = `<img src=x onerror=alert(1)> a/b 100%25 "写真" ${'w'.repeat(100)}`;
  for (const environment of ['production', 'staging']) {
    await dashboard.send(
      request(many(2, { end: Date.now(), tool: name }), name, { 'deployment.environment.name': environment }),
    );
  }
  await page.setViewportSize({ width: 375, height: 700 });
  await page.goto(dashboard.url);
  expect(await overflowOf(page)).toBe(0);
  const menu = page.getByRole('navigation', { name: 'Sections' }).getByRole('link');
  expect((await menu.last().boundingBox()).y).toBe((await menu.first().boundingBox()).y);
  await page.getByRole('link', { name }).last().click();
  await expect(page.getByRole('heading', { level: 1 })).toHaveText(name);
  await expect(cellOf(rowOf(page, name), 'Timeouts')).toHaveText('0% 0 of 2');
  await expect(sectionOf(page, 'Outcomes').locator('.recharts-bar-rectangle path')).toBeVisible();
  expect(await overflowOf(page)).toBe(0);

  await page.goto(`${dashboard.url}/servers/${encodeURIComponent(name)}`);
  await page.getByRole('link', { name: 'staging' }).click();
  await expect(page.getByRole('heading', { level: 1 })).toHaveText(name);
});

test('a page waits for a server that has not reported, and says loudly when it loses Tailwatch', async ({
  page,
  dashboard,
}) => {
  await page.goto(`${dashboard.url}/servers/docs`);
  await expect(page.getByText('no server named "docs" has reported')).toBeVisible();
  await dashboard.send(request(many(1, { end: Date.now() })));
  await expect(page.getByRole('heading', { name: 'docs' })).toBeVisible();
  const allClear = page.getByText('No alert is firing');
  await expect(allClear).toBeVisible();

  await dashboard.stop();
  const banner = page.getByRole('alert').filter({ hasText: 'Not live' });
  await expect(banner).toBeVisible();
  await expect(allClear).toBeHidden();
  const again = await startDashboard(['--data', dashboard.data, '--port', new URL(dashboard.url).port]);
  later(() => again.stop());
  await again.send(request(many(1, { end: Date.now() })));
  await expect(cellOf(rowOf(page, 'search'), 'Calls')).toHaveText('2');
  await expect(banner).toBeHidden();
  await expect(allClear).toBeVisible();
});

test('a page that is opened again does not go back to the figures of its last visit', async ({
  page,
  dashboard,
}) => {
  await dashboard.send(request(many(1, { end: Date.now() })));
  const isWatched = (sent) =>
    sent.url().endsWith('/changes') && sent.postData().includes('"/api/v1/servers"');
  await Promise.all([page.waitForRequest(isWatched), page.goto(dashboard.url)]);
  await page.getByRole('link', { name: 'Status' }).click();
  await expect(page).toHaveURL(/status/);
  await dashboard.send(request(many(1, { end: Date.now() }), 'mail'));

  // The fleet's answer is slow, and meanwhile the watch has no news.
  await page.route('**/api/v1/servers', () => {});
  await page.route('**/changes', async (route) => {
    await setTimeout(200);
    await route.fulfill({ json: { now: new Date().toISOString(), changes: [] } });
  });
  await page.getByRole('link', { name: 'Servers', exact: true }).click();
  await expect(page).not.toHaveURL(/status/);
  for (let polls = 0; polls < 3; polls++) await page.waitForResponse('**/changes');
  await expect(namesOn(page)).toHaveCount(2);
});
