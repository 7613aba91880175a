import { execFile } from 'node:child_process';
import path from 'node:path';
import { promisify } from 'node:util';
import { Client } from '@modelcontextprotocol/sdk/client/index.js';
import { StdioClientTransport } from '@modelcontextprotocol/sdk/client/stdio.js';
import { afterEach, expect, test } from 'vitest';
import { startProvider } from '../../examples/music-provider';
import { cleanUp, later } from '../../shim/test/support/harness';
import { stateDir, withJobs } from '../../shim/test/support/job-harness';
import { startReceiver } from '../../shim/test/support/receiver';
import { startDashboard } from '../support/command';

afterEach(cleanUp);

async function setUp() {
  const dashboard = await startDashboard(['--data', stateDir()]);
  later(() => dashboard.stop());
  const common = { TAILWATCH_ENDPOINT: dashboard.url, XDG_STATE_HOME: stateDir() };
  async function run(example, env, timeout) {
    const args = [path.resolve(import.meta.dirname, `../../dist/examples/${example}.js`)];
    const transport = new StdioClientTransport({
      command: process.execPath,
      args,
      env: { ...common, ...env },
    });
    const client = new Client({ name: 'agent', version: '1' });
    await client.connect(transport);
    later(() => client.close());
    return withJobs({
      client,
      transport,
      call: (name, given = {}) => client.callTool({ name, arguments: given }, undefined, { timeout }),
    });
  }
  return { dashboard, run };
}

test("a client whose deadline is a third of the song's length gets it, paid for once, across a restart", async () => {
  const { dashboard, run } = await setUp();
  const provider = await startProvider(() => 21_000);
  later(() => provider.server.close().closeAllConnections());
  const music = () => run('music', { PROVIDER_URL: provider.url, HOLD_MS: '3000' }, 7_000);

  const before = await music();
  const order = { style: 'MARKER-STYLE', idempotency_key: 'MARKER-KEY' };
  const { id } = await before.job('generate_music', order);
  expect(await before.job('wait_for_generation', { id, timeout_seconds: 600 })).toMatchObject({
    state: 'pending',
    isError: undefined,
  });
  await before.kill();

  const { job } = await music();
  let reply = await job('generate_music', order);
  while (reply.state === 'pending') reply = await job('wait_for_generation', { id });
  const [songId, ...others] = provider.orders.keys();
  expect(reply).toMatchObject({ id, state: 'ready', result: { url: `https://music.example/${songId}.mp3` } });
  expect(others).toEqual([]);

  await expect
    .poll(async () => (await dashboard.get('/api/v1/jobs')).jobs)
    .toMatchObject([{ server: 'music', name: 'generation', state: 'ready', marks: [] }]);
  const server = await dashboard.get('/api/v1/servers/music');
  expect(server).toMatchObject({ timeouts: 0, jobs: [{ calls: 1, outcomes: { ok: 1 } }] });
  expect(server.jobs[0].p50Ms).toBeGreaterThan(20_800);
  const [listed] = (await dashboard.get('/api/v1/jobs')).jobs;
  const detail = await dashboard.get(`/api/v1/servers/music/jobs/${listed.id}`);
  expect(detail.timeline.map((line) => line.event)).toContain('resumed');
  expect(JSON.stringify([server, detail])).not.toMatch(new RegExp(`MARKER|${songId}|${id.slice(20)}`));
  expect((await job('get_generation', { id: listed.id })).text).toMatch(/^Unknown job id/);

  const opera = await job('generate_music', { style: 'opera' });
  expect((await job('wait_for_generation', { id: opera.id })).text).toContain(
    'failed: HTTP 402 insufficient_credits. Trying again will not help',
  );
}, 120_000);

test('hand-written job tools make one job, whose wait is exempt from the deadline', async () => {
  const { dashboard, run } = await setUp();
  const { job } = await run('exports', { EXPORT_MS: '5000' });
  const { id } = JSON.parse((await job('create_export')).text).export;
  await job('export_status', { export_id: id });
  await job('export_status', { export_id: 'unknown' });
  await job('await_export', { export_id: 123 });
  await expect
    .poll(async () => JSON.parse((await job('await_export', { export_id: id })).text).export.status)
    .toBe('AVAILABLE');

  await expect
    .poll(async () => (await dashboard.get('/api/v1/jobs')).jobs)
    .toMatchObject([{ name: 'export', state: 'ready', declared: true }]);
  const server = await dashboard.get('/api/v1/servers/exports');
  expect(server).toMatchObject({ timeouts: 0, jobs: [{ calls: 1 }] });
  expect(server.jobs[0].p50Ms).toBeGreaterThan(2_400);
  expect((await dashboard.get('/api/v1/servers/exports/advice')).advice).toContainEqual(
    expect.objectContaining({ kind: 'job', name: 'export', samples: 1 }),
  );
});

test('the agent skips a degraded server once its guard has seen it fail', async () => {
  const { endpoint } = await startReceiver();
  const agent = path.resolve(import.meta.dirname, '../../dist/examples/agent.js');
  const { stdout } = await promisify(execFile)(process.execPath, [agent], {
    env: { TIME_SCALE: '0.25', TAILWATCH_ENDPOINT: endpoint },
  });
  expect(stdout.replace(/[\d.]+ s/g, 'N s').split('\n')).toEqual([
    'Global timeout and backoff: N s (crm done, billing failed, search done, billing failed, billing failed, mail done)',
    'Guard: N s (crm done, billing failed, search done, billing failed, billing skipped, mail done)',
    '',
  ]);
});
