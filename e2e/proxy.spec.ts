import path from 'node:path';
import { expect } from '@playwright/test';
import { connect } from '../shim/test/support/harness';
import { configFile, startProxy } from '../shim/test/support/proxy';
import { freePort } from '../test/support/postgres';
import { hasPython, PYTHON, PYTHON_ENV } from '../test/support/python';
import { cellOf, rowOf, sectionOf, test } from './fixtures';

test.skip(!hasPython, 'It needs MCP_PYTHON');

test(
  'a Python server behind the proxy shows a running call, a timeout and an open circuit',
  { tag: '@slow' },
  async ({ page, dashboard }) => {
    const port = await freePort();
    const config = configFile({
      tools: { hang: { timeoutMs: 1_000 } },
      breaker: { failures: 2, cooldownMs: 600_000 },
    });
    const command = [PYTHON, path.resolve(import.meta.dirname, '../test/support/proxied.py'), String(port)];
    const { url } = await startProxy(`http://127.0.0.1:${port}/mcp`, ['--config', config, '--', ...command], {
      endpoint: dashboard.url,
      env: { ...PYTHON_ENV, PATH: process.env.PATH },
    });
    const { call } = await connect({ sdk: 1, transport: 'stateful' }, url);
    const exporting = call('export', {}, { onprogress: () => {} });
    await page.goto(dashboard.url);
    await rowOf(page, 'orders').getByRole('link', { name: 'orders', exact: true }).click();

    const running = sectionOf(page, 'Running now');
    await expect(running).toContainText('page 1 of 4');
    await expect(running.getByRole('progressbar')).toHaveAttribute('aria-valuenow', '25');
    await call('finish');
    expect((await exporting).content[0].text).toBe('exported');
    await expect(running.getByRole('progressbar')).toHaveCount(0);

    for (const outcome of ['timeout', 'timeout', 'rejected'])
      expect((await call('hang'))._meta['tailwatch/outcome']).toBe(outcome);
    await expect(cellOf(rowOf(page, 'hang'), 'Timeouts')).toContainText('2 of 2');
    await expect(sectionOf(page, 'Open circuits')).toContainText('2 failures in a row; last: timed out');
    await expect(sectionOf(page, 'Outcomes')).toContainText(['OK 2', 'Refused 1', 'Timeout 2'].join(''));
  },
);
