import { setTimeout as sleep } from 'node:timers/promises';
import { sql } from 'drizzle-orm';
import postgres from 'postgres';
import { afterEach, expect, test } from 'vitest';
import { openEmbedded } from '../../lib/store/db/embedded/open';
import { cleanUp, later } from '../../shim/test/support/harness';
import { startJobServer } from '../../shim/test/support/job-harness';
import { expectWhole, postSpans, startLoad } from '../support/load';
import { makeSite, memoryMb } from '../support/site';
import { many, request } from '../support/spans';
import { occurred } from '../support/store';

afterEach(cleanUp);

// Twice what it takes for a working instance to count as silent.
const OUTAGE_MS = 26_000;
const AFTERMATH_MS = 16_000;
const healthOf = async ({ url }) => (await fetch(`${url}/api/health`)).status;
const batch = (count) => JSON.stringify(request(many(count, { end: Date.now() }), 'flood'));

let holder;
const FAULTS = {
  'Postgres crashes and is restarted': {
    engine: 'postgres',
    begin: (site) => site.postgres.stop('SIGQUIT'),
    end: (site) => site.postgres.start(),
    says: /the database is unavailable: .*(ECONNREFUSED|CONNECTION_CLOSED)/,
  },
  'Postgres freezes': {
    engine: 'postgres',
    begin(site) {
      later(() => site.postgres.signalAll('SIGCONT'));
      site.postgres.signalAll('SIGSTOP');
    },
    end: (site) => site.postgres.signalAll('SIGCONT'),
    says: /the database is unavailable: it gave no answer within 2 s/,
  },
  'someone holds a lock on the spans': {
    engine: 'postgres',
    async begin(site) {
      holder = postgres(site.databaseUrl, { max: 1 });
      await holder.unsafe('begin; lock spans');
    },
    end: () => holder.end(),
    says: /spans cannot be stored: .*lock timeout/,
  },
  "Postgres's disk fills": {
    engine: 'postgres',
    diskMb: 400,
    begin: (site) => site.fillDisk(),
    async end(site) {
      site.freeDisk();
      // It gives up if its own log cannot be written.
      if (!site.postgres.isRunning()) await site.postgres.start();
    },
    says: /No space left on device|the database is unavailable/,
  },
  'the embedded disk fills': {
    engine: 'pglite',
    diskMb: 400,
    begin: (site) => site.fillDisk(),
    end: (site) => site.freeDisk(),
    says: /the disk is full/,
  },
};

test.each(Object.entries(FAULTS))(
  '%s: 503, bounded memory, and recovery with no false alarm',
  async (_, fault) => {
    const site = await makeSite(fault.engine, fault);
    const dashboard = await site.start();
    const server = await startJobServer({ transport: 'stateful', options: { endpoint: dashboard.url } });
    await server.job('start_task', { gate: 'job' });
    const slow = server.call('stubborn', { gate: 'call' }, { timeout: 600_000 });
    await expect.poll(async () => (await dashboard.get('/api/v1/running')).calls).toHaveLength(1);
    const load = startLoad(() => dashboard.url, { outcomes: ['ok'] });
    later(load.stop);
    await load.pass(5_000);
    const memoryBefore = memoryMb(dashboard);

    await fault.begin(site);
    const over = sleep(OUTAGE_MS);
    await expect
      .poll(() => postSpans(dashboard.url, batch(2_000)))
      .toMatchObject({ status: 503, retryAfter: '1' });
    await expect.poll(async () => (await dashboard.get('/api/health')).error).toMatch(fault.says);
    await server.call('echo', { value: 'during' });
    const body = batch(5_000);
    let mostMemory = 0;
    // About 500 MB of spans, and readers who keep asking.
    for (let round = 0; round < 4; round++) {
      const asking = Array.from({ length: 100 }, () =>
        fetch(`${dashboard.url}/api/v1/servers`).then(({ status }) => status),
      );
      const answers = await Promise.all(Array.from({ length: 80 }, () => postSpans(dashboard.url, body)));
      expect([...new Set([429, 503, ...answers.map(({ status }) => status)])]).toEqual([429, 503]);
      expect([...new Set([200, 503, ...(await Promise.all(asking))])]).toEqual([200, 503]);
      mostMemory = Math.max(mostMemory, memoryMb(dashboard));
    }
    expect(mostMemory - memoryBefore).toBeLessThan(600);
    expect(await (await fetch(dashboard.url)).text()).toMatch(
      /Tailwatch cannot read its database|servers? (healthy|needs? attention)/,
    );
    await over;

    await fault.end(site);
    await load.pass(500);
    await expect.poll(() => healthOf(dashboard)).toBe(200);
    await load.stop();
    await sleep(AFTERMATH_MS);
    // The job and the call do stand still, and after a minute that is worth an alert.
    const fired = (await dashboard.get('/api/v1/alerts')).alerts.flatMap(({ rules }) => rules);
    expect(fired.filter((rule) => rule !== 'stalled_jobs' && rule !== 'stuck_calls')).toEqual([]);
    expect((await dashboard.get('/api/v1/jobs')).jobs).toMatchObject([{ state: 'pending' }]);
    expect(occurred(await dashboard.get('/api/v1/servers/fixture'))).toEqual({ ok: 2 });
    await server.call('open', { gate: 'call' });
    await slow;
    await server.kill();
    expect(await dashboard.stop()).toEqual([0, null]);
    await expectWhole(await site.open(), load.acknowledged);
  },
);

test('embedded Postgres that a full disk has crashed reports no lost write as done, and starts again', async () => {
  const site = await makeSite('pglite', { diskMb: 200 });
  const { db, close } = await openEmbedded(site.directory);
  later(close);
  await db.execute(sql`create table probe as select 0 as hits, repeat('x', 1000) as filler`);
  site.fillDisk();
  let done = 0;
  // It needs no new page, so it is the log that runs out of room, which Postgres cannot survive.
  const write = () =>
    db.execute(
      sql`update probe set hits = hits + 1 where pg_logical_emit_message(true, 'x', repeat('y', 2000000)) is not null`,
    );
  await expect(async () => {
    for (;;) done += (await write()) && 1;
  }).rejects.toMatchObject({ cause: { message: 'the embedded Postgres stopped' } });
  await expect(write()).rejects.toMatchObject({
    cause: { message: expect.stringContaining('the disk is full') },
  });
  site.freeDisk();
  expect((await db.execute(sql`select hits from probe`)).rows).toEqual([{ hits: done }]);
});

test.each(['pglite', 'postgres'])('on %s, overload is shed while pages answer', async (engine) => {
  const site = await makeSite(engine);
  const dashboard = await site.start();
  const load = startLoad(() => dashboard.url, { senders: 120, most: 3_000, outcomes: ['ok'] });
  later(load.stop);
  await expect.poll(() => [...load.statuses], { timeout: 120_000 }).toContain(429);
  for (const path of ['/', '/servers/docs', '/calls', '/api/v1/servers', '/api/health', '/metrics'])
    await expect.poll(async () => (await fetch(dashboard.url + path)).status).toBe(200);
  await load.pass(10_000);
  await load.stop();
  expect([...load.statuses].toSorted((a, b) => a - b)).toEqual([200, 429]);
  await dashboard.stop();
  await expectWhole(await site.open(), load.acknowledged);
});
