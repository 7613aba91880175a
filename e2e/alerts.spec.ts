import { expect } from '@playwright/test';
import { Webhook } from 'standardwebhooks';
import { startListener } from '../test/support/listener';
import { many, request } from '../test/support/spans';
import { overflowOf, rowOf, sectionOf, test } from './fixtures';

const press = (scope, name) => scope.getByRole('button', { name }).click();

test('a channel is set up, a spike pages it, and on-call acknowledges, silences and tunes', async ({
  page,
  dashboard,
}) => {
  const hook = await startListener();
  await dashboard.send(request(many(600, (at) => ({ end: Date.now() - 10_000 - at * 6_000 }))));
  await page.goto(dashboard.url);
  await expect(page.getByText('No channel is set')).toBeVisible();
  await page.getByRole('link', { name: 'Add a channel' }).click();
  await press(page, 'Add a channel');
  const dialog = page.getByRole('dialog');
  await dialog.getByLabel('Name').fill('<i>on-call');
  await dialog.getByLabel('URL').fill('localhost');
  await press(dialog, 'Save');
  await expect(dialog.getByRole('alert')).toContainText(/“.*URL.*” must be an http or https address/);
  await dialog.getByLabel('URL').fill(hook.url);
  const secret = await dialog.getByLabel('Signing secret').inputValue();
  await press(dialog, 'Save');
  await expect(page.getByText('No channel is set')).toBeHidden();

  // An edit that leaves the URL and the secret empty keeps them.
  await press(page, 'Edit');
  await dialog.getByLabel('Servers').fill('doc*');
  await press(dialog, 'Save');
  await press(page, 'Send a test');
  await expect(page.getByText('The test was delivered: HTTP 200.')).toBeVisible();

  await dashboard.send(request(many(12, { end: Date.now(), outcome: 'timeout', tool: '<!channel>' })));
  await expect(page.getByRole('complementary', { name: 'Firing alerts' })).toContainText(
    '1 alert firingdocs · <!channel>: 12 of 12 calls timed out',
  );
  await expect(rowOf(page, 'docs: timeout spike')).toContainText('Delivered');
  const [tried, paged] = hook.requests.map(({ body, headers }) => new Webhook(secret).verify(body, headers));
  expect([tried.type, paged.type]).toEqual(['alert.test', 'alert.firing']);

  await page.setViewportSize({ width: 375, height: 700 });
  expect(await overflowOf(page)).toBe(0);
  await page.goto(paged.data.url);
  await expect(sectionOf(page, 'Outcomes').getByText('alert', { exact: true })).toBeVisible();
  await press(page, 'Acknowledge');
  await expect(sectionOf(page, 'Alert')).toContainText('acknowledged at');
  await press(page, 'Silence');
  await dialog.getByLabel('Reason').fill('rolling back');
  await dialog.getByLabel('Server', { exact: true }).fill('crm, docs');
  await expect(dialog).toContainText('Matches 1 of 1 server now: docs. Nothing is called crm.');
  await press(dialog, 'Silence');
  await expect(sectionOf(page, 'Alert')).toContainText('silenced until');
  await page.getByRole('link', { name: 'Open the server' }).click();
  await page.getByRole('link', { name: '1 alert firing, all seen' }).click();
  await expect(sectionOf(page, 'Silences')).toContainText(/Every rule on crm, docs in default.*rolling back/);
  await press(page, 'End now');
  await expect(sectionOf(page, 'Silences')).toContainText('Nothing is silenced');
  await expect.poll(() => hook.about('docs')).toEqual(['alert.firing', 'alert.firing']);
  expect(await overflowOf(page)).toBe(0);

  await page.getByRole('link', { name: 'Rules' }).click();
  await press(sectionOf(page, 'Timeout spike'), 'Tune');
  await dialog.getByLabel('Server', { exact: true }).fill('DOCS');
  await press(dialog, 'Replay last week');
  await expect(dialog).toContainText('On docs it would have fired 1 alert');
  await dialog.getByLabel('State').selectOption('Off');
  await press(dialog, 'Save');
  expect(await overflowOf(page)).toBe(0);
  await expect(page.getByRole('complementary', { name: 'Firing alerts' })).toBeHidden();
  await expect.poll(() => hook.about('docs')).toEqual(['alert.firing', 'alert.firing', 'alert.resolved']);
});

test('a refused page shows on every page with its reason, and can be retried', async ({
  page,
  dashboard,
}) => {
  const pager = await startListener(202);
  pager.status = [400, {}, 'Invalid routing key'];
  const data = { name: 'on-call', type: 'pagerduty', url: pager.url, routingKey: 'MARKER' };
  await page.request.post(`${dashboard.url}/api/v1/channels`, { data });
  await page.goto(`${dashboard.url}/alerts/channels`);
  await press(page, 'Send a test');
  await expect(page.getByText('The test was delivered')).toBeVisible();
  await press(page, 'Edit');
  await press(page.getByRole('dialog'), 'Save');
  await expect(page.getByText('The test was delivered')).toBeHidden();

  await page.getByRole('link', { name: 'Jobs' }).click();
  await dashboard.send(request(many(12, { end: Date.now(), outcome: 'timeout' })));
  const banner = page.getByRole('complementary', { name: 'Failing channels' });
  await expect(banner).toContainText('on-call · HTTP 400: Invalid routing key');
  await banner.getByRole('link').click();
  pager.status = 202;
  await press(rowOf(page, 'docs: timeout spike'), 'Retry now');
  await expect(rowOf(page, 'docs: timeout spike')).toContainText('Delivered');
  await expect(banner).toBeHidden();
});

test('a threshold is replayed, saved, turned off and removed', async ({ page, dashboard }) => {
  await dashboard.send(request(many(30, { end: Date.now() })));
  await page.setViewportSize({ width: 375, height: 700 });
  await page.goto(`${dashboard.url}/alerts/rules`);
  const dialog = page.getByRole('dialog');
  await press(sectionOf(page, 'Fixed threshold'), 'Add');
  await dialog.getByLabel('Figure').selectOption('p50');
  await dialog.getByLabel('Above').fill('2');
  await press(dialog, 'Save');
  await expect(dialog.getByRole('alert')).toContainText('“Above” needs its unit: 2 s or 2 ms');
  await dialog.getByLabel('Above').fill('3 min');
  await press(dialog, 'Replay last week');
  await expect(dialog).toContainText('On docs it would have fired no alert');
  await dialog.getByLabel('Above').fill('1 min');
  await expect(dialog).not.toContainText('would have fired');
  await press(dialog, 'Save');
  await expect(sectionOf(page, 'Fixed threshold')).toContainText(
    'On every server: p50 above 60 s over 5 min',
  );
  // An edit of something else leaves a threshold off.
  for (const change of [
    () => dialog.getByLabel('State').selectOption('Off'),
    () => dialog.getByLabel('Above').fill('2 min'),
  ]) {
    await press(sectionOf(page, 'Fixed threshold'), 'Edit');
    await change();
    await press(dialog, 'Save');
    await expect(sectionOf(page, 'Fixed threshold')).toContainText(/calls, off/);
  }
  await expect(sectionOf(page, 'Fixed threshold')).toContainText(/above 120 s.*calls, off/);
  // A click in the frame in which a dialog closes opens it anew.
  await press(sectionOf(page, 'Fixed threshold'), 'Edit');
  await dialog.evaluate((element) => {
    element.close();
    element.previousElementSibling.click();
  });
  await press(dialog, 'Cancel');
  await press(sectionOf(page, 'Fixed threshold'), 'Remove');
  await press(dialog, 'Remove');
  await expect(sectionOf(page, 'Fixed threshold')).not.toContainText('above 120 s');
  expect(await overflowOf(page)).toBe(0);
});
