/** Each vendor's documented refusals and the 24-hour give-up, on a moved clock, with one replica and with two. */
import { afterEach, describe, expect, test } from 'vitest';
import { Dispatcher } from '../lib/alerts/deliver/dispatcher';
import { listDeliveries, retryDelivery } from '../lib/alerts/deliver/log';
import { tryChannel } from '../lib/alerts/deliver/try-channel';
import { listAlerts } from '../lib/alerts/list-alerts';
import { loadAlertConfig } from '../lib/alerts/settings/config';
import { listChannels, saveChannel } from '../lib/alerts/settings/stored';
import { acknowledge, resolveByHand } from '../lib/alerts/state/actions';
import { cleanUp, later } from '../shim/test/support/harness';
import { startListener } from './support/listener';
import { group } from './support/spans';
import { ENGINES, useStore } from './support/store';
import { calls, watch } from './support/watch';

const [MINUTE, HOUR] = [60, 3_600];
const BAD_KEY = "Length of 'routing_key' is incorrect (should be 32 characters)";
const BAD_EVENT = { status: 'invalid event', message: 'Event object is invalid', errors: [BAD_KEY] };

/** The type, the status and body that it answers with, the reason that is kept, and the seconds until the next try. */
const REFUSALS = [
  ['pagerduty', 400, 'Invalid routing key', 'Invalid routing key', 15 * MINUTE],
  ['pagerduty', 400, JSON.stringify(BAD_EVENT), `Event object is invalid: ${BAD_KEY}`, 15 * MINUTE],
  ['pagerduty', 429, '', '', 1],
  ['pagerduty', 500, '', '', 1],
  ['slack', 400, 'invalid_payload', 'invalid_payload', 15 * MINUTE],
  ['slack', 403, 'action_prohibited', 'action_prohibited', 1],
  ['slack', 403, 'invalid_token', 'invalid_token', 1],
  ['slack', 404, 'no_service', 'no_service', 1],
  ['slack', 404, 'channel_not_found', 'channel_not_found', 1],
  ['slack', 410, 'channel_is_archived', 'channel_is_archived', 15 * MINUTE],
  ['slack', 500, 'rollup_error', 'rollup_error', 1],
  [
    'alertmanager',
    400,
    '"start time must be before end time"',
    'start time must be before end time',
    15 * MINUTE,
  ],
  [
    'alertmanager',
    422,
    '{"code":602,"message":"0.labels in body is required"}',
    '0.labels in body is required',
    15 * MINUTE,
  ],
  ['webhook', 410, undefined, 'an echo of /[redacted]', 15 * MINUTE],
  ['webhook', 502, '<html><title>Bad Gateway</title></html>', 'Bad Gateway', 1],
];

const IS_END = {
  webhook: ({ type }) => type === 'alert.resolved',
  slack: ({ text }) => text.startsWith('Resolved'),
  pagerduty: ({ event_action: action }) => action === 'resolve',
  alertmanager: ([{ annotations }]) => annotations.description.includes('resolved'),
};

afterEach(cleanUp);

// The embedded database has one process, and the server is given two.
describe.each(ENGINES.map((engine) => [engine, engine === 'pglite' ? 1 : 2]))(
  '%s with %i replicas',
  (engine, count) => {
    const store = useStore(engine);
    const now = () => store.now;

    function start(config = { rules: [], channels: [] }) {
      const replicas = Array.from({ length: count }, () => {
        const watching = watch(store, config);
        const dispatcher = new Dispatcher(store.db, watching.setup, now, (error) => store.errors.push(error));
        later(() => dispatcher.stop().then(() => expect(store.errors).toEqual([])));
        return { ...watching, dispatcher };
      });
      const [{ setup, post, alerts }] = replicas;
      async function after(seconds) {
        store.now += seconds * 1_000;
        await Promise.all(replicas.map(({ evaluate }) => evaluate()));
        await Promise.all(
          replicas.map(({ dispatcher }) => dispatcher.dispatch().then(() => dispatcher.idle())),
        );
      }
      return {
        setup,
        after,
        fire: async (name = 'docs') => {
          await post(group(calls(store.now, { timeout: 5 }), name));
          await after(0);
          return (await alerts()).find(({ server }) => server === name).id;
        },
        save: async (id, type, { url }, more) => {
          const key = type === 'pagerduty' && { routingKey: 'MARKER-KEY' };
          return (
            await saveChannel(store.db, setup, id, { name: type, type, url, ...key, ...more }, store.now)
          ).id;
        },
        log: async () =>
          (await listDeliveries(store.db, setup)).toSorted((a, b) => a.createdAt.localeCompare(b.createdAt)),
        failing: async () => (await listAlerts(store.db, setup, store.query(''), store.now)).failingChannels,
      };
    }

    test.each(REFUSALS)(
      '%s: %i %s is kept, and delivered in order once mended',
      async (type, status, body, reason, wait) => {
        const { after, fire, save, log, failing } = start();
        const [broken, mended] = [await startListener(), await startListener()];
        broken.status = [status, {}, body];
        const channel = await save(undefined, type, broken);
        const id = await fire();
        const result = `HTTP ${status}${reason && `: ${reason}`}`;
        expect(await log()).toMatchObject([{ state: 'pending', result }]);
        expect(await failing()).toMatchObject([{ id: channel, reason: result }]);
        await after(wait * 0.9);
        expect(broken.requests).toHaveLength(1);
        await after(wait * 0.4);
        expect(broken.requests).toHaveLength(2);

        await resolveByHand(store.db, id, store.now);
        await after(0);
        await save(channel, type, mended);
        await after(0);
        await after(1);
        expect(mended.requests.map(({ json }) => IS_END[type](json))).toEqual([false, true]);
        expect([broken.requests.length, await failing()]).toEqual([2, []]);
      },
    );

    test.each(['an edit', 'a test', 'retry now', 'time'])(
      'Retry-After holds every replica until %s',
      async (remedy) => {
        const { setup, after, fire, save, log } = start();
        const hook = await startListener([429, { 'retry-after': '1800' }]);
        const channel = await save(undefined, 'webhook', hook, { repeatMinutes: 60 });
        await fire('a');
        await fire('b');
        await after(29 * MINUTE);
        expect(hook.requests).toHaveLength(1);
        expect((await log()).map(({ nextAt }) => Date.parse(nextAt) - store.now)).toEqual([60_000, 60_000]);
        if (remedy === 'an edit') await save(channel, 'webhook', hook);
        if (remedy === 'a test') await tryChannel(store.db, setup, channel, now);
        if (remedy === 'retry now') await retryDelivery(store.db, setup, (await log())[0].id, store.now);
        await after(remedy === 'time' ? MINUTE : 0);
        expect([hook.about('a').length, hook.about('b').length]).toEqual([2, 1]);
      },
    );

    test('a message is given up after 24 hours, and an alert that still fires is then paged anew', async () => {
      const { setup, after, fire, save, log } = start();
      const hook = await startListener(200);
      hook.status = 503;
      await save(undefined, 'webhook', hook);
      await resolveByHand(store.db, await fire('over'), store.now);
      await after(1);
      store.now += 1_000;
      await acknowledge(store.db, await fire('lasting'), store.now);
      await after(24 * HOUR - 10);
      expect((await log()).map(({ state }) => state)).toEqual(['delivered', 'pending', 'pending']);
      await after(10);
      const [, end, page, anew] = await log();
      expect([end, page, anew]).toMatchObject([
        {
          type: 'alert.resolved',
          state: 'failed',
          result: expect.stringContaining('HTTP 503'),
          canRetry: true,
        },
        { type: 'alert.firing', state: 'failed', canRetry: false },
        { type: 'alert.firing', state: 'pending', title: 'lasting: timeout spike' },
      ]);

      hook.status = 200;
      hook.requests.length = 0;
      await after(MINUTE);
      expect([hook.about('over'), hook.about('lasting')]).toEqual([[], ['alert.firing']]);
      await expect(retryDelivery(store.db, setup, page.id, store.now)).rejects.toThrow('out of date');
      await retryDelivery(store.db, setup, end.id, store.now);
      await after(0);
      expect(hook.about('over')).toEqual(['alert.resolved']);
    });

    test('a page that the receiver will never take does not hold up its resolve', async () => {
      const { after, fire, save, log } = start();
      const pager = await startListener(500, 413, 202, 413, 202);
      await save(undefined, 'pagerduty', pager);
      const id = await fire('a');
      await after(2);
      await resolveByHand(store.db, id, store.now);
      await after(1);
      store.now += 1_000;
      await fire('b');
      await after(1);
      expect((await log()).map(({ state }) => state)).toEqual(['failed', 'delivered', 'delivered']);
    });

    test('a channel from the configuration is mended by a restart, and given up a day after it is taken out', async () => {
      const [gone, mended] = [await startListener(), await startListener(200)];
      [gone.status, mended.status] = [410, 503];
      const configFor = ({ url }) => loadAlertConfig(undefined, { TAILWATCH_WEBHOOK_URL: url });
      const first = start(configFor(gone));
      await first.fire();
      expect(await listChannels(store.db, first.setup)).toMatchObject([
        { failure: { since: expect.any(String) } },
      ]);
      const second = start(configFor(mended));
      await second.after(1);
      expect(mended.about('docs')).toEqual(['alert.firing']);
      await second.fire('b');
      const third = start();
      await third.after(24 * HOUR);
      expect((await third.log())[1]).toMatchObject({
        state: 'failed',
        result: 'the channel has left the configuration',
      });
    });
  },
);
