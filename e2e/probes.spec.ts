import { expect } from '@playwright/test';
import { startProbed } from '../test/support/probed';
import { overflowOf, sectionOf, test } from './fixtures';

const press = (scope, name) => scope.getByRole('button', { name }).click();

test(
  'a server that has never reported is probed, fails with a reason, and is removed',
  { tag: '@slow' },
  async ({ page, dashboard }) => {
    const server = await startProbed();
    let token = 'MARKER';
    server.before = ({ headers }, response) =>
      headers.authorization !== `Bearer ${token}` && response.writeHead(401).end();
    await page.goto(dashboard.url);
    await press(page, 'Probe a server');
    const dialog = page.getByRole('dialog');
    await dialog.getByLabel('Server').fill('<i>billing');
    await dialog.getByLabel('URL').fill(server.url);
    await press(dialog, 'Try it');
    await expect(dialog.getByText('The probe failed: HTTP 401')).toBeVisible();
    await dialog.getByLabel('Headers').fill('Authorization: Bearer MARKER');
    await expect(dialog.getByText('The probe failed')).toBeHidden();
    await press(dialog, 'Try it');
    await expect(dialog.getByText(/passed in .*, and found 2 tools/)).toBeVisible();
    await dialog.getByLabel('Every').fill('5');
    await press(dialog, 'Save');
    await expect(dialog.getByRole('alert')).toContainText('“Every” must be a duration with its unit');
    await dialog.getByLabel('Every').fill('5s');
    await press(dialog, 'Save');

    // An edit that leaves the URL and the headers empty keeps them.
    const panel = sectionOf(page, 'Probes');
    await press(panel, 'Edit');
    await dialog.getByLabel('Every').fill('1s');
    await press(dialog, 'Save');
    await expect(panel).toContainText(/100% of \d+ probes.*every 1 s/);
    token = 'another';
    await expect(panel).toContainText(/failed in a row.*Last failure.*HTTP 401/);
    await expect(page.getByText('Failing', { exact: true })).toBeVisible();
    expect(await page.content()).not.toContain('MARKER');
    await page.setViewportSize({ width: 375, height: 700 });
    await expect.poll(() => overflowOf(page)).toBe(0);

    await press(panel, 'Remove');
    await press(dialog, 'Remove');
    await expect(page.getByRole('heading', { name: 'Connect your first MCP server' })).toBeVisible();
  },
);
