import { rmSync } from 'node:fs';
import { mkdtemp } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import path from 'node:path';
import { test as base, expect } from '@playwright/test';
import { cleanUp } from '../shim/test/support/harness';
import { startDashboard } from '../test/support/command';

export const test = base.extend({
  env: [{}, { option: true }],
  dashboard: async ({ page, env }, use) => {
    const faults = [];
    page.on('pageerror', (error) => faults.push(error.message));
    page.on('console', (line) => line.text().includes('Content Security Policy') && faults.push(line.text()));
    const data = await mkdtemp(path.join(tmpdir(), 'tailwatch-e2e-'));
    const dashboard = await startDashboard(['--data', data], { env });
    await use({ ...dashboard, data });
    await cleanUp();
    await dashboard.stop();
    rmSync(data, { recursive: true });
    expect(faults).toEqual([]);
  },
});

export const rowOf = (scope, name) =>
  scope.getByRole('row').filter({ has: scope.getByText(name, { exact: true }) });
export const cellOf = (row, label) => row.locator(`td[data-label="${label}"]`);
export const sectionOf = (page, name) => page.getByRole('region', { name, exact: true });
export const overflowOf = (page) => page.evaluate(() => document.documentElement.scrollWidth - innerWidth);

/** "≥ 1.5 s" is 1500. */
export function millisecondsIn(text) {
  const [, value, unit] = /([\d.]+) (ms|s)/.exec(text);
  return Number(value) * (unit === 's' ? 1_000 : 1);
}
