import { renameSync, rmSync, writeFileSync } from 'node:fs';
import path from 'node:path';
import { afterEach, describe, expect, test } from 'vitest';
import { alertmanager as alertmanagerType } from '../lib/alerts/channels/alertmanager';
import { Dispatcher } from '../lib/alerts/deliver/dispatcher';
import { routes } from '../lib/alerts/deliver/route';
import { listAlerts } from '../lib/alerts/list-alerts';
import { settingsChangeSchema } from '../lib/alerts/servers/entry';
import { profilesOf, readProfiles } from '../lib/alerts/servers/profile';
import { changeSettings } from '../lib/alerts/servers/stored';
import { loadAlertConfig } from '../lib/alerts/settings/config';
import { ConfigReloader } from '../lib/alerts/settings/reload';
import { ownershipOf, routedAs } from '../lib/alerts/state/facts';
import { listAudit } from '../lib/store/access/audit';
import { merge } from '../lib/store/servers/retire-and-merge';
import { listCalls } from '../lib/views/calls/list-calls';
import { listServers } from '../lib/views/fleet/list-servers';
import { describeIncident } from '../lib/views/incident/describe-incident';
import { ownedBy } from '../lib/views/owners/owned-by';
import { cleanUp, later } from '../shim/test/support/harness';
import { startListener } from './support/listener';
import { group, heartbeat } from './support/spans';
import { ENGINES, scratch, useStore } from './support/store';
import { calls, watch } from './support/watch';

const RUNBOOK = 'https://wiki.example.com/billing?a=1&b=2';

afterEach(cleanUp);

test("an alert that stands for several servers goes to each one's owner", () => {
  const entries = [{ server: 'b', environment: '*', owner: 'support' }];
  const one = {
    alert: { findings: [{ servers: ['a', 'b'] }] },
    server: { name: 'a', environment: 'production' },
  };
  one.alert.ownership = ownershipOf(one, profilesOf(entries, []));
  const takes = (owner) =>
    routes({ environments: [], servers: [], severities: [], owners: [owner] }, routedAs(one), 'critical');
  expect(['support', '(none)', 'payments'].map(takes)).toEqual([true, true, false]);
});

test('Alertmanager gets such an alert once for each owner, and the runbook only for its own', () => {
  const now = Date.UTC(2026, 11, 31);
  const since = new Date(now).toISOString();
  const facts = {
    since,
    firedAt: since,
    owner: 'payments',
    runbook: RUNBOOK,
    owners: ['payments', 'support', '(none)'],
  };
  const notice = { type: 'alert.firing', alerts: [facts] };
  const { body } = alertmanagerType.format(notice, { url: 'http://127.0.0.1:9' }, { now });
  expect(JSON.parse(body).map(({ labels, annotations }) => [labels.owner, annotations.runbook_url])).toEqual([
    ['payments', RUNBOOK],
    ['support', undefined],
    [undefined, undefined],
  ]);
});

describe.each(ENGINES)('owners on %s', (engine) => {
  const store = useStore(engine);

  function setUp(config) {
    const directory = scratch();
    const file = path.join(directory, 'tailwatch.yaml');
    // Editors and Kubernetes replace a file, and do not write into it.
    const write = (content) => {
      writeFileSync(`${file}.new`, typeof content === 'string' ? content : JSON.stringify(content));
      renameSync(`${file}.new`, file);
    };
    write(config);
    const watching = watch(store, loadAlertConfig(file, {}));
    const dispatcher = new Dispatcher(
      store.db,
      watching.setup,
      () => store.now,
      (error) => store.errors.push(error),
    );
    const logged = [];
    const reloader = new ConfigReloader(store.db, watching.setup, file, {}, (line) => logged.push(line));
    later(async () => {
      await dispatcher.stop();
      rmSync(directory, { recursive: true });
      expect(store.errors).toEqual([]);
    });
    const check = () => reloader.check(store.now);
    async function round() {
      store.now += 3_000;
      await check().then(check);
      await watching.evaluate();
      await dispatcher.dispatch();
      await dispatcher.idle();
    }
    const fail = (...names) =>
      watching.post(...names.map((name) => group(calls(store.now, { timeout: 5 }), name)));
    return { ...watching, file, write, check, round, fail, logged };
  }

  test('channels route by owner, every message has the owner and the runbook, and the fleet filters by them', async () => {
    const [webhook, slack, pagerduty, alertmanager, unowned] = await Promise.all(
      Array.from({ length: 5 }, () => startListener()),
    );
    const { setup, round, fail, alerts } = setUp({
      servers: [
        { server: 'bill*', owner: 'Payments', runbook: RUNBOOK },
        { server: 'crm', owner: 'support' },
      ],
      channels: [
        ...Object.entries({ webhook, slack, pagerduty, alertmanager }).map(([type, { url }]) => ({
          name: type,
          type,
          url,
          owners: 'pay*',
          ...(type === 'pagerduty' && { routingKey: 'key' }),
        })),
        { name: 'the rest', type: 'webhook', url: unowned.url, owners: ['(none)'] },
      ],
    });
    await fail('billing', 'crm', 'docs');
    await round();

    expect(webhook.requests.map(({ json }) => json.data)).toMatchObject([
      { server: 'billing', owner: 'Payments', runbook: RUNBOOK },
    ]);
    expect(unowned.requests.map(({ json }) => json.data)).toMatchObject([
      { server: 'docs', owner: null, runbook: null },
    ]);
    expect(slack.requests[0].body).toMatch(
      /"Owner: Payments".*"<https:\/\/wiki.example.com\/billing\?a=1&amp;b=2\|Runbook>"/,
    );
    expect(pagerduty.requests[0].json).toMatchObject({
      payload: { custom_details: { owner: 'Payments' } },
      links: [{}, { href: RUNBOOK, text: 'Runbook' }],
    });
    expect(alertmanager.requests[0].json).toMatchObject([
      { labels: { owner: 'Payments' }, annotations: { runbook_url: RUNBOOK } },
    ]);
    const { id } = (await alerts()).find(({ server }) => server === 'billing');
    expect((await describeIncident(store.db, setup, id, store.now)).markdown).toContain(
      `Owner: Payments. Runbook: <${RUNBOOK}>`,
    );

    // A server that changes hands while it fires pages its new owner.
    const change = (settings) =>
      changeSettings(store.db, setup, { name: 'crm' }, settingsChangeSchema.parse(settings));
    await change({ owner: 'payments', runbook: '' });
    await round();
    expect(webhook.about('crm')).toEqual(['alert.firing']);
    const owned = async (owner) =>
      ownedBy(owner, await listServers(store.db, store.query(''), store.now, setup))
        .servers.map(({ name }) => name)
        .toSorted();
    expect([await owned('PAYMENTS'), await owned('(none)')]).toEqual([['billing', 'crm'], ['docs']]);
    await change({ owner: ' ' });
    expect(await owned('support')).toEqual(['crm']);
  });

  test('a server that is merged into its new name still pages its owner, and keeps its objectives', async () => {
    const hook = await startListener();
    const { setup, post, round, fail } = setUp({
      servers: [
        { owner: 'platform' },
        { server: 'old', owner: 'payments', runbook: 'https://old.example.com', objective: '99%' },
        { server: 'n*', runbook: RUNBOOK },
      ],
      channels: [{ name: 'hook', type: 'webhook', url: hook.url, owners: 'payments' }],
    });
    await post(...['old', 'new'].map((name) => group(calls(store.now, { ok: 1 }), name)));
    const change = (name, settings) =>
      changeSettings(store.db, setup, { name }, settingsChangeSchema.parse(settings));
    await change('old', { objective: ['a', 'b'].map((tool) => ({ tool, target: '90%' })) });
    await change('new', { objective: { tool: 'B', target: '95%' } });
    await expect(change('mistyped', { owner: 'payments' })).rejects.toMatchObject({ status: 404 });
    await merge(store.db, await store.find('old'), { into: 'new' }, store.now);

    await fail('new');
    await round();
    expect(hook.requests.map(({ json }) => json.data)).toMatchObject([
      { server: 'new', owner: 'payments', runbook: RUNBOOK },
    ]);
    expect((await readProfiles(store.db, setup))(await store.find('new')).objectives).toMatchObject([
      { tool: null, target: 0.99 },
      { tool: 'a', target: 0.9 },
      { tool: 'B', target: 0.95 },
    ]);
  });

  test('a place shows on its instance, and an incident blames the region, with a link to just those calls', async () => {
    const { setup, post, round, alerts } = setUp({});
    const pods = ['eu-0', 'eu-1', 'eu-2', 'us-0', 'us-1', 'us-2'];
    const resourceOf = (pod) => ({
      'service.instance.id': `id of ${pod}`,
      'k8s.pod.name': pod,
      'k8s.namespace.name': 'n'.repeat(5_000),
      'cloud.region': pod.slice(0, 2),
      'host.name': 'not kept',
    });
    const spansOf = (pod) => [
      ...calls(store.now, pod < 'f' ? { timeout: 10, ok: 10 } : { ok: 20 }),
      heartbeat({ end: store.now, sequence: 1 }),
    ];
    await post(
      ...pods.map((pod) => group(spansOf(pod), 'docs', resourceOf(pod))),
      group(
        calls(store.now, { ok: 1 }, { kind: 3, with: { 'tailwatch.server.name': 'docs' } }),
        'agent',
        resourceOf('ap-0'),
      ),
    );
    await round();

    const [{ id, cause }] = await alerts();
    expect(cause).toBe('100% of timeouts are in the region eu, which has 50% of calls');
    const { breakdown, badCalls } = await describeIncident(store.db, setup, id, store.now);
    expect(breakdown.region.map(({ value }) => value)).toEqual(['eu', 'us', null]);
    const query = store.query({ ...badCalls, pod: 'EU-1' });
    expect(await listCalls(store.db, [await store.find()], query, store.now)).toMatchObject({ count: 10 });
    const [instance] = (await store.server()).instances;
    expect(instance).toMatchObject({ pod: 'eu-0', region: 'eu' });
    expect(instance.namespace.length).toBeLessThanOrEqual(200);
    expect(await store.dump()).not.toContain('not kept');
  });

  test('a changed file takes effect, and a broken, empty or missing one keeps the last good settings', async () => {
    const [wrong, right] = [await startListener(), await startListener()];
    wrong.status = 410;
    const config = (url) => ({ channels: [{ name: 'hook', type: 'webhook', url }] });
    const { setup, file, write, check, round, fail, logged } = setUp(config(wrong.url));
    const problem = async () =>
      (await listAlerts(store.db, setup, store.query(''), store.now)).configProblem?.reason;
    await fail('docs');
    await round();
    expect(wrong.requests.length).toBe(1);

    // What is seen only once may be half written.
    write('channels: []');
    await check();
    expect(setup.channels.length).toBe(1);

    write('rules: []\nchannels:\n  - { name: hook, type: webhook, url: ftp://hidden }');
    await round();
    expect(await problem()).toBe(`${file}, line 3: channels[0].url must be an http or https address`);
    write('\n');
    await round();
    expect(await problem()).toContain('is empty');
    rmSync(file);
    await round().then(round);
    expect([await problem(), logged.length]).toEqual([`${file} cannot be read (ENOENT)`, 3]);
    expect(setup.channels).toMatchObject([{ url: wrong.url }]);

    // The mended channel gets at once what it had refused.
    write({ ...config(right.url), servers: [{ owner: 'platform' }] });
    await round();
    expect([await problem(), right.about('docs')]).toEqual([undefined, ['alert.firing']]);
    expect((await listAudit(store.db, {})).entries).toMatchObject([
      { by: 'the configuration file', action: 'config.reload', subject: 'Changed: channels, servers' },
    ]);
  });
});
