import { Dispatcher } from '../../lib/alerts/deliver/dispatcher';
import { replay } from '../../lib/alerts/replay';
import { loadAlertConfig } from '../../lib/alerts/settings/config';
import { parseRule } from '../../lib/alerts/settings/rule';
import { startListener } from './listener';
import { watch } from './watch';

/** `watch`, with a webhook that is really delivered to a receiver on loopback. */
export async function pager(store) {
  const receiver = await startListener();
  const config = loadAlertConfig(undefined, { TAILWATCH_WEBHOOK_URL: receiver.url });
  const watching = watch(store, config);
  const dispatcher = new Dispatcher(
    store.db,
    config,
    () => store.now,
    (error) => store.errors.push(error),
  );
  return {
    ...watching,
    /** Every message that the receiver has had, but reminders: its alert, with the message's `type`. */
    async pages() {
      await dispatcher.dispatch();
      await dispatcher.idle();
      return receiver.requests
        .map(({ json }) => ({ type: json.type, ...json.data }))
        .filter(({ repeat }) => !repeat);
    },
    /** Lets minutes pass in long steps, in which no missing heartbeat is noticed. */
    async wait(minutes, traffic = () => []) {
      for (let step = 0; step < 2 * minutes; step++) {
        store.now += 30_000;
        const groups = traffic(store.now, step);
        if (groups.length > 0) await watching.post(...groups);
        await watching.evaluate();
      }
    },
    status: async (name) => (await store.server(name)).status,
    replayed: async (rule, name) =>
      (await replay(store.db, await store.find(name), parseRule({ rule }), [], store.now)).alerts,
  };
}
