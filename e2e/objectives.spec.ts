import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import path from 'node:path';
import { AxeBuilder } from '@axe-core/playwright';
import { expect } from '@playwright/test';
import { group, many } from '../test/support/spans';
import { overflowOf, rowOf, sectionOf, test } from './fixtures';

test.use({
  // oxlint-disable-next-line no-empty-pattern -- Playwright reads a fixture's needs from this pattern
  env: async ({}, use) => {
    const directory = mkdtempSync(path.join(tmpdir(), 'tailwatch-config-'));
    const file = path.join(directory, 'tailwatch.yaml');
    writeFileSync(file, 'servers:\n  - { server: crm, owner: support }\n');
    await use({ TAILWATCH_CONFIG: file });
    rmSync(directory, { recursive: true });
  },
  viewport: { width: 375, height: 700 },
});

test('a server gets an owner and the suggested objective, burns its budget, and is in the review', async ({
  page,
  dashboard,
  env,
}) => {
  const button = (name) => page.getByRole('button', { name, exact: true });
  const open = async (address) => {
    await page.goto(dashboard.url + address);
    // The time shows once the page's scripts have started.
    await expect(page.getByText(/^Updated \d/)).toBeVisible();
  };
  const expectSound = async () => {
    expect(await overflowOf(page)).toBe(0);
    expect((await new AxeBuilder({ page }).setLegacyMode().analyze()).violations).toEqual([]);
  };
  const past = (name) =>
    group(
      many(1_000, (at) => ({ end: Date.now() - 7_200_000 - at, outcome: 'ok' })),
      name,
    );
  await dashboard.send({ resourceSpans: [past('billing'), past('crm')] });

  await open('/servers/billing');
  await button('Owner and runbook…').click();
  await page.getByLabel('Owner', { exact: true }).fill('payments');
  await page.getByLabel('Runbook').fill('javascript:alert(1)');
  await button('Save').click();
  await expect(page.getByRole('dialog').getByRole('alert')).toContainText(
    '“Runbook” must be an http or https link',
  );
  await page.getByLabel('Runbook').fill('https://wiki.example.test/billing');
  await button('Save').click();
  await expect(page.getByRole('link', { name: 'Runbook' })).toHaveAttribute(
    'href',
    'https://wiki.example.test/billing',
  );
  await page.getByRole('link', { name: 'payments' }).click();
  await expect(page.getByRole('combobox', { name: 'Owner' })).toHaveValue('payments');
  await expect(rowOf(page, 'billing')).toBeVisible();
  await expect(rowOf(page, 'crm')).toHaveCount(0);

  writeFileSync(env.TAILWATCH_CONFIG, 'servers:\n  - { server: crm, objective: { target: 100% } }\n');
  const banner = page.getByRole('complementary', { name: 'Configuration file' });
  await expect(banner).toContainText('line 2: servers[0].objective.target must be under 100%');
  writeFileSync(env.TAILWATCH_CONFIG, 'servers:\n  - { server: crm, objective: { target: 99.9% } }\n');
  await expect(banner).toHaveCount(0);

  await open('/objectives');
  await button('Set an objective for billing').click();
  await expect(page.getByLabel('Target', { exact: true })).toHaveValue('99%');
  await page.getByLabel('Within').fill('2 s');
  await button('Save').click();
  await expect(page.getByRole('heading', { name: '2 objectives, none overspent' })).toBeVisible();

  await dashboard.send({
    resourceSpans: [group(many(20, { end: Date.now(), outcome: 'ok', ms: 3_000 }), 'billing')],
  });
  const rules = async () => (await dashboard.get('/api/v1/alerts')).alerts.flatMap((alert) => alert.rules);
  await expect.poll(rules).toContain('budget_burn');
  await open('/objectives');
  const worst = sectionOf(page, 'Budgets').getByRole('listitem').first();
  await expect(worst).toContainText(/billing.*99% under 2 s over 30 days · payments.*−97%overspent/);
  await expect(worst.locator('.recharts-area-curve')).toBeVisible();
  await expect(worst.getByRole('list', { name: 'What spent the budget' })).toContainText(
    /firing.*196.1%20 calls/,
  );
  await expectSound();

  await page.getByRole('link', { name: 'Weekly review' }).click();
  await expect(sectionOf(page, 'Budgets')).toContainText(/billing.*−97%/);
  await expect(sectionOf(page, 'Incidents')).toContainText('billing: ');
  await expectSound();
  await button('Earlier').click();
  await expect(sectionOf(page, 'Incidents')).toContainText('No alert fired.');
});
