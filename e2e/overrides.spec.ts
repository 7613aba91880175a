import { expect } from '@playwright/test';
import { start } from '../shim/test/support/harness';
import { overflowOf, rowOf, sectionOf, test } from './fixtures';

test("a tool's page says how to turn overrides on, applies one, and any page undoes it", async ({
  page,
  dashboard,
}) => {
  const serverWith = (options) =>
    start({ sdk: 2, transport: 'stdio', options: { endpoint: dashboard.url, ...options } });
  const plain = await serverWith({});
  await plain.call('act', { how: 'ok', ms: 400 });
  await expect.poll(async () => (await dashboard.get('/api/v1/servers')).servers[0]?.calls).toBe(1);
  await page.setViewportSize({ width: 375, height: 800 });
  await page.goto(`${dashboard.url}/servers/fixture/tools/act`);
  const panel = sectionOf(page, 'Overrides');
  await expect(panel).toContainText('To turn overrides on, pass control: true');
  const { call } = await serverWith({ control: true });
  await expect(panel).toContainText('They are turned on for 1 of 2 instances');

  await panel.getByRole('button', { name: 'Override…' }).click();
  await page.getByLabel('Timeout in ms').fill(' 200 ms');
  await expect(sectionOf(page, 'Preview')).toContainText(/cut off 1 that succeeded.*Only 1 of 2 instances/);
  await page.getByLabel('Reason').fill('<b>It hangs</b>');
  await page.getByRole('button', { name: 'Apply' }).click();
  await expect(panel).toContainText('In force on 1 of 2 instances');
  expect((await call('act', { how: 'hang' })).content[0].text).toContain('timed out after 200 ms');
  await expect(page.locator('[data-mark=override]').first()).toBeVisible();
  expect(await overflowOf(page)).toBe(0);

  await page.goto(dashboard.url);
  await expect(rowOf(page, 'fixture')).toBeVisible();
  await expect(page.getByRole('link', { name: /^fixture at .* override/ })).not.toHaveCount(0);
  const banner = page.getByRole('complementary', { name: 'Overrides in force' });
  await expect(banner).toContainText(/act: timeout 200 ms until .*<b>It hangs<\/b>/);
  await banner.getByRole('button', { name: 'Undo' }).click();
  await expect(banner).toBeHidden();
  await expect.poll(async () => (await call('act', { how: 'ok', ms: 300 })).isError).toBeUndefined();
});
