/**
 * Whether looking harms: ingest's p99 and the time to page beside open pages, a merge and an export, the CPU that open
 * tabs take, and what many instances cost. ONLY picks the database.
 */
import { setMaxListeners } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { cleanUp } from '../shim/test/support/harness';
import { runCommand } from '../test/support/command';
import { makeSite } from '../test/support/site';
import { nearestRank } from '../test/support/spans';
import { ask, causeAlert, sendCalls } from './support/every-request';
import { timeRequests } from './support/history';
import { fillBusyServer, fillFleet, heartbeatSpan, requestOf } from './support/mixed-fleet';
import { cpuMs, postAll, random, timed } from './support/traffic';

const CALLS = Number(process.env.CALLS ?? 500_000);
const SECONDS = Number(process.env.SECONDS ?? 20);
const [SERVERS, OUTAGES] = [200, 8];
const API = '/api/v1';

/** Asks as a browser does: for each answer, and then for their changes. */
async function openTab(url, paths, signal) {
  const all = [
    ...paths.map((path) => [path, 400]),
    [`${API}/alerts?state=firing`, 1_500],
    ['/api/health', 2_000],
  ];
  const watch = await Promise.all(
    all.map(async ([path, everyMs]) => ({
      url: path,
      everyMs,
      version: (await ask(url, path)).version ?? '',
    })),
  );
  while (!signal.aborted) {
    const answer = await ask(url, `${API}/changes`, 'POST', { watch }, signal).catch(() => {});
    for (const change of answer?.json().changes ?? [])
      watch.find((one) => one.url === change.url).version = change.version ?? '';
  }
}

let outages = 0;

/** Twenty requests a second arrive whatever happens, while one new server after another has an outage. */
async function underLoad({ url, cpu }, beside, withOutages = true) {
  const stop = new AbortController();
  setMaxListeners(0, stop.signal);
  const others = beside(stop.signal);
  const [waits, sending, before]: [number[], Promise<unknown>[], number] = [[], [], cpu()];
  const timer = setInterval(() => {
    const servers = Array(5).fill(`server-${1 + Math.floor(random() * (SERVERS - 1))}`);
    sending.push(timed(() => sendCalls(url, servers, { outcome: 'ok' })).then((ms) => waits.push(ms)));
  }, 50);
  const pages = Array.from({ length: withOutages ? OUTAGES : 0 }, async (_, at) => {
    await sleep((at * (SECONDS - 4) * 1_000) / OUTAGES);
    const [server, began] = [`victim-${++outages}`, Date.now()];
    await sendCalls(url, Array(60).fill(server), { outcome: 'timeout' });
    await sleep(4_000);
    return Date.parse((await causeAlert(url, server)).firedAt) - began;
  });
  await sleep(SECONDS * 1_000);
  clearInterval(timer);
  const usedMs = cpu() - before;
  stop.abort();
  const pageMs = await Promise.all(pages);
  await Promise.all(sending);
  await others;
  return {
    'ingest p50, ms': Math.round(nearestRank(waits, 50)),
    'ingest p99, ms': Math.round(nearestRank(waits, 99)),
    ...(withOutages && {
      'mean time to page, ms': Math.round(pageMs.reduce((sum, ms) => sum + ms) / OUTAGES),
    }),
    'CPU, %': Math.round(usedMs / SECONDS / 10),
  };
}

async function timeInstances(url, from, to) {
  const beat = (at) => [`laptops laptop-${at}`, heartbeatSpan('laptops', 1, 'stdio')];
  const batches = Array.from({ length: (to - from) / 200 }, (_, batch) =>
    requestOf(Array.from({ length: 200 }, (_one, at) => beat(from + batch * 200 + at))),
  );
  await postAll(url, batches, 2);
  const requests = [`${API}/servers`, `${API}/servers/laptops`, '/servers/laptops'].map((path) => ({
    name: path,
    prepare: async () => (await sendCalls(url, ['laptops']), () => ask(url, path)),
  }));
  return Object.fromEntries((await timeRequests(requests, 21)).map(({ name, ms }) => [`${name}, ms`, ms]));
}

async function measure(engine) {
  const site = await makeSite(engine);
  const { url, child } = await site.start();
  const dashboard = { url, cpu: () => cpuMs(child.pid) + (site.postgres ? cpuMs(site.postgres.pid()) : 0) };
  await fillFleet(url, { servers: SERVERS, calls: CALLS });
  await fillBusyServer(url, { server: 'busy', calls: CALLS });
  const alert = await causeAlert(url, 'busy', { version: '2.1.0' });
  // This leaves time for the summaries, and for a first vacuum.
  await sleep(Number(process.env.SETTLE ?? 70) * 1_000);
  const costliest = [
    'servers',
    'servers?range=7d',
    'servers/busy/compare',
    `alerts/${alert.id}`,
    'calls?range=7d&client=client-2&tool=tool_3',
    'calls?range=7d&outcome=lost',
    'servers/busy/charts?range=47h',
    'servers/busy?range=7d',
    'jobs?range=7d',
    'advice?limit=50',
  ];
  const tabs = (paths) => (signal) =>
    Promise.all(paths.map((path) => openTab(url, [`${API}/${path}`], signal)));
  const exporting = (signal) => {
    const command = runCommand(['export', '/dev/null'], { env: { DATABASE_URL: site.databaseUrl } });
    signal.addEventListener('abort', () => void command.stop());
    return command.closed;
  };
  console.log(engine);
  console.table({
    nothing: await underLoad(dashboard, () => {}),
    'ten costly pages': await underLoad(dashboard, tabs(costliest)),
    // The embedded database can be exported only while the dashboard is stopped.
    ...(site.databaseUrl && { 'an export': await underLoad(dashboard, exporting) }),
    'one fleet tab': await underLoad(dashboard, tabs(['servers']), false),
    'thirty fleet tabs': await underLoad(dashboard, tabs(Array(30).fill('servers')), false),
  });
  console.table({
    '200 instances': await timeInstances(url, 0, 200),
    '20,000 instances': await timeInstances(url, 200, 20_000),
  });
  // The merge would go on for longer than it is watched, so it comes last.
  const merging = (signal) =>
    ask(url, `${API}/servers/busy/merge`, 'POST', { into: 'server-0' }, signal).catch(() => {});
  console.table({
    nothing: await underLoad(dashboard, () => {}),
    'a merge': await underLoad(dashboard, merging),
  });
}

for (const engine of ['postgres', 'pglite'])
  if (engine.match(process.env.ONLY ?? '')) await measure(engine).finally(cleanUp);
