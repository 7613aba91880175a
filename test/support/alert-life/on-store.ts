/** Two replicas on the real store, with the API's own functions, sending to a receiver on loopback. */
import { once } from 'node:events';
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';
import { Dispatcher, sendOnce } from '../../../lib/alerts/deliver/dispatcher';
import { listDeliveries, retryDelivery } from '../../../lib/alerts/deliver/log';
import { claim, readDueChannels, recordAttempt } from '../../../lib/alerts/deliver/outbox';
import { Evaluator } from '../../../lib/alerts/evaluate';
import { parseChannel } from '../../../lib/alerts/settings/channel';
import { addSilence, endSilence, listSilences } from '../../../lib/alerts/settings/silences';
import { removeChannel, removeRule, saveChannel, saveRule } from '../../../lib/alerts/settings/stored';
import { acknowledge, resolveByHand } from '../../../lib/alerts/state/actions';
import { readAlerts } from '../../../lib/alerts/state/store-alerts';
import { addOverride } from '../../../lib/store/overrides/change-overrides';
import { noteObeyed } from '../../../lib/store/overrides/obedience';
import { findServer } from '../../../lib/store/servers/find-server';

export async function onStore(scenario, db) {
  const listener = createServer(async (request, response) => {
    const { status, retryAfter } = scenario.receive(request.url.split('/')[1], await text(request));
    response.writeHead(status, retryAfter && { 'retry-after': retryAfter }).end();
  });
  await once(listener.listen(0, '127.0.0.1'), 'listening');
  const setup = { rules: scenario.fileRules, channels: [], baseUrl: 'http://localhost' };
  const now = () => scenario.now;
  const [channelIds, ruleIds] = [new Map(), new Map()];
  let replicas;

  const onBoth = (work) => Promise.all(replicas.map(work));
  const dispatch = () => onBoth(({ dispatcher }) => dispatcher.dispatch().then(() => dispatcher.idle()));

  function restart() {
    replicas = [0, 1].map(() => ({
      evaluator: new Evaluator(db, setup, scenario.rules),
      dispatcher: new Dispatcher(db, setup, now, (error) => scenario.broken.push(error)),
    }));
    return dispatch();
  }

  return {
    restart,
    close: () => listener.close().closeAllConnections(),
    round: () => onBoth(({ evaluator }) => evaluator.evaluate(now())),
    async deliver() {
      while ((await readDueChannels(db, now())).length > 0) await dispatch();
    },
    async beginAttempt(name) {
      const attempt = await claim(db, setup, channelIds.get(name), now());
      const report = attempt && (await sendOnce(attempt, now));
      return attempt && (() => recordAttempt(db, attempt, report, now()));
    },
    alerts: () => readAlerts(db, undefined),
    deliveries: async (name) =>
      (await listDeliveries(db, setup, 1_000))
        .filter(({ channelId }) => channelId === channelIds.get(name))
        .map((one) => ({ ...one, nextAt: Date.parse(one.nextAt) }))
        .toReversed(),
    acknowledge: (id) => acknowledge(db, id, now()),
    resolve: (id) => resolveByHand(db, id, now()),
    retry: (id) => retryDelivery(db, setup, id, now()),
    addSilence: (silence) => addSilence(db, silence, now()),
    async endSilences() {
      for (const { id } of await listSilences(db, now())) await endSilence(db, id, now());
    },
    async openCircuit(name, minutes) {
      const { id: serverId } = await findServer(db, name, undefined);
      const { id } = await addOverride(db, serverId, { circuit: 'open', minutes, reason: 'a test' }, now());
      await noteObeyed(db, [{ serverId, control: { overrides: [{ id, circuit: 'open' }] } }], now());
    },
    async setRule(rule, to) {
      const id = ruleIds.get(rule);
      if (!to && id) await removeRule(db, id);
      ruleIds.set(rule, to && (await saveRule(db, id, { rule, ...to }, now())).id);
    },
    async saveChannel(name, setting, address) {
      const url = `http://127.0.0.1:${listener.address().port}/${address}`;
      const input = { ...setting, url, ...(setting.type === 'pagerduty' && { routingKey: 'key' }) };
      if (name !== 'file')
        return channelIds.set(name, (await saveChannel(db, setup, channelIds.get(name), input, now())).id);
      channelIds.set(name, 'file:file');
      setup.channels = [{ ...parseChannel(input), id: 'file:file', source: 'file' }];
      return restart();
    },
    async removeChannel(name) {
      await removeChannel(db, channelIds.get(name), now());
      channelIds.delete(name);
    },
  };
}
