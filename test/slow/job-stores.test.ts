/** One contract for every store: first the store alone, then real servers that share it. */
import { readdirSync, readFileSync } from 'node:fs';
import path from 'node:path';
import pg from 'pg';
import postgres from 'postgres';
import { afterEach, describe, expect, test } from 'vitest';
import { FileStore } from '../../shim/src/jobs/file-store';
import { postgresJobStore } from '../../shim/src/jobs/postgres-store';
import { cleanUp, later } from '../../shim/test/support/harness';
import { startJobServer, startProvider, stateDir } from '../../shim/test/support/job-harness';
import { startTaskServer } from '../../shim/test/support/task-client';
import { createDatabase, ENGINES } from '../support/store';

afterEach(cleanUp);

function files() {
  const directory = stateDir();
  const everything = () =>
    readdirSync(directory, { recursive: true, withFileTypes: true })
      .flatMap((entry) =>
        entry.isFile() ? readFileSync(path.join(entry.parentPath, entry.name), 'utf8') : [],
      )
      .join();
  return { open: () => new FileStore(directory), setup: { jobs: { stateDir: directory } }, everything };
}

async function database(connect) {
  const url = await createDatabase();
  const open = (client = connect(url)) => {
    later(() => client.end());
    return postgresJobStore(client);
  };
  const sql = postgres(url);
  later(() => sql.end());
  const everything = async () => JSON.stringify(await sql`select * from tailwatch_mcp_jobs`);
  return { open, setup: { env: { JOBS_DATABASE: url } }, everything };
}

const STORES = {
  files,
  ...(ENGINES.includes('postgres') && {
    postgres: () => database((url) => postgres(url)),
    pg: () => database((url) => new pg.Pool({ connectionString: url })),
  }),
};
const entry = (text, dueAt = 0) => ({ text, dueAt });
const times = (count, work) => Promise.all(Array.from({ length: count }, (_, at) => work(at)));

describe.each(Object.keys(STORES))('the %s store', (name) => {
  test('swaps only what was read', async () => {
    const store = (await STORES[name]()).open();
    const text = JSON.stringify({ a: "'; \0 \ud800 é" });
    expect(await store.read('k', 's')).toBeUndefined();
    expect(await store.swap('k', 's', undefined, entry(text, 1_798_000_000_000))).toBe(true);
    expect(await store.swap('k', 's', undefined, entry('rival'))).toBe(false);
    const first = await store.read('k', 's');
    expect(first).toMatchObject(entry(text, 1_798_000_000_000));
    expect(await store.read('other', 's')).toBeUndefined();

    expect(await store.swap('k', 's', first.version, entry('second'))).toBe(true);
    for (const next of [entry('stale'), undefined])
      expect(await store.swap('k', 's', first.version, next)).toBe(false);
    const second = await store.read('k', 's');
    expect(await store.swap('k', 's', second.version, undefined)).toBe(true);
    expect(await store.swap('k', 's', second.version, entry('stale'))).toBe(false);
    expect(await store.read('k', 's')).toBeUndefined();
    expect(await store.swap('k', 's', undefined, entry('anew'))).toBe(true);
  });

  test('loses no change in a race', async () => {
    const { open } = await STORES[name]();
    const stores = [open(), open(), open()];
    await times(6, async (at) => {
      const store = stores[at % 3];
      for (let done = 0; done < 10;) {
        const found = await store.read('k', 's');
        if (await store.swap('k', 's', found?.version, entry(String(Number(found?.text ?? 0) + 1)))) done++;
      }
    });
    expect((await stores[0].read('k', 's')).text).toBe('60');
  });

  test('lists what is due', async () => {
    const { open } = await STORES[name]();
    const [store, other] = [open(), open()];
    expect(await store.due('k', 100)).toEqual([]);
    await other.swap('k', 'a', undefined, entry('', 10));
    await other.swap('k', 'b', undefined, entry('', 20));
    await other.swap('l', 'c', undefined, entry('', 0));
    expect(await store.due('k', 10)).toEqual(['a']);
    await other.swap('k', 'a', (await other.read('k', 'a')).version, entry('', 30));
    expect(await store.due('k', 25)).toEqual(['b']);
  });
});

describe.each(Object.keys(STORES).filter((name) => name !== 'pg'))('servers on the %s store', (name) => {
  async function fleet(jobs) {
    const { setup, everything } = await STORES[name]();
    return {
      everything,
      startForTasks: (more) => startTaskServer({ ...setup, ...more, jobs: { ...setup.jobs, ...jobs } }),
      start: (more) => startJobServer({ ...setup, ...more, jobs: { ...setup.jobs, ...jobs } }),
    };
  }

  test('50 starts with one key in two processes make one job, which either can follow and cancel', async () => {
    const { start } = await fleet();
    const servers = await Promise.all([start(), start({ sdk: 2, transport: 'modern' })]);
    const replies = await times(50, (at) =>
      servers[at % 2].job(
        'start_task',
        at % 3 ? { gate: 'g', how: 'succeed', idempotency_key: 'k' } : { idempotency_key: ' k ', gate: 'g' },
      ),
    );
    const [{ id }] = replies;
    expect(replies.map((reply) => [reply.id, reply.state])).toEqual(
      Array.from({ length: 50 }, () => [id, 'pending']),
    );
    for (const { job } of servers) {
      expect(await job('start_task', { gate: 'other', idempotency_key: 'k' })).toMatchObject({
        isError: true,
        text: expect.stringMatching(/^Conflict/),
      });
      await expect.poll(async () => (await job('get_task', { id })).progress?.message).toBe('page 1 of 2');
    }
    const runs = await Promise.all(servers.map(async ({ seen }) => (await seen()).runs));
    expect(runs.toSorted((a, b) => a - b)).toEqual([0, 1]);

    const bystander = servers[runs.indexOf(0)];
    await bystander.job('cancel_task', { id });
    expect((await bystander.job('wait_for_task', { id })).state).toBe('cancelled');
  });

  test('after kill -9 results are kept, queued and provider jobs resume, and cut-off work is not run twice', async () => {
    const provider = await startProvider();
    const { start } = await fleet({ provider: provider.url, maxRunning: 2 });
    const before = await start();
    const done = await before.job('start_task');
    await before.job('wait_for_task', { id: done.id });
    const cut = await before.job('start_task', { gate: 'a', idempotency_key: 'cut' });
    await before.job('start_task', { gate: 'b' });
    const queued = await before.job('start_task');
    const song = await before.job('start_song');
    await expect.poll(() => provider.asked.check).toBeGreaterThan(0);
    provider.http.start = 0;
    const halfStarted = await before.job('start_song');
    await expect.poll(() => provider.asked.start).toBe(2);
    await expect.poll(async () => (await before.seen()).runs).toBe(3);
    await before.kill();

    const { job, seen } = await start();
    // Nobody has asked for it yet.
    const checks = provider.asked.check;
    await expect.poll(() => provider.asked.check).toBeGreaterThan(checks);
    provider.status = { state: 'ready', result: 'tune' };
    expect((await job('wait_for_song', { id: song.id })).result).toBe('tune');
    expect((await job('get_task', { id: done.id })).result.text).toMatch(/^MARKER-RESULT/);
    expect((await job('wait_for_task', { id: queued.id })).state).toBe('ready');

    const interrupted = { state: 'failed', error: { code: 'interrupted' } };
    expect(await job('get_task', { id: cut.id })).toMatchObject({
      ...interrupted,
      text: expect.stringContaining('not run again'),
    });
    expect(await job('start_task', { gate: 'a', idempotency_key: 'cut' })).toMatchObject({
      id: cut.id,
      ...interrupted,
    });
    expect(await job('get_song', { id: halfStarted.id })).toMatchObject(interrupted);
    expect([(await seen()).runs, provider.asked.start]).toEqual([1, 2]);
  });

  test("a task's client goes on at another replica, in either form, once its own is killed", async () => {
    const provider = await startProvider();
    const { startForTasks } = await fleet({ provider: provider.url });
    const [first, legacy, modern] = await Promise.all([
      startForTasks({ transport: 'stateless' }),
      startForTasks({ transport: 'stateless' }),
      startForTasks({ sdk: 2, transport: 'modern' }),
    ]);
    const args = { idempotency_key: 'k' };
    const { taskId } = await first.tasks.start('start_song', args);
    expect((await modern.tasks.start('start_song', args)).taskId).toBe(taskId);
    await expect.poll(() => provider.asked.check).toBeGreaterThan(0);
    const waits = Promise.all([legacy, modern].map(({ tasks }) => tasks.result(taskId)));
    await first.kill();
    provider.status = { state: 'ready', result: 'tune' };
    expect((await waits).map(({ structuredContent }) => structuredContent.result)).toEqual(['tune', 'tune']);
    expect(provider.asked.start).toBe(1);
  });

  test('a result that the provider finished in time for a restart past the deadline is not lost', async () => {
    const provider = await startProvider();
    const { start } = await fleet({ provider: provider.url, timeoutMs: 5_000 });
    const before = await start();
    const { id } = await before.job('start_song');
    const deadline = Date.now() + 5_000;
    await expect.poll(() => provider.asked.check).toBeGreaterThan(0);
    await before.kill();
    provider.status = { state: 'ready', result: 'tune' };
    await expect.poll(Date.now).toBeGreaterThan(deadline);
    provider.http.check = 503;
    const checks = provider.asked.check;
    const { job } = await start();
    await expect.poll(() => provider.asked.check).toBeGreaterThan(checks + 1);
    provider.http = {};
    expect((await job('wait_for_song', { id })).result).toBe('tune');
  });

  test('an expired result is cleaned away unasked, and its id says so', async () => {
    const { start, everything } = await fleet({ keepMs: 500 });
    const { job } = await start();
    const { id } = await job('start_task', { secret: 'MARKER-ARGUMENT' });
    await job('wait_for_task', { id });
    await expect.poll(everything).toContain('cleaned');
    await expect.poll(everything).not.toContain('MARKER');
    expect(await job('get_task', { id })).toMatchObject({ state: 'expired', isError: true });
  });
});
