import { describe, expect, test } from 'vitest';
import { LIMITS } from '../lib/model/limits';
import { DAY, HOUR, iso, MINUTE } from '../lib/model/time';
import { applyRetention, storeRetention } from '../lib/store/db/retention';
import { merge } from '../lib/store/servers/retire-and-merge';
import { listClients } from '../lib/views/clients/list-clients';
import { listMarks } from '../lib/views/fleet/list-marks';
import { search } from '../lib/views/fleet/search';
import { groupErrors } from '../lib/views/server/group-errors';
import { id, many, span } from './support/spans';
import { ENGINES, NOW, useStore } from './support/store';

const end = NOW - MINUTE;
const by = (client, count, fields = {}) =>
  many(count, { end, ...fields, with: { 'tailwatch.client.name': client } });
const failed = (count, message, at = end) =>
  many(count, (nth) => ({ end: at + nth, outcome: 'error', status: { code: 2, message: message(nth) } }));

describe.each(ENGINES)('on %s', (engine) => {
  const store = useStore(engine);
  const clients = async (query = '') => (await listClients(store.db, store.query(query), NOW)).clients;
  const errors = async (name = 'docs', query = '') =>
    groupErrors(store.db, (await store.find(name)).id, store.query(query), NOW);

  test('a client has the waiting that each server cost it, in each environment, also after a merge', async () => {
    await store.send([
      ...by('planner', 6),
      ...by('Planner', 4, { outcome: 'timeout', ms: 5_000 }),
      ...by('coder', 20),
    ]);
    await store.send([...by('planner', 1, { outcome: 'timeout', ms: 1_000 }), ...by(undefined, 2)], 'mail');
    await store.send(by('planner', 3), 'docs', { 'deployment.environment.name': 'staging' });
    const summary = async (query?: string) =>
      (await clients(query)).map(({ name, environment, calls, timeouts, servers }) => [
        `${name.toLowerCase()} ${environment}`,
        calls,
        timeouts,
        servers.map(({ server, waitingLostMs }) => `${server} ${Math.round(waitingLostMs / 1_000)}`),
      ]);
    expect(await summary()).toEqual([
      ['planner default', 11, 5, ['docs 20', 'mail 1']],
      ['coder default', 20, 0, ['docs 0']],
      ['planner staging', 3, 0, ['docs 0']],
      ['(not reported) default', 2, 0, ['mail 0']],
    ]);
    expect(await summary('client=+PLANNER&environment=staging')).toEqual([
      ['planner staging', 3, 0, ['docs 0']],
    ]);
    const { matches } = await search(store.db, { q: 'plan stag' });
    expect(matches).toMatchObject([{ kind: 'client', name: 'planner', environment: 'staging' }]);

    await merge(store.db, await store.find('mail'), { into: 'docs' }, NOW);
    expect((await summary())[0]).toEqual(['planner default', 11, 5, ['docs 21']]);
  });

  test('clients past the limit are folded, with every call counted once, and a quiet week frees their places', async () => {
    const most = LIMITS.clientsPerServer;
    const then = NOW - 9 * DAY;
    const sessions = (from, count) =>
      Array.from({ length: count }, (_, nth) => by(`session-${from + nth}`, 1, { end: then })).flat();
    await store.send([...by('planner', 1, { end: then }), ...sessions(0, most + 9)]);
    const [folded] = by('late', 1, { end: then, parentSpanId: id(8) });
    await store.send([
      folded,
      ...sessions(1_000, 20),
      ...by('Planner', 1, { end: then }),
      ...by(undefined, 1, { end: then }),
    ]);
    const list = (query = '') => listClients(store.db, store.query(`range=30d&limit=500${query}`), NOW);
    const callsOf = async (name) =>
      (await list(`&client=${name}`)).clients.map(({ calls, timeouts }) => [calls, timeouts]);
    expect(await list()).toMatchObject({ count: most + 2, foldedCalls: 31 });
    expect(await callsOf('planner')).toEqual([[2, 0]]);
    expect((await store.rows('select 1 from day_rollups where server_id < 0')).length).toBe(most + 2);

    await store.send(by('late', 3));
    // The caller's own span takes a call back from where it was counted, though its client has a name by now.
    const { traceId, parentSpanId: spanId } = folded;
    await store.send([
      span({
        traceId,
        spanId,
        kind: 3,
        end: then,
        outcome: 'client_timeout',
        with: { 'tailwatch.client.name': 'late' },
      }),
    ]);
    expect([await callsOf('late'), await callsOf('(other)')]).toEqual([[[3, 0]], [[31, 1]]]);
    const all = (await list()).clients.reduce((sum, { calls }) => sum + calls, 0);
    expect(all).toBe((await store.server('docs', 'range=30d')).calls);
  });

  test('a client keeps its name for as long as its figures', async () => {
    await store.send(by('planner', 2, { end: NOW - 100 * DAY }));
    await applyRetention(store.db, NOW);
    expect(await clients('range=200d')).toMatchObject([{ name: 'planner', calls: 2 }]);
  });

  test('errors are grouped by their message, with the version that brought them', async () => {
    const old = (nth) => `no page ${nth}`;
    await store.send(failed(2, old, NOW - 2 * DAY), 'docs', { 'service.version': '1' });
    await store.send(failed(3, old), 'docs', { 'service.version': '2' });
    await store.send(
      failed(5, (nth) => `order "a${nth}" is locked`),
      'docs',
      { 'service.version': '2' },
    );
    await store.send(many(9, { end }), 'docs', { 'service.version': '2' });
    const { groups } = await errors();
    expect(groups).toMatchObject([
      { message: 'order … is locked', calls: 5, firstAt: iso(end), lastAt: iso(end + 4), broughtBy: '2' },
      { message: 'no page …', calls: 3, firstAt: iso(NOW - 2 * DAY), broughtBy: null },
    ]);
    expect(groups[0].trend.filter(Boolean)).toEqual([5]);
    const { deploys } = await listMarks(store.db, store.query(''), NOW);
    expect(deploys).toMatchObject([{ server: 'docs', version: '2' }]);
  });

  test("a merge keeps an error's first sighting, and so blames no version for an old error", async () => {
    const message = () => 'no such page';
    await store.send(failed(1, message, NOW - 2 * DAY), 'old-docs', { 'service.version': '1' });
    await store.send(failed(2, message), 'docs', { 'service.version': '2' });
    await merge(store.db, await store.find('old-docs'), { into: 'docs' }, NOW);
    expect((await errors()).groups).toMatchObject([
      { calls: 2, firstAt: iso(NOW - 2 * DAY), broughtBy: null },
    ]);
  });

  test('the groups say when the range reaches back past the calls that are kept', async () => {
    await storeRetention(store.db, 3);
    await store.send(failed(1, () => 'no such page'));
    expect(await errors()).not.toHaveProperty('keptFrom');
    expect(await errors('docs', 'range=30d')).toMatchObject({ keptFrom: '2026-12-28T00:00:00.000Z' });
  });

  test('however many kinds of error there are, the groups are bounded and no call is left out', async () => {
    const letters = (nth) => nth.toString(26).replace(/\d/g, (digit) => 'qrstuvwxyz'[digit]);
    await store.send(failed(900, (nth) => `no word ${letters(nth)}`, NOW - HOUR / 2));
    const { groups, others } = await errors();
    expect([groups.length, others]).toEqual([20, { groups: 880, calls: 880 }]);
    expect((await store.rows('select 1 from error_sightings')).length).toBeLessThan(900);

    await store.send(failed(2, () => 'a late span', NOW - HOUR / 2));
    expect((await errors()).groups[0]).toMatchObject({ message: 'a late span', calls: 2 });
  });
});
