import { AxeBuilder } from '@axe-core/playwright';
import { expect } from '@playwright/test';
import { isolate } from '../lib/model/direction';
import { connect } from '../shim/test/support/harness';
import { PAGES } from '../test/support/pages';
import { AWKWARD, setScene } from '../test/support/scene';
import { many, request } from '../test/support/spans';
import { cellOf, millisecondsIn, overflowOf, rowOf, sectionOf, test } from './fixtures';

const heading = (page) => page.getByRole('heading', { level: 1 });
const follow = (scope, name) => scope.getByRole('link', { name }).first().click();

test('awkward names stay text and link correctly, from the alert to a call and back', async ({
  page,
  context,
  dashboard,
}) => {
  const { name, tool, version } = await setScene(dashboard);
  await context.grantPermissions(['clipboard-read', 'clipboard-write']);
  await page.goto(dashboard.url);
  await follow(page.getByRole('complementary'), isolate(name));
  await expect(sectionOf(page, 'Cause')).toContainText(
    `100% of timeouts are on ${isolate(version)}, which has`,
  );
  await page.getByRole('button', { name: 'Copy as Markdown' }).click();
  await expect.poll(() => page.evaluate(() => navigator.clipboard.readText())).toContain('## server \\<img');
  await follow(page, 'Compare versions');
  await expect(heading(page)).toHaveText(`${name} ${version} is worse than v1`);
  await follow(cellOf(rowOf(page, version), 'Timeouts'), '100%');
  await expect(heading(page)).toHaveText('20 calls');
  await follow(page.getByRole('table'), tool);
  await expect(sectionOf(page, 'Error')).toContainText(AWKWARD);
  await expect(sectionOf(page, 'The trace’s calls')).toContainText(`80% of that was on ${name}`);
  await follow(heading(page), tool);
  await expect(sectionOf(page, 'Latest bad calls').getByRole('rowheader')).toHaveCount(5);
  await expect(heading(page)).toHaveText(`${name} · ${tool}`);
  await expect(sectionOf(page, 'Outcomes').getByText(version.slice(0, 12), { exact: true })).toBeVisible();

  await page.keyboard.press('/');
  await page.keyboard.type('DOCS sea');
  await page.keyboard.press('Enter');
  await expect(heading(page)).toHaveText('docs · search');
  await page.keyboard.press('Control+k');
  await page.keyboard.type('写真');
  await expect(page.getByRole('listbox', { name: 'Matches' }).getByRole('option')).toHaveText([
    /server in default$/,
    /client in default$/,
    /tool of server/,
  ]);
  await page.keyboard.press('ArrowDown');
  await page.keyboard.press('ArrowDown');
  await page.keyboard.press('Enter');
  await expect(heading(page)).toHaveText(`${name} · ${tool}`);
});

test('figures and charts lead to their calls, which can be filtered and paged', async ({
  page,
  dashboard,
}) => {
  const end = Date.now();
  await dashboard.send(
    request([
      ...many(120, (at) => ({ end: end - at, ms: 10 * (at + 1) })),
      ...many(4, { end: end - 600_000, ms: 2_000, outcome: 'timeout' }),
    ]),
  );
  await dashboard.send(request(many(2, { end: end - 600_000, ms: 30_000, outcome: 'timeout' }), 'slow'));
  await page.goto(dashboard.url);
  await page.getByRole('button', { name: 'Waiting lost' }).click();
  await expect(page.getByRole('rowheader').getByRole('link')).toHaveText(['slow', 'docs']);

  const { call } = await connect({ sdk: 2, transport: 'modern' }, `${dashboard.url}/mcp`);
  const told = (await call('fleet_health', { server: 'docs' })).structuredContent;
  const docs = rowOf(page, 'docs');
  await expect(cellOf(docs, 'Timeouts')).toHaveText(
    `${(100 * told.timeoutRate).toFixed(1)}% ${told.timeouts} of ${told.calls}`,
  );
  expect(millisecondsIn(await cellOf(docs, 'p50').innerText())).toBeCloseTo(told.p50Ms, 0);

  await cellOf(docs, 'p99').getByRole('link').click();
  await expect(heading(page)).toHaveText('4 calls');
  await page.getByRole('button', { name: 'At least' }).click();
  await expect(heading(page)).toHaveText('124 calls');
  for (const rows of [50, 24]) {
    const before = await page.getByRole('table').innerText();
    await page.getByRole('button', { name: 'Older' }).click();
    await expect.poll(() => page.getByRole('table').innerText()).not.toBe(before);
    await expect(page.getByRole('rowheader')).toHaveCount(rows);
  }
  await page.reload();
  await expect(page.getByRole('rowheader')).toHaveCount(24);
  await page.getByLabel('Value').fill('nowhere');
  await page.keyboard.press('Enter');
  await expect(page.getByText('no server named "nowhere" has reported')).toBeVisible();

  await page.goto(dashboard.url);
  await follow(sectionOf(page, 'The fleet over time'), /^docs at .*: 4 of 4 calls bad/);
  await expect(heading(page)).toHaveText('4 calls');

  await page.goto(`${dashboard.url}/servers/docs`);
  const bar = sectionOf(page, 'Outcomes').locator('path[fill="var(--color-timeout)"]');
  // Each update draws the bars anew, so the pointer goes by their place.
  let box;
  await expect.poll(async () => (box = await bar.boundingBox())).not.toBeNull();
  await page.mouse.move(box.x + box.width / 2, box.y - 20, { steps: 3 });
  await expect(sectionOf(page, 'Outcomes').locator('.recharts-tooltip-wrapper')).toContainText('Timeout4');
  await page.mouse.down();
  await page.mouse.up();
  await expect(heading(page)).toHaveText('4 calls');
});

test(
  'no page has a serious fault of accessibility, light or dark, or is wider than a phone',
  { tag: '@slow' },
  async ({ page, dashboard }) => {
    // The audits only compute, so their time grows with the pages and with the machine's load.
    test.setTimeout(PAGES.length * 45_000);
    const { name, tool, jobId, traceId } = await setScene(dashboard);
    const alerts = async () => (await dashboard.get('/api/v1/alerts')).alerts;
    await expect.poll(alerts).toHaveLength(1);
    const { calls } = await dashboard.get(`/api/v1/calls?trace=${traceId}`);
    const addresses = {
      '/alerts/{id}': `/alerts/${(await alerts())[0].id}`,
      '/calls/{id}': `/calls/${calls[0].id}`,
      '/servers/{name}/jobs/{id}': `/servers/docs/jobs/${jobId}`,
    };
    const faults = [];
    const check = async (where) => {
      for (const [colorScheme, width] of [
        ['light', 1440],
        ['dark', 375],
      ]) {
        await page.emulateMedia({ colorScheme });
        await page.setViewportSize({ width, height: 800 });
        await expect.poll(() => overflowOf(page), where).toBe(0);
        const { violations } = await new AxeBuilder({ page }).setLegacyMode().analyze();
        for (const { id, impact, nodes } of violations)
          if (impact === 'serious' || impact === 'critical')
            faults.push(`${where} ${colorScheme}: ${id} ${nodes[0].html}`);
      }
    };
    for (const route of PAGES) {
      const address =
        addresses[route] ??
        route.replace('{name}', encodeURIComponent(name)).replace('{tool}', encodeURIComponent(tool));
      await page.goto(dashboard.url + address);
      await expect(page.getByText(/^Updated \d/)).toBeVisible();
      await check(route);
    }
    await page.getByRole('button', { name: 'Search' }).click();
    await expect(page.getByRole('listbox', { name: 'Matches' }).getByRole('option')).toHaveCount(2);
    await check('search');
    expect(faults).toEqual([]);
  },
);
