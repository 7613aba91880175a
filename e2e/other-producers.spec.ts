import { expect } from '@playwright/test';
import { instrumentClient } from '../shim/dist/index.js';
import { connect, WRAPPER } from '../shim/test/support/harness';
import { many, request, span } from '../test/support/spans';
import { cellOf, overflowOf, rowOf, sectionOf, test } from './fixtures';

test('the status page says what became of each source, and an operator merges and retires servers', async ({
  page,
  dashboard,
}) => {
  const end = Date.now();
  await dashboard.send(request(many(2, { end, with: { 'fastmcp.server.name': 'reports' } }), 'python'));
  await dashboard.send(request(many(3, { end }), 'reports-old'));
  await dashboard.send(request([span({ end, traceId: 'short' })], 'broken'));
  await dashboard.send(request([{ ...span({ end }), attributes: [] }], 'web'));

  await page.setViewportSize({ width: 375, height: 700 });
  await page.goto(dashboard.url);
  await expect(cellOf(rowOf(page, 'reports'), 'Timeouts')).toContainText('not visible');
  await page.getByRole('link', { name: 'Status' }).click();
  await expect(rowOf(page, 'broken')).toContainText('the trace id must be 16 bytes');
  await expect(rowOf(page, 'web')).toContainText(
    'All ignored, most recently because it has no mcp.method.name',
  );
  await expect(cellOf(rowOf(page, 'python'), 'Accepted')).toHaveText('2');
  expect(await overflowOf(page)).toBe(0);

  await page.goto(`${dashboard.url}/servers/reports-old`);
  await page.getByRole('button', { name: 'Merge into another server' }).click();
  await page.getByLabel('Of the server').fill(' Reports ');
  await page.getByRole('button', { name: 'Merge', exact: true }).click();
  await expect(page.getByRole('heading', { level: 1 })).toHaveText('reports');
  await expect(sectionOf(page, 'Summary').getByRole('definition').first()).toHaveText('5');

  await page.getByRole('button', { name: 'Retire' }).click();
  await page.getByRole('button', { name: 'Retire', exact: true }).click();
  await expect(page).toHaveURL(`${dashboard.url}/`);
  await page.getByRole('link', { name: 'Status', exact: true }).click();
  await expect(sectionOf(page, 'Aliases')).toContainText('reports-old default counts as reports');
  await page.getByRole('button', { name: 'Restore' }).click();
  await expect(sectionOf(page, 'Retired servers')).toContainText('No server is retired');
});

test("a guarded client's circuit shows on a wrapped server's page, under the client's name", async ({
  page,
  dashboard,
}) => {
  const { client, call } = await connect({
    sdk: 1,
    transport: 'stdio',
    order: 'never',
    through: [WRAPPER, 'wrap', '--endpoint', dashboard.url, '--', process.execPath],
  });
  instrumentClient(client, { endpoint: dashboard.url, timeoutMs: 300, breaker: { failures: 2 } });
  for (let turn = 0; turn < 3; turn++) await call('act', { how: 'hang' });

  await page.goto(`${dashboard.url}/servers/fixture`);
  await expect(sectionOf(page, 'Open circuits')).toContainText(/test-agent.* open/);
  await expect(cellOf(rowOf(page, 'act'), 'Timeouts')).toHaveText('100% 2 of 2');
});
