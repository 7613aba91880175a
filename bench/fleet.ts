/** A week of a large fleet on a Postgres server: its answer against ClickHouse's, its page, and its size. */
import { chromium } from '@playwright/test';
import postgres from 'postgres';
import playwright from '../playwright.config';
import { cleanUp, later } from '../shim/test/support/harness';
import { makeSite } from '../test/support/site';
import { loadClickHouse } from './support/clickhouse';
import { ask, sendCalls } from './support/every-request';
import { medianMs, sizeOf } from './support/history';
import { fillFleet } from './support/mixed-fleet';

const SERVERS = Array.from({ length: 200 }, (_, at) => `server-${at}`);
const CALLS = Number(process.env.CALLS ?? 5_000_000);
const SETTINGS = ['shared_buffers=4GB', 'max_wal_size=8GB'];

try {
  const site = await makeSite('postgres', { settings: SETTINGS });
  const sql = postgres(site.databaseUrl);
  later(() => sql.end());
  const filled = await site.start();
  await fillFleet(filled.url, { servers: SERVERS.length, calls: CALLS });
  await filled.stop();
  await sql`vacuum analyze`;
  const askClickHouse = await loadClickHouse(sql);
  const { url } = await site.start();

  const results = {};
  const callsIn = (rows) => rows.reduce((sum, row) => sum + row.calls, 0);
  for (const range of ['1h', '24h', '7d']) {
    const began = performance.now();
    const answer = await ask(url, `/api/v1/servers?range=${range}`);
    const [firstMs, { servers, from, to }] = [Math.round(performance.now() - began), answer.json()];
    const [calls, recounted] = [servers, askClickHouse(from, to)].map(callsIn);
    if (calls !== recounted) throw new Error(`${calls} calls were counted, of ${recounted}`);
    results[range] = {
      calls,
      ClickHouse: await medianMs(() => askClickHouse(from, to), 21),
      'first answer': firstMs,
    };
  }
  // After a start, advice is worked out in the background. This waits until that is done.
  await ask(url, '/api/v1/advice');
  const browser = await chromium.launch(playwright.use.launchOptions);
  later(() => browser.close());
  for (const [range, row] of Object.entries(results)) {
    const answer = () => ask(url, `/api/v1/servers?range=${range}`);
    row['nothing new'] = await medianMs(answer, 21);
    row['one server has a new call'] = await medianMs(answer, 21, () => sendCalls(url, [SERVERS[7]]));
    row['all have'] = await medianMs(answer, 21, () => sendCalls(url, SERVERS));
    const page = await browser.newPage();
    const lastRow = page.getByRole('table').getByText('server-199', { exact: true });
    const open = async () => {
      await page.goto(`${url}/?range=${range}`);
      await lastRow.waitFor();
    };
    const leave = () => page.goto('about:blank');
    row.page = await medianMs(open, 5, leave);
    const isWhole = () => document.querySelector('td[aria-label=Loading]') === null;
    row['with every figure'] = await medianMs(
      () => open().then(() => page.waitForFunction(isWhole)),
      5,
      leave,
    );
    const openEmpty = async () => {
      await page.goto(`${url}/?range=${range}&environment=none`);
      await page.getByText('No server matches').waitFor();
    };
    row['with no servers'] = await medianMs(openEmpty, 5, leave);
    await page.close();
  }
  console.log('Milliseconds');
  console.table(results);

  const sizes = {};
  for (const table of ['spans', 'minute_rollups', 'hour_rollups', 'day_rollups'])
    sizes[table] = await sizeOf(sql, table);
  console.table(sizes);
} finally {
  await cleanUp();
}
