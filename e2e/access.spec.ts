import { AxeBuilder } from '@axe-core/playwright';
import { expect } from '@playwright/test';
import { start } from '../shim/test/support/harness';
import { overflowOf, sectionOf, test } from './fixtures';

test.use({ env: { TAILWATCH_ADMIN_PASSWORD: 'the password' }, viewport: { width: 375, height: 700 } });

test('a person signs in, comes back to the link, makes a token for a server, and signs out', async ({
  page,
  context,
  dashboard,
}) => {
  const signIn = async (password) => {
    await page.getByLabel('Password').fill(password);
    await page.keyboard.press('Enter');
  };
  await page.goto(`${dashboard.url}/?range=6h`);
  await signIn('a guess');
  await expect(page.getByRole('alert')).toHaveText('That is not the password.');
  for (const colorScheme of ['light', 'dark']) {
    await page.emulateMedia({ colorScheme });
    expect((await new AxeBuilder({ page }).setLegacyMode().analyze()).violations).toEqual([]);
  }
  await signIn('the password');
  await expect(page).toHaveURL(`${dashboard.url}/?range=6h`);

  // The recipe has this dashboard's address once the page's scripts have started.
  await expect(page.locator('pre').last()).toContainText(dashboard.url);
  await page.getByRole('button', { name: 'A stdio command' }).click();
  await expect(page.locator('pre').last()).toContainText('"env": { "TAILWATCH_TOKEN": "YOUR_TOKEN" }');
  await page.getByRole('link', { name: 'Make an ingest token' }).click();
  await page.getByRole('button', { name: 'Make a token' }).click();
  await page.getByLabel('Name').fill('<b>billing');
  await page.keyboard.press('Enter');
  const token = await sectionOf(page, 'Your new token').locator('pre').innerText();
  expect(await overflowOf(page)).toBe(0);
  await start({
    sdk: 2,
    transport: 'stdio',
    env: { TAILWATCH_TOKEN: token },
    options: { endpoint: dashboard.url },
  });
  await expect(sectionOf(page, 'Tokens')).toContainText(/<b>billing ingestMade .* last used/);

  // A session that ends under an open page.
  await context.clearCookies();
  await signIn('the password');
  await expect(page).toHaveURL(`${dashboard.url}/access`);
  await page.getByRole('button', { name: 'Sign out' }).click();
  await expect(page.getByLabel('Password')).toBeVisible();
  expect(await context.cookies()).toEqual([]);
});
