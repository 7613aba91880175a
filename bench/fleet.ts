/** A week of a large fleet on a Postgres server: its answers against SQL over the raw rows, its page, and its size. */
import { chromium } from '@playwright/test';
import postgres from 'postgres';
import playwright from '../playwright.config';
import { cleanUp, later } from '../shim/test/support/harness';
import { makeSite } from '../test/support/site';
import { fill, medianMs, sizeOf } from './support/history';
import { timed } from './support/traffic';

const SERVERS = 200;
const CALLS = Number(process.env.CALLS ?? 10_000_000);
const HOURS = { '1h': 1, '24h': 24, '7d': 168 };
// Enough that the raw rows are read from memory, and sorted there.
const SETTINGS = ['shared_buffers=4GB', 'work_mem=1GB', 'max_wal_size=8GB'];

try {
  const site = await makeSite('postgres', { settings: SETTINGS });
  const dashboard = await site.start();
  const sql = postgres(site.databaseUrl);
  later(() => sql.end());
  const to = Date.now();
  await fill(dashboard.url, { servers: SERVERS, calls: CALLS, from: to - HOURS['7d'] * 3_600_000, to });
  await sql`vacuum analyze`;

  const browser = await chromium.launch(playwright.use.launchOptions);
  later(() => browser.close());
  const results = {};
  for (const [name, hours] of Object.entries(HOURS)) {
    const range = `from=${new Date(to - hours * 3_600_000).toISOString()}&to=${new Date(to).toISOString()}`;
    const ask = () => dashboard.get(`/api/v1/servers?${range}`);
    const answer = await ask();
    const raw = () => sql`
      select server_id, count(*)::int as calls, count(*) filter (where outcome = 'timeout') as timeouts,
        percentile_cont(array[0.5, 0.95, 0.99]) within group (order by duration_ms) filter (where outcome <> 'error') as percentiles
      from spans where ended_at >= ${answer.from} and ended_at < ${answer.to} and day >= ${answer.from.slice(0, 10)} group by 1`;
    const [calls, recounted] = [answer.servers, await raw()].map((rows) =>
      rows.reduce((sum, row) => sum + row.calls, 0),
    );
    if (calls !== recounted) throw new Error(`${calls} calls were counted, of ${recounted}`);
    const [ownMs, rawMs] = [await medianMs(ask), await medianMs(raw, 3)];
    const page = await browser.newPage();
    const pageMs = await medianMs(async () => {
      await page.goto(`${dashboard.url}/?${range}`);
      await page.getByText('server-199', { exact: true }).waitFor();
    }, 5);
    await page.close();
    results[name] = {
      calls,
      'answer, ms': ownMs,
      'percentile_cont, ms': rawMs,
      ratio: Number((rawMs / ownMs).toFixed(1)),
      'page, ms': pageMs,
    };
  }
  console.table(results);

  const others = {};
  for (const route of [
    '/api/v1/servers/server-7?range=7d',
    '/api/v1/calls?range=7d',
    '/api/v1/calls?range=7d&outcome=timeout',
    '/api/v1/advice',
    '/metrics',
  ]) {
    const ask = async () => {
      const response = await fetch(dashboard.url + route);
      if (!response.ok) throw new Error(`${route}: ${await response.text()}`);
      await response.arrayBuffer();
    };
    const firstMs = Math.round(await timed(ask));
    others[route] = { 'first, ms': firstMs, 'then, ms': await medianMs(ask, 3) };
  }
  console.table(others);

  const sizes = {};
  for (const table of ['spans', 'minute_rollups', 'hour_rollups', 'day_rollups'])
    sizes[table] = await sizeOf(sql, table);
  console.table(sizes);
} finally {
  await cleanUp();
}
