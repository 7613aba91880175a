import path from 'node:path';
import { expect } from '@playwright/test';
import { startProvider } from '../examples/music-provider';
import { instrumentClient } from '../shim/dist/index.js';
import { connect, later } from '../shim/test/support/harness';
import { many, request } from '../test/support/spans';
import { overflowOf, rowOf, sectionOf, test } from './fixtures';

test(
  "the music example's three numbers go from its jobs to the page to the running server",
  { tag: '@slow' },
  async ({ page, dashboard }) => {
    let lengthMs = 100;
    const provider = await startProvider(() => lengthMs);
    later(() => provider.server.close().closeAllConnections());
    const { call } = await connect({
      sdk: 1,
      transport: 'stdio',
      args: [path.resolve(import.meta.dirname, '../dist/examples/music.js')],
      env: {
        TAILWATCH_ENDPOINT: dashboard.url,
        XDG_STATE_HOME: path.join(dashboard.data, 'jobs'),
        PROVIDER_URL: provider.url,
        ADVICE_INTERVAL_MS: '500',
      },
      prepare: (client) => instrumentClient(client, { endpoint: dashboard.url }),
    });
    const song = async () => {
      const { id } = (await call('generate_music', { style: 'blues' })).structuredContent;
      return (await call('wait_for_generation', { id, timeout_seconds: 600 }, { timeout: 8_000 }))
        .structuredContent;
    };
    await Promise.all(
      Array.from({ length: 20 }, async () => {
        for (let turn = 0; turn < 15; turn++) await song();
      }),
    );

    await page.goto(`${dashboard.url}/servers/music`);
    await sectionOf(page, 'Jobs')
      .getByRole('link', { name: /^Lower to/ })
      .click();
    const job = page.getByRole('listitem', { name: 'music generation' });
    await expect(job).toContainText('A wait holds three quarters of the 8 s that test-agent waits');
    await expect(rowOf(page, 'test-agent')).toContainText('8 s');
    await expect(job).toContainText('holdMs: { auto: true, initial: 6_000,');

    // Each new job states what is in force. The deadline stops at the example's own lower bound.
    const inForce = async () => {
      await song();
      return job
        .getByRole('table', { name: "The job's numbers" })
        .locator('td:first-of-type')
        .allTextContents();
    };
    await expect.poll(inForce).toEqual(['120 s', '6 s', '1 s']);
    lengthMs = 600_000;
    expect(await song()).toMatchObject({ state: 'pending' });

    await page.goto(`${dashboard.url}/servers/music?job=generation&range=15m`);
    await expect(sectionOf(page, 'Latency').getByText('↕').first()).toBeVisible();
    const { limitChanges } = await dashboard.get('/api/v1/servers/music/charts?job=generation');
    expect(
      limitChanges.map(({ setting, fromMs, toMs }) => `${setting} ${fromMs} ${toMs}`).toSorted(),
    ).toEqual(['holdMs 45000 6000', 'pollIntervalMs 2000 1000', 'timeoutMs 600000 120000']);
  },
);

test('the slider says what a limit would have cut, and that it cannot know past the present one', async ({
  page,
  dashboard,
}) => {
  const fields = (at) => (at < 7 ? { ms: 2_000, outcome: 'timeout' } : { ms: 100, outcome: 'ok' });
  await dashboard.send(
    request(
      many(4_120, (at) => ({
        end: Date.now() - 3_600_000,
        with: { 'tailwatch.limit_ms': 2_000 },
        ...fields(at),
      })),
    ),
  );
  await page.setViewportSize({ width: 375, height: 700 });
  await page.goto(`${dashboard.url}/tuning`);
  const answer = page.getByRole('figure').getByRole('status');
  await expect(answer).toHaveText('A limit of 1 s would have cut 7 of 4,120 calls (0.17%).');
  await expect(page.getByText('timeoutMs: 1_000,')).toBeVisible();
  await page.getByLabel('Try a limit').press('End');
  await expect(answer).toContainText('unknown, since it is past the present limit');
  await page.getByLabel('Try a limit').press('Home');
  await expect(answer).toContainText('4,120 of 4,120 calls');
  expect(await overflowOf(page)).toBe(0);

  await page.evaluate(() => (document.documentElement.style.fontSize = '200%'));
  const labels = page.getByRole('figure').getByText(/^(p50|p99|Limit|Advice) \d/);
  const boxes = await Promise.all((await labels.all()).map((label) => label.boundingBox()));
  const gaps = boxes.slice(1).map(({ y }, at) => y - boxes[at].y - boxes[at].height);
  expect(gaps.map((gap) => gap >= 0)).toEqual([true, true, true]);
});
