/** What 5,000 processes that wait for overrides cost, and how soon they hear of one. ONLY picks an engine. */
import { setTimeout as sleep } from 'node:timers/promises';
import { CONTROL_HOLD_MS } from '../protocol/overrides';
import { OverridePoll } from '../shim/src/core/control/poll';
import { cleanUp, later } from '../shim/test/support/harness';
import { makeSite, memoryMb } from '../test/support/site';
import { attributes, group, heartbeat, nearestRank } from '../test/support/spans';
import { ask } from './support/every-request';
import { cpuMs, timed } from './support/traffic';

const INSTANCES = Number(process.env.INSTANCES ?? 5_000);
const AT_ONCE = 250;
const PATH = '/api/v1/servers/docs/overrides';

/** The percentage of a core that the dashboard and its database use for a while, and this process's milliseconds. */
async function usage(pids, ms) {
  const used = () => pids.reduce((sum, pid) => sum + cpuMs(pid), 0);
  const [before, own] = [used(), process.cpuUsage()];
  await sleep(ms);
  const { user, system } = process.cpuUsage(own);
  return { percent: (100 * (used() - before)) / ms, ownMs: (user + system) / 1_000 };
}

async function sendHeartbeats(dashboard, sequence, id?: string) {
  const beatOf = (instance) => {
    const beat = heartbeat({ end: Date.now(), sequence, intervalMs: 600_000 });
    const event = (name, values) => beat.events.push({ name, attributes: attributes(values) });
    event('tailwatch.bounds', { 'gen_ai.tool.name': '*', 'tailwatch.control.allow': 'timeout,open,close' });
    if (id) event('tailwatch.override', { 'tailwatch.override.id': id, 'tailwatch.circuit.state': 'open' });
    return group([beat], 'docs', { 'service.instance.id': `laptop-${instance}` });
  };
  for (let from = 0; from < INSTANCES; from += AT_ONCE) {
    const length = Math.min(AT_ONCE, INSTANCES - from);
    await dashboard.send({ resourceSpans: Array.from({ length }, (_, at) => beatOf(from + at)) });
  }
}

async function measure(engine) {
  const site = await makeSite(engine);
  const dashboard = await site.start();
  const pids = [dashboard.child.pid, site.postgres?.pid()].filter(Boolean);
  await sendHeartbeats(dashboard, 1);
  await sleep(10_000);
  const [idle, idleMb] = [await usage(pids, 30_000), memoryMb(dashboard)];

  // Each runs the shim's own code, on a connection of its own.
  const heard = Array.from({ length: INSTANCES }, () => ({ count: -1, at: 0 }));
  const destination = { url: `${dashboard.url}/v1/traces`, headers: {} };
  for (const [at, own] of heard.entries()) {
    const poll = new OverridePoll(destination, { server: 'docs', environment: 'default' }, ({ length }) => {
      if (length !== own.count) Object.assign(own, { count: length, at: performance.now() });
    });
    poll.start();
    later(() => poll.stop());
    if (at % AT_ONCE === 0) await sleep(300);
  }
  const allHear = async (count, change) => {
    const from = performance.now();
    await change();
    while (heard.some((own) => own.count !== count)) {
      if (performance.now() - from > 60_000) throw new Error('some processes never heard of the change');
      await sleep(50);
    }
    const ms = heard.map(({ at }) => at - from);
    return `${Math.round(nearestRank(ms, 50))} / ${Math.round(Math.max(...ms))}`;
  };
  await allHear(0, () => {});
  await sleep(5_000);
  const [waiting, waitingMb] = [await usage(pids, 2 * CONTROL_HOLD_MS), memoryMb(dashboard)];

  let added;
  const open = async () => {
    added = (
      await ask(dashboard.url, PATH, 'POST', { circuit: 'open', minutes: 10, reason: 'a benchmark' })
    ).json();
  };
  const appliedMs = await allHear(1, open);
  await sendHeartbeats(dashboard, 2, added.id);
  let listed;
  const countMs = await timed(async () => ([listed] = (await dashboard.get('/api/v1/overrides')).overrides));
  if (listed.instances !== INSTANCES) throw new Error(`the page says "${listed.reach}"`);
  const undoneMs = await allHear(0, () => ask(dashboard.url, `/api/v1/overrides/${added.id}`, 'DELETE'));
  return {
    'dashboard with none waiting, % of a core': idle.percent.toFixed(1),
    'with all waiting': waiting.percent.toFixed(1),
    'resident kB a process': Math.round((1_024 * (waitingMb - idleMb)) / INSTANCES),
    "a process's own CPU, ms a minute": ((waiting.ownMs / INSTANCES) * (30_000 / CONTROL_HOLD_MS)).toFixed(2),
    'applied, median / last ms': appliedMs,
    'undone, median / last ms': undoneMs,
    'counting instances, ms': Math.round(countMs),
    'stopping, ms': Math.round(await timed(() => dashboard.stop())),
  };
}

for (const engine of ['postgres', 'pglite']) {
  if (!engine.match(process.env.ONLY ?? '')) continue;
  console.log(engine);
  console.table(await measure(engine).finally(cleanUp));
}
