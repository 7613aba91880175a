import { expect } from '@playwright/test';
import { startJobServer } from '../shim/test/support/job-harness';
import { cellOf, overflowOf, sectionOf, test } from './fixtures';

test(
  "a job's bar moves, its page tells its story, and a killed server's job turns lost",
  { tag: '@slow' },
  async ({ page, dashboard }) => {
    await page.goto(`${dashboard.url}/jobs`);
    await expect(page.getByText('No job is under way.')).toBeVisible();

    const name = '<b>a/b 100%';
    const { job, call, kill } = await startJobServer({
      options: { endpoint: dashboard.url, name },
      jobs: { maxRunning: 1 },
    });
    const { id } = await job('start_task', { gate: 'a' });
    await job('start_task', { gate: 'b' });
    const open = sectionOf(page, 'Jobs under way').locator('tbody tr');
    const [first, second] = [open.first(), open.last()];
    await expect(first.getByRole('progressbar')).toHaveAttribute('aria-valuenow', '50');
    await expect(first).toContainText(`task on ${name}`);
    await expect(second).toContainText('Queued');
    await expect(cellOf(second, 'Running')).toHaveText('–');

    await job('get_task', { id });
    await job('wait_for_task', { id, timeout_seconds: 0.1 });
    await call('open', { gate: 'a1' });
    await expect(first.getByRole('progressbar')).toHaveAttribute('aria-valuenow', '100');
    await expect(first).toContainText('page 2 of 2');
    await expect(cellOf(first, 'Polls')).toHaveText('2');

    void call('pages', { total: 4, gate: 'p' }).catch(() => {});
    await expect(sectionOf(page, 'Calls over 1 s').getByRole('progressbar')).toHaveAttribute(
      'aria-valuenow',
      '25',
    );
    await call('open', { gate: 'a2' });
    await job('wait_for_task', { id });
    await expect(sectionOf(page, 'Ready jobs').locator('tbody tr')).toContainText(['Result fetched']);
    await expect(open).toContainText([/page 1 of 2.*p50/]);

    await kill();
    const lost = sectionOf(page, 'Lost jobs').locator('tbody tr');
    await expect(lost).toContainText(['Its process is gone'], { timeout: 40_000 });
    await expect(cellOf(lost, 'Ended')).toContainText(/\d:\d\d:\d\d/);
    await expect(open).toHaveCount(0);
    await page.setViewportSize({ width: 375, height: 700 });
    expect(await overflowOf(page)).toBe(0);

    await page.getByRole('button', { name: 'Ready 1' }).click();
    const over = sectionOf(page, 'Jobs').locator('tbody tr');
    await expect(page).toHaveURL(/state=ready/);
    await expect(over).toContainText(['Ready']);
    await expect(over).toHaveCount(1);
    await page.reload();
    await expect(page.getByRole('heading', { level: 1 })).toHaveText('1 ready job');

    await over.filter({ hasText: 'Ready' }).getByRole('link').click();
    await expect(sectionOf(page, 'Timeline').getByRole('listitem')).toContainText([
      'Accepted',
      'Work began',
      'get_task → pending',
      'wait_for_task → pending',
      'Ready',
      'wait_for_task → ready',
    ]);
    expect(await overflowOf(page)).toBe(0);
    await page.getByRole('link', { name }).click();
    await expect(cellOf(sectionOf(page, 'Jobs'), 'Timeouts')).toHaveText('0% 0 of 2');
    await expect(page).toHaveTitle(`${name} · Tailwatch`);
  },
);
