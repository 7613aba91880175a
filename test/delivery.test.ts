import { Webhook } from 'standardwebhooks';
import { afterEach, describe, expect, test } from 'vitest';
import { Dispatcher } from '../lib/alerts/deliver/dispatcher';
import { listDeliveries } from '../lib/alerts/deliver/log';
import { tryChannel } from '../lib/alerts/deliver/try-channel';
import { addSilence } from '../lib/alerts/settings/silences';
import { removeChannel, saveChannel } from '../lib/alerts/settings/stored';
import { acknowledge, resolveByHand } from '../lib/alerts/state/actions';
import { cleanUp, later } from '../shim/test/support/harness';
import { SECRET, startListener } from './support/listener';
import { group } from './support/spans';
import { ENGINES, useStore } from './support/store';
import { calls, watch } from './support/watch';

const NO_FILE = { rules: [], channels: [] };

afterEach(cleanUp);

describe.each(ENGINES)('delivery on %s', (engine) => {
  const store = useStore(engine);

  function setUp() {
    const watching = watch(store, NO_FILE);
    const dispatcher = new Dispatcher(
      store.db,
      watching.setup,
      () => store.now,
      (error) => store.errors.push(error),
    );
    later(async () => {
      await dispatcher.stop();
      expect(store.errors).toEqual([]);
    });
    let added = 0;
    const add = async (type, listener, more) =>
      (
        await saveChannel(
          store.db,
          watching.setup,
          undefined,
          { name: `${type} ${++added}`, type, url: listener.url, ...more },
          store.now,
        )
      ).id;
    async function after(seconds) {
      store.now += seconds * 1_000;
      await watching.evaluate();
      await dispatcher.dispatch();
      await dispatcher.idle();
    }
    async function fire(name = 'docs', tool = 'search') {
      await watching.post(
        group(calls(store.now, { timeout: 5 }, { tool }), name, { 'service.version': '1.4.1' }),
      );
      await watching.evaluate();
      return (await watching.alerts()).find(({ server }) => server === name).id;
    }
    return { watching, dispatcher, add, after, fire };
  }

  test('each channel hears once of an acknowledgement, a webhook only if it asked, and a refusal holds up nothing', async () => {
    const { add, after, fire } = setUp();
    const [old, asking, refusing, slack, quiet, pagerduty, alertmanager] = await Promise.all(
      Array.from({ length: 7 }, () => startListener()),
    );
    refusing.script.push(200, 410);
    await add('webhook', old);
    for (const hook of [asking, refusing]) await add('webhook', hook, { acknowledgements: 'Yes' });
    await add('slack', slack);
    await add('slack', quiet, { acknowledgements: false });
    await add('pagerduty', pagerduty, { routingKey: 'key' });
    await add('alertmanager', alertmanager);
    const id = await fire();
    // The page has not left yet, and must arrive first.
    await acknowledge(store.db, id, store.now, 'ana <!channel>');
    for (const seconds of [0, 3, 3, 60]) await after(seconds);
    expect(alertmanager.requests.at(-1).json[0].annotations.acknowledged_by).toBe('ana <!channel>');
    await resolveByHand(store.db, id, store.now, 'ben');
    await after(3);

    expect(old.about('docs')).toEqual(['alert.firing', 'alert.resolved']);
    expect(old.requests[1].json.data).toMatchObject({ acknowledgedBy: 'ana <!channel>', resolvedBy: 'ben' });
    for (const hook of [asking, refusing])
      expect(hook.about('docs')).toEqual(['alert.firing', 'alert.acknowledged', 'alert.resolved']);
    expect([slack.requests.length, quiet.requests.length]).toEqual([3, 2]);
    expect(slack.requests[1].json.text).toMatch(/^Acknowledged by ana &lt;!channel&gt;: docs: /);
    expect(pagerduty.requests.map(({ json }) => `${json.event_action} ${json.dedup_key}`)).toEqual(
      ['trigger', 'acknowledge', 'resolve'].map((action) => `${action} tailwatch-${id}`),
    );
  });

  test('a message is retried with one id, after Retry-After, and before its resolve; no redirect is followed', async () => {
    const { add, after, fire } = setUp();
    const elsewhere = await startListener();
    const hook = await startListener(500, [307, { location: elsewhere.url }], [429, { 'retry-after': '30' }]);
    await add('webhook', hook, { secret: SECRET });
    const id = await fire();
    await after(0);
    await resolveByHand(store.db, id, store.now);
    const counts = [];
    for (const seconds of [0.9, 0.4, 1.9, 0.7, 29, 1])
      counts.push((await after(seconds), hook.requests.length));
    expect(counts).toEqual([1, 2, 2, 3, 3, 5]);
    expect(hook.about('docs')).toEqual([...Array(4).fill('alert.firing'), 'alert.resolved']);
    expect(elsewhere.requests).toEqual([]);

    const header = (name) => new Set(hook.requests.slice(0, 4).map(({ headers }) => headers[name])).size;
    expect([header('webhook-id'), header('webhook-timestamp')]).toEqual([1, 4]);
    const { headers, body, json } = hook.requests[3];
    expect(headers['webhook-signature']).toBe(
      new Webhook(SECRET).sign(headers['webhook-id'], new Date(store.now), body),
    );
    expect(json.data).toMatchObject({
      id,
      server: 'docs',
      rule: 'timeout_spike',
      tool: 'search',
      count: 5,
      of: 5,
      version: '1.4.1',
      since: expect.any(String),
    });
    const log = await listDeliveries(store.db, NO_FILE);
    expect(log).toMatchObject([
      { type: 'alert.resolved', attempts: 1 },
      { state: 'delivered', attempts: 4, result: 'HTTP 200' },
    ]);
    expect(JSON.stringify(log)).not.toContain('MARKER');
  });

  test('a channel that hangs delays no other, and what waits for it goes when it is removed', async () => {
    const { add, fire, dispatcher } = setUp();
    const [dead, alive] = [await startListener(0), await startListener()];
    const id = await add('webhook', dead);
    await add('webhook', alive);
    for (const name of ['a', 'b']) {
      await fire(name);
      await expect.poll(() => dispatcher.dispatch().then(() => alive.about(name))).toHaveLength(1);
    }
    await expect.poll(() => dead.requests).toHaveLength(1);
    await removeChannel(store.db, id, store.now);
    expect(
      (await listDeliveries(store.db, NO_FILE)).filter(({ channelId }) => channelId === id),
    ).toMatchObject([{ state: 'failed' }, { state: 'failed' }]);
  });

  test('an alert repeats until it is acknowledged, and goes only where it is routed', async () => {
    const { add, after, fire } = setUp();
    const [all, billing, warnings] = await Promise.all([startListener(), startListener(), startListener()]);
    await add('webhook', all, { repeatMinutes: 10 });
    await add('webhook', billing, { servers: 'crm, bill*' });
    await add('webhook', warnings, { severities: ['warning'] });
    const id = await fire();
    await after(0);
    await after(599);
    await after(1);
    await acknowledge(store.db, id, store.now);
    await after(3_600);
    expect(all.requests.map(({ json }) => json.data.repeat)).toEqual([false, true]);
    await fire('Billing');
    await after(0);
    expect([billing.requests.length, warnings.requests.length]).toEqual([1, 0]);
  });

  test('Slack gets plain text within its limits, one message a second', async () => {
    const { add, after, fire } = setUp();
    const slack = await startListener();
    await add('slack', slack);
    await fire('&'.repeat(200), '<!channel>');
    await fire('b');
    await after(0);
    const [{ json, body }, ...others] = slack.requests;
    expect(others).toEqual([]);
    expect(body).not.toContain('<!');
    expect(json.text).toContain('&lt;!channel&gt;');
    expect(json.blocks[0].text.text).toMatch(/^(&amp;){1,29}…$/);
    expect(body).toContain('version 1.4.1');
    await after(1);
    expect(slack.requests).toHaveLength(2);
  });

  test('PagerDuty gets a trigger and a resolve with one key, also for a test', async () => {
    const { watching, add, after, fire } = setUp();
    const pager = await startListener(202, 202, 202, 202);
    const channel = await add('pagerduty', pager, { routingKey: 'MARKER-KEY' });
    await resolveByHand(store.db, await fire(), store.now);
    await after(0);
    expect(await tryChannel(store.db, watching.setup, channel, () => store.now)).toEqual({
      delivered: true,
      result: 'HTTP 202',
    });
    await after(60);
    const events = pager.requests.map(({ json }) => json);
    expect(events.map((event) => event.event_action)).toEqual(['trigger', 'resolve', 'trigger', 'resolve']);
    expect(events.map((event) => event.dedup_key === events[0].dedup_key)).toEqual([
      true,
      true,
      false,
      false,
    ]);
    expect(events[0]).toMatchObject({
      routing_key: 'MARKER-KEY',
      payload: { source: 'docs', severity: 'critical', summary: expect.stringContaining('5 of 5 calls') },
    });
  });

  test('after a silence PagerDuty gets a new incident, and then the old one is resolved', async () => {
    const { add, after, fire } = setUp();
    const pager = await startListener();
    await add('pagerduty', pager, { routingKey: 'MARKER-KEY' });
    const id = await fire();
    await after(0);
    await addSilence(store.db, { server: 'docs', reason: 'a fix', minutes: 1 }, store.now);
    await after(61);
    await resolveByHand(store.db, id, store.now);
    await after(0);
    expect(pager.requests.map(({ json }) => `${json.event_action} ${json.dedup_key}`)).toEqual([
      `trigger tailwatch-${id}`,
      `trigger tailwatch-${id}-1`,
      `resolve tailwatch-${id}`,
      `resolve tailwatch-${id}-1`,
    ]);
  });

  test('a silence withdraws what waits, and its end pages again, also after an acknowledgement', async () => {
    const { add, after, fire } = setUp();
    const [hook, late] = [await startListener(), await startListener(503)];
    for (const listener of [hook, late]) await add('webhook', listener);
    const id = await fire();
    await after(0);
    await acknowledge(store.db, id, store.now);
    await addSilence(store.db, { server: 'crm, Docs', reason: 'a fix', minutes: 60 }, store.now);
    await after(3_599);
    expect([hook.requests.length, late.requests.length]).toEqual([1, 1]);
    await after(1);
    await after(1_800);
    for (const { requests } of [hook, late])
      expect(requests.map(({ json }) => json.data.repeat)).toEqual([false, false, true]);
    const log = await listDeliveries(store.db, NO_FILE);
    expect(log.map(({ title }) => title)).toContain('Still firing after a silence: docs: timeout spike');
    expect(log).toContainEqual(
      expect.objectContaining({ state: 'withdrawn', result: 'the alert was silenced' }),
    );
  });

  test('a name is taken only once, but a channel that shares its name already can be edited', async () => {
    const setting = { name: 'Pager', type: 'slack', url: 'http://127.0.0.1:9/' };
    const save = (id, name, config = NO_FILE) =>
      saveChannel(store.db, config, id, { ...setting, name }, store.now);
    const both = await Promise.allSettled([save(undefined, 'Pager'), save(undefined, ' pager ')]);
    expect(both.flatMap(({ reason }) => reason?.message ?? [])).toEqual([
      'name is also that of another channel',
    ]);
    const { id } = await save(undefined, 'other');
    await expect(save(id, 'PAGER')).rejects.toThrow('another channel');
    const file = {
      channels: [
        { ...setting, name: 'other', id: 'file:other' },
        { ...setting, name: 'filed', id: 'file:filed' },
      ],
    };
    await expect(save(undefined, 'filed', file)).rejects.toThrow('another channel');
    expect(await save(id, 'other', file)).toMatchObject({ id });
  });
});
