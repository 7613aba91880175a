import { setTimeout as sleep } from 'node:timers/promises';
import { afterEach, describe, expect, test } from 'vitest';
import { spans } from '../../lib/store/db/span-schema';
import { cleanUp } from '../../shim/test/support/harness';
import { expectWhole, startLoad } from '../support/load';
import { makeSite } from '../support/site';
import { seeded } from '../support/spans';

afterEach(cleanUp);

describe.each(['pglite', 'postgres'])('on %s', (engine) => {
  test('after 20 rounds of kill -9 under load, every acknowledged span is there once', async () => {
    const site = await makeSite(engine);
    const random = seeded(3);
    let dashboard = await site.start();
    const load = startLoad(() => dashboard.url);
    for (let round = 0; round < 20; round++) {
      await load.pass(500);
      await sleep(random() * 300);
      await dashboard.stop('SIGKILL');
      dashboard = await site.start();
    }
    await load.pass(500);
    await load.stop();
    await dashboard.stop('SIGKILL');
    await expectWhole(await site.open(), load.acknowledged);
  });

  test('SIGTERM answers what it has taken, and exits cleanly', async () => {
    const site = await makeSite(engine);
    const dashboard = await site.start();
    const load = startLoad(() => dashboard.url, { senders: 8, most: 500 });
    await load.pass(5_000);
    expect(await dashboard.stop()).toEqual([0, null]);
    await load.stop();
    expect(dashboard.output.stderr).toBe('');
    const db = await site.open();
    await expectWhole(db, load.acknowledged);
    // Nothing was stored without its sender being told.
    expect(await db.$count(spans)).toBe(load.acknowledged.size);
  });
});

test('SIGTERM ends the process even while Postgres is stalled', async () => {
  const site = await makeSite('postgres');
  const dashboard = await site.start();
  const load = startLoad(() => dashboard.url);
  await load.pass(500);
  site.postgres.signalAll('SIGSTOP');
  const [, signal] = await dashboard.stop();
  site.postgres.signalAll('SIGCONT');
  await load.stop();
  expect(signal).toBeNull();
  await expectWhole(await site.open(), load.acknowledged);
});
