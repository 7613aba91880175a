import { Evaluator } from '../../lib/alerts/evaluate';
import { listAlerts } from '../../lib/alerts/list-alerts';
import { loadAlertConfig } from '../../lib/alerts/settings/config';
import { SilenceWatch } from '../../lib/ingest/silence';
import { group, many } from './spans';

const STEP_MS = 5_000;

/** The evaluator on the store's clock, with one webhook whose messages stay in the outbox. */
export function watch(
  store,
  config = loadAlertConfig(undefined, { TAILWATCH_WEBHOOK_URL: 'http://127.0.0.1:9/' }),
  causes = {},
) {
  const setup = { ...config, baseUrl: 'http://localhost:4318' };
  const evaluator = new Evaluator(store.db, setup, undefined, {
    waitMs: 60_000,
    report: (error) => store.errors.push(error),
    ...causes,
  });
  const silence = new SilenceWatch(store.db, store.ingest);
  const post = async (...groups) => {
    const response = await store.post(JSON.stringify({ resourceSpans: groups }));
    if (response.status !== 200) throw store.errors[0];
  };
  return {
    setup,
    post,
    evaluate: () => evaluator.evaluate(store.now, store.ingest.refusedAt),
    refreshBurns: () => evaluator.refreshBurns(store.db, store.now),
    /** Lets time pass. `traffic` gives the spans of each step, or their groups. */
    async pass(seconds, traffic = () => []) {
      for (let step = 0; step < (seconds * 1_000) / STEP_MS; step++) {
        store.now += STEP_MS;
        const sent = traffic(store.now, step);
        if (sent.length > 0) await post(...(sent[0].scopeSpans ? sent : [group(sent)]));
        await silence.check(store.now);
        await evaluator.evaluate(store.now);
      }
    },
    /** Two hours of the past, up to now. */
    history: (perMinute, fields) =>
      post(
        group(
          many(120 * perMinute, (at) => ({
            end: store.now - (at * 60_000) / perMinute,
            ms: 300,
            ...fields?.(at),
          })),
        ),
      ),
    alerts: async () => (await listAlerts(store.db, setup, store.query('range=1d'), store.now)).alerts,
    notices: async () =>
      (await store.rows('select notice from deliveries order by sequence')).map(({ notice }) =>
        typeof notice === 'string' ? JSON.parse(notice) : notice,
      ),
  };
}

/** Five calls a step is 60 a minute. */
export const calls = (end, counts, fields) =>
  Object.entries(counts).flatMap(([outcome, count]) =>
    many(count, (at) => ({ end: end - 1 - at, ms: 300, outcome, ...fields })),
  );

export const healthy = (end) => calls(end, { ok: 5 });
export const failing = (end) => calls(end, { ok: 4, timeout: 1 });
export const outage = (end) => calls(end, { timeout: 5 });
export const noticeTypes = async (watching) =>
  (await watching.notices()).map(({ type, repeat }) => (repeat ? 'repeat' : type.slice(6)));
