/**
 * Records what this version stores, as a folder that every later version must open: `npx tsx test/stored/record.ts`.
 * Run it once for each release that changes a format, and never over an older folder.
 */
import { execFileSync } from 'node:child_process';
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import path from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { gzipSync } from 'node:zlib';
import { recordIncidents } from '../../lib/views/incident/describe-incident';
import { version } from '../../package.json';
import { cleanUp } from '../../shim/test/support/harness';
import { startJobServer } from '../../shim/test/support/job-harness';
import { seedCluster } from '../support/cluster';
import { runCommand } from '../support/command';
import { SECRET, startListener } from '../support/listener';
import { setScene } from '../support/scene';
import { makeSite } from '../support/site';
import { readFacts } from './facts';

const folder = path.join(import.meta.dirname, version);
const A_CENTURY = 100 * 365 * 86_400_000;

async function recordJobs(endpoint, setup) {
  const server = await startJobServer({
    ...setup,
    jobs: { ...setup.jobs, keepMs: A_CENTURY, timeoutMs: 1e9 },
    options: { endpoint },
  });
  const ids = {};
  for (const how of ['succeed', 'throw']) {
    ids[how] = (await server.job('start_task', { how, idempotency_key: how })).id;
    await server.job('wait_for_task', { id: ids[how] });
  }
  await sleep(1_500);
  await server.kill();
  return ids;
}

mkdirSync(folder);
try {
  const site = await makeSite('postgres');
  const dashboard = await site.start();
  const add = async (what, body) => {
    const response = await dashboard.send(body, `/api/v1/${what}`);
    if (!response.ok) throw new Error(await response.text());
    return response.json();
  };
  const hook = await startListener();
  await add('channels', { name: 'pager', type: 'webhook', url: hook.url, secret: SECRET });
  await add('rules', { rule: 'latency_spike', server: 'docs', enabled: false });
  await add('silences', { server: 'docs', reason: 'maintenance', minutes: 600 });
  const { token } = await add('tokens', { name: 'reader', scope: 'read' });
  await setScene(dashboard);
  const jobs = {
    files: await recordJobs(dashboard.url, { jobs: { stateDir: path.join(folder, 'jobs') } }),
    table: await recordJobs(dashboard.url, { env: { JOBS_DATABASE: site.databaseUrl } }),
  };
  while (hook.requests.length === 0) await sleep(200);
  for (const { id } of (await dashboard.get('/api/v1/alerts')).alerts) await add(`alerts/${id}/resolve`, {});
  await dashboard.stop();

  const db = await site.open();
  const now = Date.now() + 3_600_000;
  await recordIncidents(db, now);
  const flags = ['--inserts', '--rows-per-insert=500', '--no-owner', '--no-privileges'];
  const dump = execFileSync('pg_dump', [...flags, site.databaseUrl], { encoding: 'utf8', maxBuffer: 1e8 });
  // Without the commands that only psql knows.
  writeFileSync(path.join(folder, 'database.sql.gz'), gzipSync(dump.replace(/^\\(un)?restrict .*$/gm, '')));
  await runCommand(['export', path.join(folder, 'backup.gz')], { env: { DATABASE_URL: site.databaseUrl } })
    .closed;
  await seedCluster(site.directory);
  const embeddedPostgres = readFileSync(`${site.directory}/postgres/PG_VERSION`, 'utf8').trim();
  const expected = { now, token, embeddedPostgres, jobs, facts: await readFacts(db, now, token) };
  writeFileSync(path.join(folder, 'expected.json'), `${JSON.stringify(expected, null, 1)}\n`);
} finally {
  await cleanUp();
}
