import { once } from 'node:events';
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';
import { expect } from '@playwright/test';
import { later, start } from '../shim/test/support/harness';
import { nearestRank } from '../test/support/spans';
import { cellOf, millisecondsIn, rowOf, sectionOf, test } from './fixtures';

/** Stands between the shim and the dashboard, to learn the exact duration of every call. */
async function tap(dashboard) {
  const durations = new Map();
  const server = createServer(async (request, response) => {
    const body = JSON.parse(await text(request));
    for (const span of body.resourceSpans.flatMap((group) => group.scopeSpans[0].spans)) {
      const outcome = span.attributes.find(({ key }) => key === 'tailwatch.outcome')?.value.stringValue;
      if (span.name !== 'tools/call act' || outcome === 'rejected') continue;
      durations.set(span.spanId, Number(BigInt(span.endTimeUnixNano) - BigInt(span.startTimeUnixNano)) / 1e6);
    }
    response.writeHead((await dashboard.send(body)).status).end('{}');
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  later(() => once(server.close(), 'close'));
  return { endpoint: `http://127.0.0.1:${server.address().port}`, durations };
}

test('real calls time out and open a circuit, and the pages show it without a reload', async ({
  page,
  context,
  dashboard,
}) => {
  await page.goto(dashboard.url);
  await expect(page.getByRole('heading', { name: 'Connect your first MCP server' })).toBeVisible();
  await expect(page.getByText(`instrument(server, { endpoint: '${dashboard.url}' });`)).toBeVisible();
  const [tarball] = await Promise.all([
    page.waitForEvent('download'),
    page.getByRole('link', { name: 'the shim’s tarball' }).click(),
  ]);
  expect([tarball.suggestedFilename(), await tarball.failure()]).toEqual(['tailwatch-mcp.tgz', null]);

  // Advice leaves an alert's calls out, so it would depend on when one fires.
  for (const rule of ['timeout_spike', 'circuit_open'])
    expect((await dashboard.send({ rule, enabled: false }, '/api/v1/rules')).ok).toBe(true);
  const { endpoint, durations } = await tap(dashboard);
  const tools = { act: { timeoutMs: 2_000, breaker: { failures: 6, cooldownMs: 600_000 } } };
  const { call } = await start({ sdk: 1, transport: 'stdio', options: { endpoint, name: 'printer', tools } });
  const fleetRow = rowOf(page, 'printer');
  await expect(fleetRow).toContainText('Idle');

  const detail = await context.newPage();
  await detail.goto(`${dashboard.url}/servers/printer`);
  const together = (count, args) =>
    Promise.all(Array.from({ length: count }, (_, at) => call('act', args(at))));
  for (let round = 0; round < 10; round++) await together(30, (at) => ({ how: 'succeed', ms: 5 + at * 4 }));
  const toolRow = rowOf(detail, 'act');
  await expect(cellOf(toolRow, 'Calls')).toHaveText('300');
  await expect(toolRow).toContainText('Circuit closed');

  await together(6, () => ({ how: 'hang' }));
  await together(4, () => ({ how: 'succeed' }));
  for (const row of [fleetRow, toolRow]) {
    await expect(cellOf(row, 'Calls')).toHaveText('310');
    await expect(cellOf(row, 'Timeouts')).toHaveText('2% 6 of 306');
    await expect(cellOf(row, 'p99')).toContainText('≥');
    for (const percent of [50, 95, 99]) {
      const shown = millisecondsIn(await cellOf(row, `p${percent}`).innerText());
      expect(Math.abs(shown / nearestRank([...durations.values()], percent) - 1)).toBeLessThan(0.01);
    }
  }
  await expect(cellOf(toolRow, 'Limit')).toHaveText('2 s');
  await expect(toolRow).toContainText(/Raise to 4(\.\d)? s/);
  // A status follows the rules, so the fleet shows the circuit once its rule is back on.
  await dashboard.send({ rule: 'circuit_open', server: 'printer', enabled: true }, '/api/v1/rules');
  for (const row of [fleetRow, toolRow]) await expect(row).toContainText('open on 1 of 1 instance');
  await expect(sectionOf(detail, 'Open circuits')).toContainText(
    /6 failures in a row; last: timed out\. Next probe in \d+ min/,
  );
  await expect(sectionOf(detail, 'Circuits').getByRole('listitem')).toContainText('act opened');
  await expect(sectionOf(detail, 'Outcomes')).toContainText(['OK 300', 'Refused 4', 'Timeout 6'].join(''));
  await expect(
    sectionOf(detail, 'Latency histogram').locator('.recharts-bar-rectangle path').first(),
  ).toBeVisible();

  const rendering = call('pages', { total: 4, gate: 'g' });
  const running = sectionOf(detail, 'Running now');
  for (const step of [1, 2, 3, 4]) {
    await expect(running.getByRole('progressbar')).toHaveAttribute('aria-valuenow', String(step * 25));
    await expect(running).toContainText(`page ${step} of 4`);
    await call('open', { gate: `g${step}` });
  }
  await rendering;
  await expect(running.getByRole('progressbar')).toHaveCount(0);
});
