/** However many shims see a task that `registerJob` serves, the dashboard has one job for it. */
import { afterEach, describe, expect, test } from 'vitest';
import { listJobs } from '../lib/store/jobs/list-jobs';
import { describeJob } from '../lib/views/jobs/describe-job';
import { flush, instrumentClient } from '../shim/src/index';
import { cleanUp, WRAPPER } from '../shim/test/support/harness';
import { startTaskServer } from '../shim/test/support/task-client';
import { listenFor } from './support/live-store';
import { occurred, useStore } from './support/store';

const store = useStore('pglite');
afterEach(cleanUp);

describe.each([
  { sdk: 1, transport: 'stdio' },
  { sdk: 2, transport: 'modern-stdio' },
])('SDK $sdk', (setup) => {
  const legacy = setup.sdk === 1;

  test.each(['by its server alone', 'by a wrapper and a guard too'])(
    'a task that is seen %s',
    async (how) => {
      const { endpoint } = await listenFor(store);
      const inFront = how !== 'by its server alone' && {
        through: [WRAPPER, 'wrap', '--endpoint', endpoint, '--', process.execPath],
        prepare: (client) => instrumentClient(client, { endpoint }),
      };
      const { tasks, finish, job, client } = await startTaskServer({
        ...setup,
        options: { endpoint },
        ...inFront,
      });
      const start = async (gate) => (await tasks.start('start_task', { gate, secret: 'MARKER' })).taskId;
      const ids = [await start('a'), await start('b'), await start('c')];
      const [fetched, cancelled, left] = ids;
      await expect.poll(async () => (await tasks.get(fetched)).statusMessage).toMatch(/page 1/);
      const waiting = tasks.result(fetched, { onprogress: () => {} });
      await finish('a');
      await waiting;
      await tasks.cancel(cancelled);
      await job('wait_for_task', { id: cancelled });
      await finish('c');
      // A legacy poll does not bring the result, so this job stays unfetched.
      await expect.poll(async () => (await tasks.get(left)).status).toBe('completed');
      await client.close();
      await flush(30_000);

      const read = async () => {
        const server = await store.find('fixture');
        const { jobs } = await listJobs(store.db, [server], store.query(''), store.now);
        const details = await Promise.all(jobs.map(({ id }) => describeJob(store.db, server, id, store.now)));
        return details
          .toSorted((a, b) => Date.parse(a.createdAt) - Date.parse(b.createdAt))
          .map(({ name, state, fetchedAt, timeline }) => {
            const calls = timeline.filter(({ callOutcome }) => callOutcome).map(({ event }) => event);
            return [
              name,
              state,
              fetchedAt !== null,
              calls.filter((event) => event !== 'get'),
              calls.includes('get'),
            ];
          });
      };
      await expect.poll(read).toEqual([
        ['task', 'ready', true, legacy ? ['start', 'wait'] : ['start'], true],
        ['task', 'cancelled', false, ['start', 'cancel', 'wait'], expect.any(Boolean)],
        ['task', 'ready', !legacy, ['start'], true],
      ]);
      const { jobs } = await store.server('fixture');
      expect(jobs.map((kind) => [kind.name, occurred(kind)])).toEqual([['task', { ok: 2, cancelled: 1 }]]);
      expect(await store.dump()).not.toMatch(
        new RegExp(['MARKER', ...ids.map((id) => id.slice(4))].join('|')),
      );
    },
  );
});
