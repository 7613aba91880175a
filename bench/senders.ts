/** 200 senders of small batches, at 2,000 calls a second for five minutes. ONLY picks an engine, and RATE another rate. */
import { setTimeout as sleep } from 'node:timers/promises';
import { cleanUp } from '../shim/test/support/harness';
import { makeSite, memoryMb } from '../test/support/site';
import { nearestRank } from '../test/support/spans';
import { fill } from './support/history';
import { encode, post, random, timed } from './support/traffic';

const SENDERS = 200;
const RATE = Number(process.env.RATE ?? 2_000);
const MINUTES = Number(process.env.MINUTES ?? 5);
const MEAN_BATCH = 3;
// The fleet's answer and alerts read up to an hour, and cost more while that fills, so it starts full.
// Rounded up to whole batches for every server.
const PAST = { servers: SENDERS, calls: Math.ceil((RATE * 3_600) / 100_000) * 100_000, ms: 3_600_000 };

async function measure(engine) {
  const dashboard = await (await makeSite(engine)).start();
  await fill(dashboard.url, { ...PAST, from: Date.now() - PAST.ms, to: Date.now() });
  const start = Date.now();
  const end = start + MINUTES * 60_000;
  const minutes = Array.from({ length: MINUTES }, () => ({ calls: 0, refused: 0, visibleMs: [] }));
  const minute = () => minutes[Math.min(MINUTES - 1, Math.floor((Date.now() - start) / 60_000))];

  // Each keeps to a timetable, however long its earlier requests take.
  async function send(server) {
    const everyMs = (1_000 * SENDERS * MEAN_BATCH) / RATE;
    const answers = new Set();
    for (let due = start + random() * everyMs; due < end; due += everyMs) {
      if (due > Date.now()) await sleep(due - Date.now());
      const ends = Array(1 + Math.floor(random() * 5)).fill(Date.now());
      const answer = post(dashboard.url, encode('JSON', server, ends)).then((status) => {
        minute()[status === 200 ? 'calls' : 'refused'] += ends.length;
        answers.delete(answer);
      });
      answers.add(answer);
    }
    await Promise.all(answers);
  }
  // From the sending of a call until the fleet's answer, as an open page asks for it, counts it.
  async function probe() {
    const counted = async () =>
      (await dashboard.get('/api/v1/servers')).servers?.find(({ name }) => name === 'probe')?.calls ?? 0;
    for (let sent = 1; Date.now() < end; sent++) {
      const ms = await timed(async () => {
        while ((await post(dashboard.url, encode('JSON', 'probe', [Date.now()]))) !== 200);
        while ((await counted()) < sent);
      });
      minute().visibleMs.push(ms);
      minute().memoryMb = memoryMb(dashboard);
      await sleep(1_000);
    }
  }
  await Promise.all([probe(), ...Array.from({ length: SENDERS }, (_, at) => send(`server-${at}`))]);
  const { servers } = await dashboard.get('/api/v1/servers?range=24h');
  const stored = servers.reduce((sum, { name, calls }) => sum + (name === 'probe' ? 0 : calls), -PAST.calls);
  await dashboard.stop();

  console.log(
    '%s: %d calls acknowledged, %d counted',
    engine,
    minutes.reduce((sum, { calls }) => sum + calls, 0),
    stored,
  );
  console.table(
    minutes.map(({ calls, refused, visibleMs, memoryMb: resident }) => ({
      'calls/s': Math.round(calls / 60),
      refused,
      'visible, median ms': Math.round(nearestRank(visibleMs, 50)),
      'worst ms': Math.round(Math.max(...visibleMs)),
      'resident MB': Math.round(resident),
    })),
  );
}

for (const engine of ['postgres', 'pglite'])
  if (engine.match(process.env.ONLY ?? '')) await measure(engine).finally(cleanUp);
