import { expect } from '@playwright/test';
import { group, many } from '../test/support/spans';
import { overflowOf, test } from './fixtures';

test(
  'the environment survives the menu and search, and rows, the banner and dialogs name it',
  { tag: '@slow' },
  async ({ page, dashboard }) => {
    const on = (environment, name, spans) =>
      group(spans, name, { 'deployment.environment.name': environment });
    const end = Date.now();
    await dashboard.send({
      resourceSpans: [
        on('production', 'billing', many(2, { end })),
        on('production', 'billing-old', many(1, { end })),
        ...['1', '2'].map((version) =>
          group(many(10, { end, outcome: 'timeout' }), 'billing', {
            'deployment.environment.name': 'staging',
            'service.version': version,
          }),
        ),
      ],
    });
    const menu = page.getByRole('navigation', { name: 'Sections' });
    const heading = page.getByRole('heading', { level: 1 });
    const dialog = page.getByRole('dialog');
    const searchFor = async (text) => {
      await page.getByRole('button', { name: 'Search' }).click();
      await dialog.getByRole('combobox').fill(text);
      await page.keyboard.press('Enter');
    };

    await page.goto(`${dashboard.url}/?environment=staging&range=6h`);
    await menu.getByRole('link', { name: 'Calls' }).click();
    await expect(heading).toHaveText('20 calls');
    await searchFor('billing');
    await expect(page).toHaveURL(/billing\?range=6h&environment=staging$/);
    await searchFor('billing production');
    await expect(page).toHaveURL(/billing\?range=6h&environment=production$/);
    const banner = page.getByRole('complementary', { name: 'Firing alerts' });
    await expect(banner).toContainText('billing in staging');

    await page.getByRole('button', { name: 'Merge into another server' }).click();
    await expect(dialog).toContainText('Make billing in production an alias');
    await expect(dialog).toContainText('Such as billing-old');
    await dialog.getByLabel('Of the server').fill(' ');
    await dialog.getByRole('button', { name: 'Merge' }).click();
    await expect(dialog.getByRole('alert')).toContainText('“Of the server” is missing');
    await page.keyboard.press('Escape');

    await menu.getByRole('link', { name: 'Alerts' }).click();
    await expect(heading).toHaveText('No alert is firing in production');
    await expect(banner).toContainText('1 alert firing elsewhere');
    await menu.getByRole('link', { name: 'Calls' }).click();
    await expect(heading).toHaveText('3 calls');
    await expect(page.getByTitle('Remove this filter')).toHaveCount(0);
    await page.getByLabel('Environment').selectOption('');
    await expect(page.getByRole('rowheader').filter({ hasText: 'production' })).toHaveCount(3);

    await page.setViewportSize({ width: 375, height: 700 });
    await page.evaluate(() => (document.documentElement.style.fontSize = '200%'));
    expect(await overflowOf(page)).toBe(0);
    await expect(menu.getByRole('link', { name: 'Status' })).toBeInViewport({ ratio: 1 });
    await banner.getByRole('link').last().click();
    await expect(page.getByRole('table', { name: 'By version' })).toBeVisible();
    expect(await overflowOf(page)).toBe(0);

    for (const [name, environment] of [
      ['billing', 'staging'],
      ['billing', 'production'],
      ['billing-old', 'production'],
    ])
      await dashboard.send({}, `/api/v1/servers/${name}/retire?environment=${environment}`);
    await page.goto(dashboard.url);
    await expect(heading).toHaveText('Every server is retired');
    await page.getByRole('link', { name: 'billing-old' }).click();
    await expect(heading).toHaveText('billing-old');
    await page.getByRole('button', { name: 'Restore' }).click();
    await expect(page.getByRole('button', { name: 'Retire' })).toBeVisible();
  },
);
