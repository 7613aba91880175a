/** What each released version stored must open, whole. `test/stored/record.ts` records a version. */
import { cpSync, createReadStream, createWriteStream, readdirSync, readFileSync } from 'node:fs';
import path from 'node:path';
import { gunzipSync } from 'node:zlib';
import { sql as statement } from 'drizzle-orm';
import postgres from 'postgres';
import { afterEach, describe, expect, test } from 'vitest';
import { Dispatcher } from '../../lib/alerts/deliver/dispatcher';
import { Evaluator } from '../../lib/alerts/evaluate';
import { exportBackup } from '../../lib/store/backup/export';
import { importBackup } from '../../lib/store/backup/import';
import { rowsOf } from '../../lib/store/db/database';
import { openCluster } from '../../lib/store/db/embedded/cluster';
import { openEmbedded } from '../../lib/store/db/embedded/open';
import { openServer } from '../../lib/store/db/server';
import { cleanUp, later } from '../../shim/test/support/harness';
import { startJobServer, stateDir } from '../../shim/test/support/job-harness';
import { readFacts } from '../stored/facts';
import { seedCluster } from '../support/cluster';
import { startDashboard } from '../support/command';
import { startListener } from '../support/listener';
import { createDatabase, ENGINES } from '../support/store';

const STORED = path.join(import.meta.dirname, '../stored');
afterEach(cleanUp);

/** An empty database, or one that holds a dump and that this program has not touched yet. */
async function prepare(engine, dump = '') {
  if (engine === 'postgres') {
    const url = await createDatabase();
    const sql = postgres(url, { max: 1 });
    await sql.unsafe(dump).finally(() => sql.end());
    return { url, open: (options) => openServer(url, options) };
  }
  const directory = stateDir();
  await seedCluster(directory);
  const cluster = await openCluster(`${directory}/postgres`);
  await cluster.exec(dump).finally(() => cluster.close());
  return { directory, open: (options) => openEmbedded(directory, options) };
}

async function expectJobs(setup, ids) {
  const { job } = await startJobServer(setup);
  expect(await job('get_task', { id: ids.succeed })).toMatchObject({
    state: 'ready',
    result: { text: 'MARKER-RESULT \0 \ud800' },
  });
  expect(await job('get_task', { id: ids.throw })).toMatchObject({
    state: 'failed',
    error: { code: 'insufficient_credits' },
  });
  expect((await job('start_task', { how: 'succeed', idempotency_key: 'succeed' })).id).toBe(ids.succeed);
}

describe.each(readdirSync(STORED).filter((name) => /^\d/.test(name)))('what %s stored', (version) => {
  const file = (name) => path.join(STORED, version, name);
  const { now, token, facts, jobs, embeddedPostgres } = JSON.parse(readFileSync(file('expected.json')));
  const dump = gunzipSync(readFileSync(file('database.sql.gz'))).toString();

  test.each(ENGINES)('its database opens on %s', async (engine) => {
    const { open, url, directory } = await prepare(engine, dump);
    const { db, close } = await open();
    later(close);
    expect(await readFacts(db, now, token)).toMatchObject(facts);
    if (url) await expectJobs({ env: { JOBS_DATABASE: url } }, jobs.table);
    // Postgres cannot open the files of another major version.
    else expect(readFileSync(`${directory}/postgres/PG_VERSION`, 'utf8').trim()).toBe(embeddedPostgres);
  });

  test.each(ENGINES)('its backup is imported on %s', async (engine) => {
    const { db, close } = await (await prepare(engine)).open();
    later(close);
    await importBackup(db, createReadStream(file('backup.gz')));
    expect(await readFacts(db, now, token)).toMatchObject(facts);
  });

  test('its job files give their results, and their keys still hold', async () => {
    const directory = stateDir();
    cpSync(file('jobs'), directory, { recursive: true });
    await expectJobs({ jobs: { stateDir: directory } }, jobs.files);
  });
});

describe.each(ENGINES)('arguments and secrets that 0.1.0 stored, on %s', (engine) => {
  const dump = `${gunzipSync(readFileSync(path.join(STORED, '0.1.0/database.sql.gz')))};
    update public.spans set error = 'no user ''LEAK@example.test''', layer = 'inner' where outcome = 'error';
    update public.spans set error = 'no file /srv/a.txt for password=LEAK', layer = 'shim' where outcome = 'timeout';
    update public.jobs set error = 'password=LEAK', message = 'password=LEAK';
    update public.job_events set message = 'password=LEAK';
    update public.incident_records set story = jsonb_set(story, '{examples,0,error}', '"no user ''LEAK''"');`;

  async function expectClean({ db, close }) {
    later(close);
    const texts = await rowsOf(
      db,
      statement`select error as text from spans union select concat(error, message) from jobs
        union select message from job_events union select story #>> '{examples,0,error}' from incident_records`,
    );
    expect(JSON.stringify(texts)).not.toContain('LEAK');
    expect(texts).toEqual(
      expect.arrayContaining([{ text: 'no user …' }, { text: 'no file /srv/a.txt for password=[redacted]' }]),
    );
  }

  test('are cleaned when the dashboard starts', async () => {
    const { url, directory, open } = await prepare(engine, dump);
    const dashboard = await startDashboard(url ? [] : ['--data', directory], { env: { DATABASE_URL: url } });
    later(() => dashboard.stop('SIGKILL'));
    await expect
      .poll(async () => JSON.stringify(await dashboard.get('/api/v1/calls?outcome=error&range=400d')))
      .not.toContain('LEAK');
    await dashboard.stop();
    await expectClean(await open());
  });

  test('are cleaned when their backup is imported', async () => {
    const file = path.join(stateDir(), 'backup.gz');
    const old = await (await prepare(engine, dump)).open({ skipMigrations: true });
    await exportBackup(old.db, createWriteStream(file), Date.now()).finally(old.close);
    const fresh = await (await prepare(engine)).open();
    await importBackup(fresh.db, createReadStream(file));
    await expectClean(fresh);
  });
});

describe.each(ENGINES.slice(-1))('alerts that 0.1.0 left under way, on %s', (engine) => {
  const { now, facts } = JSON.parse(readFileSync(path.join(STORED, '0.1.0/expected.json')));

  /** The fixture has a resolved alert whose resolve still waits. `changes` are made to it before the upgrade. */
  async function upgrade(changes = '') {
    const hook = await startListener();
    const dump = `${gunzipSync(readFileSync(path.join(STORED, '0.1.0/database.sql.gz')))};
      update public.channels set value = value || '{"url": "${hook.url}"}'; ${changes}`;
    const { db, close } = await (await prepare(engine, dump)).open();
    later(close);
    const setup = { rules: [], channels: [], baseUrl: 'http://localhost' };
    return async (minutes) => {
      const at = now + minutes * 60_000;
      const dispatcher = new Dispatcher(db, setup, () => at, expect.unreachable);
      await new Evaluator(db, setup).evaluate(at);
      await dispatcher.dispatch().then(() => dispatcher.idle());
      return hook.requests.map(({ json }) => (json.data.repeat ? 'repeat' : json.type));
    };
  }

  test('a waiting message is delivered, however late the upgrade', async () => {
    expect(await (await upgrade())(3_000)).toEqual(['alert.resolved']);
  });

  test('a paged and acknowledged alert is quiet through its silence, and pages at its end', async () => {
    const sentAfter = await upgrade(`
      update public.alerts set resolved_at = null, ended_at = null, by_hand = false, settled = false,
        acknowledged_at = fired_at, told = '{"${facts.channels[0].id}": {"at": ${now}, "severity": "critical"}}';
      update public.deliveries set notice = notice || '{"type": "alert.firing", "repeat": true}' where state = 'pending';
      update public.silences set server = 'docs, server*';`);
    expect(await sentAfter(539)).toEqual([]);
    expect(await sentAfter(541)).toEqual(['alert.firing']);
    expect(await sentAfter(571)).toEqual(['alert.firing', 'repeat']);
  });
});
