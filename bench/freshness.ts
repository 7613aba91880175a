/** How long a real call, a circuit change and a progress report take to show in a browser, in a fleet of 200. */
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import path from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { chromium } from '@playwright/test';
import { findChromium } from '../scripts/chromium.mjs';
import { cleanUp, start } from '../shim/test/support/harness';
import { startDashboard } from '../test/support/command';
import { many, nearestRank, request, seeded } from '../test/support/spans';

const ROUNDS = 20;
const random = seeded(1);
const data = mkdtempSync(path.join(tmpdir(), 'tailwatch-bench-'));
const dashboard = await startDashboard(['--data', data], { nodeFlags: [] });
const browser = await chromium.launch({ executablePath: findChromium() });

const timings = new Map();
async function time(what, work) {
  const from = performance.now();
  await work();
  timings.set(what, [...(timings.get(what) ?? []), performance.now() - from]);
}
const shows = (page, pattern) =>
  page.waitForFunction(
    (source) => new RegExp(source, 's').test(document.querySelector('main').innerText),
    pattern,
    {
      polling: 25,
    },
  );

try {
  for (let server = 0; server < 199; server++) {
    const call = () => ({ end: Date.now() - random() * 3_600_000, ms: 20 + random() * 400 });
    await dashboard.send(request(many(300, call), `server-${server}`));
  }
  const breaker = { failures: 1, cooldownMs: 1 };
  const options = { endpoint: dashboard.url, name: 'probe', tools: { act: { breaker } } };
  const { call } = await start({ sdk: 1, transport: 'stdio', options });
  await call('seen');
  const [fleet, detail] = [await browser.newPage(), await browser.newPage()];
  await fleet.goto(dashboard.url);
  await shows(fleet, 'probe');
  await detail.goto(`${dashboard.url}/servers/probe`);
  // A pause of any length, so that rounds meet the pages' polling at every phase.
  const pause = () => sleep(random() * 1_000);

  for (let round = 1; round <= ROUNDS; round++) {
    await pause();
    await time('Fleet answer, 200 servers', () => dashboard.get('/api/v1/servers'));
    await call('seen');
    const count = `probe.{0,80}\\D${round + 1} calls in 5 min`;
    await Promise.all([
      time('A call, on the fleet page', () => shows(fleet, count)),
      time('A call, on the server page', () => shows(detail, count)),
    ]);
  }
  const rendering = call('pages', { total: ROUNDS + 1, gate: 'g' }, { timeout: 600_000 });
  await shows(detail, 'page 1 of');
  for (let round = 1; round <= ROUNDS; round++) {
    await pause();
    await call('open', { gate: `g${round}` });
    await time('Progress', () => shows(detail, `page ${round + 1} of`));
  }
  await call('open', { gate: `g${ROUNDS + 1}` });
  await rendering;
  for (let round = 1; round <= ROUNDS; round++) {
    await pause();
    await call('act', { how: round % 2 ? 'throw' : 'succeed' });
    await time('A circuit change', () => shows(detail, round % 2 ? 'Circuit open on' : 'Circuit closed'));
  }
  const row = (ms) => ({
    'median, ms': Math.round(nearestRank(ms, 50)),
    'worst, ms': Math.round(Math.max(...ms)),
  });
  console.table(Object.fromEntries(Array.from(timings, ([what, ms]) => [what, row(ms)])));
} finally {
  await browser.close();
  await cleanUp();
  await dashboard.stop();
  rmSync(data, { recursive: true });
}
