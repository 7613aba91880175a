/** The built command, paging real receivers on loopback. */
import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import path from 'node:path';
import { Webhook } from 'standardwebhooks';
import { afterEach, expect, test } from 'vitest';
import { cleanUp, later } from '../../shim/test/support/harness';
import { stateDir } from '../../shim/test/support/job-harness';
import { runCommand, startDashboard } from '../support/command';
import { SECRET, startListener } from '../support/listener';
import { freePort } from '../support/postgres';
import { request } from '../support/spans';
import { calls } from '../support/watch';

afterEach(cleanUp);

async function start(data, env) {
  const dashboard = await startDashboard(['--data', data], { env });
  later(() => dashboard.stop('SIGKILL'));
  const change = (route, body, init) =>
    fetch(`${dashboard.url}/api/v1/${route}`, {
      method: 'POST',
      body: JSON.stringify(body),
      ...init,
      headers: { 'content-type': 'application/json', ...init?.headers },
    });
  return { ...dashboard, change, fail: () => dashboard.send(request(calls(Date.now(), { timeout: 10 }))) };
}

test('a page that was in flight at kill -9 is sent again with its id, and no secret shows anywhere', async () => {
  const [hook, heart] = [await startListener(0), await startListener()];
  const data = stateDir();
  const env = {
    TAILWATCH_WEBHOOK_URL: ` ${hook.url} `,
    TAILWATCH_WEBHOOK_SECRET: `${SECRET}\n`,
    TAILWATCH_HEARTBEAT_URL: heart.url,
  };
  const first = await start(data, env);
  await first.fail();
  await expect.poll(() => hook.requests).toHaveLength(1);
  await first.stop('SIGKILL');

  const second = await start(data, env);
  await expect.poll(() => hook.requests, { timeout: 45_000 }).toHaveLength(2);
  const [lost, { headers, body }] = hook.requests;
  expect([headers['webhook-id'], body]).toEqual([lost.headers['webhook-id'], lost.body]);
  expect(new Webhook(SECRET).verify(body, headers)).toMatchObject({
    type: 'alert.firing',
    data: { server: 'docs' },
  });
  expect((await second.get('/api/v1/alerts')).alerts).toMatchObject([
    { server: 'docs', rule: 'timeout_spike', state: 'firing' },
  ]);
  await expect.poll(() => heart.requests[0]?.method).toBe('GET');

  const channel = {
    name: 'pager',
    type: 'pagerduty',
    url: `http://127.0.0.1:${await freePort()}/MARKER`,
    routingKey: 'MARKER',
  };
  expect(
    (await second.change('channels', channel, { headers: { origin: 'http://localhost:1' } })).status,
  ).toBe(403);
  expect(
    (await second.change('channels', channel, { headers: { 'content-type': 'text/plain' } })).status,
  ).toBe(415);
  const saved = await (await second.change('channels', channel)).json();
  const answers = [
    saved,
    await (await second.change(`channels/${saved.id}/test`)).json(),
    await (
      await second.change(`channels/${saved.id}`, { ...channel, routingKey: '' }, { method: 'PUT' })
    ).json(),
    await (await second.change('channels/environment', undefined, { method: 'DELETE' })).json(),
  ];
  expect(answers.slice(1)).toMatchObject([
    { result: 'the connection was refused' },
    { error: 'routingKey is missing' },
    { error: expect.stringContaining('configuration') },
  ]);
  const pages = ['/api/v1/channels', '/api/v1/deliveries', '/api/v1/alerts', '/alerts/channels'].map(
    async (route) => (await fetch(second.url + route)).text(),
  );
  expect(JSON.stringify([answers, await Promise.all(pages), first.output, second.output])).not.toMatch(
    new RegExp(`MARKER|${SECRET.slice(6, 20)}`),
  );
}, 120_000);

test('a bad configuration stops the start, and names its line', async () => {
  const file = path.join(stateDir(), 'alerts.yaml');
  writeFileSync(file, 'rules:\n  - rule: timeout_spike\n    minRate: 5\n');
  const command = runCommand(['--port', '0', '--data', stateDir(), '--config', file]);
  expect(await command.closed).toEqual([1, null]);
  expect(command.output.stderr).toBe(
    `tailwatch: ${file}, line 3: rules[0].minRate must be a share such as 5%, or a number from 0 to 1\n`,
  );
});

const alertmanager = ['prometheus-alertmanager', 'alertmanager'].find(
  (name) => spawnSync(name, ['--version']).status === 0,
);

test.runIf(alertmanager ?? process.env.TAILWATCH_TEST_ALL)(
  'Alertmanager takes an alert, each change of its severity and its end',
  async () => {
    const directory = stateDir();
    const url = `http://127.0.0.1:${await freePort()}`;
    writeFileSync(path.join(directory, 'am.yml'), 'route: { receiver: none }\nreceivers: [{ name: none }]\n');
    const args = [
      '--config.file=am.yml',
      '--storage.path=.',
      `--web.listen-address=${new URL(url).host}`,
      '--cluster.listen-address=',
    ];
    const child = spawn(alertmanager, args, { cwd: directory, stdio: 'ignore' });
    const exited = once(child, 'exit');
    later(() => child.kill('SIGKILL') && exited);
    const active = async () => (await fetch(`${url}/api/v2/alerts`)).json();
    await expect.poll(active).toEqual([]);

    const file = path.join(directory, 'alerts.yaml');
    writeFileSync(
      file,
      'channels:\n  - { name: am, type: Alertmanager, url: "${AM}/" }\nrules:\n  - { rule: threshold, metric: p50, above: 1ms, severity: warning }\n',
    );
    const dashboard = await start(stateDir(), { TAILWATCH_CONFIG: file, AM: url });
    await dashboard.send(request(calls(Date.now(), { ok: 20 })));
    const labels = { alertname: 'tailwatch_threshold', server: 'docs', environment: 'default' };
    await expect.poll(active).toMatchObject([
      {
        labels: { ...labels, severity: 'warning' },
        generatorURL: expect.stringContaining('/alerts/'),
      },
    ]);
    await dashboard.fail();
    await expect.poll(active).toMatchObject([
      {
        labels: { ...labels, severity: 'critical' },
        annotations: { summary: expect.stringContaining('timed out') },
      },
    ]);
    const severities = async () => (await active()).map((alert) => alert.labels.severity);
    const lowered = await dashboard.change('rules', { rule: 'timeout_spike', severity: 'warning' });
    await expect.poll(severities).toEqual(['warning']);
    await dashboard.change(`rules/${(await lowered.json()).id}`, undefined, { method: 'DELETE' });
    await expect.poll(severities).toEqual(['critical']);
    await dashboard.change(`alerts/${(await dashboard.get('/api/v1/alerts')).alerts[0].id}/resolve`);
    await expect.poll(active).toEqual([]);
  },
);
