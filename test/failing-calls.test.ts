/** Outages in which requests still arrive, and what looks like them but must stay quiet. All under default rules. */
import { afterEach, describe, expect, test } from 'vitest';
import { saveRule } from '../lib/alerts/settings/stored';
import { addSilence } from '../lib/alerts/settings/silences';
import { resolveByHand } from '../lib/alerts/state/actions';
import { HOUR, MINUTE } from '../lib/model/time';
import { compareVersions } from '../lib/views/deploys/compare';
import { listServers } from '../lib/views/fleet/list-servers';
import { describeIncident } from '../lib/views/incident/describe-incident';
import { cleanUp } from '../shim/test/support/harness';
import { pager } from './support/pager';
import { group, heartbeat, id, job, many, request } from './support/spans';
import { ENGINES, useStore } from './support/store';
import { calls, healthy } from './support/watch';

afterEach(cleanUp);

const by = (client, more) => ({
  with: { 'tailwatch.client.name': client, 'tailwatch.tool.registered': true },
  ...more,
});
const on = (version, spans) => [group(spans, 'docs', { 'service.version': version })];
const method = (name, client) => ({ with: { 'mcp.method.name': name, 'tailwatch.client.name': client } });

describe.each(ENGINES)('on %s', (engine) => {
  const store = useStore(engine);
  const onOneEngine = test.runIf(engine === ENGINES.at(-1));
  const gate = async () => compareVersions(store.db, await store.find(), {}, store.now);
  const incident = async (paging) =>
    describeIncident(store.db, paging.setup, (await paging.alerts())[0].id, store.now);

  /** An hour of 1.0.0, in which one call in 25 has bad arguments. */
  async function afterOldVersion(fields = by('agent')) {
    const paging = await pager(store);
    const old = many(600, (at) => ({
      ms: 300,
      end: store.now - at * 6_000,
      outcome: at % 25 ? 'ok' : 'caller_error',
      ...fields,
    }));
    await paging.post(...on('1.0.0', old));
    return paging;
  }

  describe('invalid calls', () => {
    test('a deploy that renames an argument is failing, pages with its version, and is worse', async () => {
      const paging = await afterOldVersion();
      await paging.pass(30, (end) => on('2.0.0', calls(end, { caller_error: 50 }, by('agent'))));
      const summary = expect.stringMatching(
        /^search: \d+ of \d+ calls were refused for bad arguments in .*; usually [\d.]+%\. It began when 2\.0\.0 was deployed$/,
      );
      expect(await paging.pages()).toMatchObject([
        { rule: 'caller_error_spike', severity: 'critical', summary },
      ]);
      expect(await paging.status()).toMatchObject({ kind: 'failing', reason: summary });
      expect(await gate()).toMatchObject({
        verdict: 'worse',
        tools: [{ reason: '100% of calls are refused as invalid, against 4%' }],
      });
      expect(await incident(paging)).toMatchObject({
        noun: 'invalid calls',
        deploy: { version: '2.0.0' },
        bad: 300,
      });
      expect(await paging.pages()).toMatchObject([
        { version: '2.0.0', cause: 'The invalid calls are on 2.0.0, and began as it was deployed' },
      ]);

      await paging.wait(2.5, (end) => on('2.0.1', calls(end, { ok: 30 }, by('agent'))));
      expect((await paging.pages()).map(({ type }) => type)).toEqual(['alert.firing', 'alert.resolved']);
      expect(await paging.replayed('caller_error_spike')).toMatchObject([
        { summary: expect.stringContaining('2.0.0') },
      ]);
    });

    onOneEngine('a deploy that drops the tool pages too, and is worse', async () => {
      const paging = await afterOldVersion();
      await paging.pass(15, (end) =>
        on('2.0.0', calls(end, { caller_error: 40 }, by('agent', { tool: '' }))),
      );
      expect(await paging.pages()).toMatchObject([
        { tool: null, summary: expect.stringContaining('unknown tool') },
      ]);
      expect((await gate()).tools[0]).toMatchObject({
        verdict: 'worse',
        reason: '100% of all calls name an unknown tool, against 0%',
      });
    });

    onOneEngine(
      'a new client that is the first to call after a deploy pages only once a usual one is refused too',
      async () => {
        const paging = await afterOldVersion();
        await paging.pass(10, (end) => on('2.0.0', calls(end, { caller_error: 30 }, by('lost'))));
        expect(await paging.pages()).toEqual([]);
        await paging.pass(10, (end) => on('2.0.0', calls(end, { caller_error: 2 }, by('agent'))));
        expect(await paging.pages()).toMatchObject([{ rule: 'caller_error_spike' }]);
      },
    );

    onOneEngine('without a new version, several clients that are refused page', async () => {
      const paging = await afterOldVersion();
      await paging.pass(15, (end) =>
        ['a', 'b'].flatMap((client) => calls(end, { caller_error: 10 }, by(client))),
      );
      expect(await paging.pages()).toMatchObject([{ rule: 'caller_error_spike' }]);
    });

    onOneEngine('and so do clients without names, once no call has succeeded for five minutes', async () => {
      const paging = await afterOldVersion(by());
      const refused = (end) => [group(calls(end, { caller_error: 10 }, by()))];
      await paging.wait(4, refused);
      expect(await paging.pages()).toEqual([]);
      await paging.wait(2, refused);
      expect(await paging.pages()).toMatchObject([{ rule: 'caller_error_spike' }]);
    });

    onOneEngine.each([
      ['occasional bad arguments', (end) => calls(end, { ok: 18, caller_error: 2 }, by('agent'))],
      [
        'one confused client',
        (end) => [...calls(end, { ok: 3 }, by('agent')), ...calls(end, { caller_error: 50 }, by('lost'))],
      ],
      [
        'invented tools',
        (end) => [
          ...calls(end, { ok: 18 }, by('agent')),
          ...calls(end, { caller_error: 2 }, { tool: 'made_up' }),
        ],
      ],
    ])('%s after a deploy page no one, and hold up no release', async (_, traffic) => {
      const paging = await afterOldVersion();
      await paging.pass(40, (end) => on('2.0.0', traffic(end)));
      expect([await paging.pages(), (await paging.status()).kind, (await gate()).verdict]).toEqual([
        [],
        'healthy',
        'same',
      ]);
    });

    onOneEngine(
      'the only client pages a minute after its calls all turn invalid, whatever the version',
      async () => {
        const paging = await afterOldVersion();
        await paging.pass(15, (end, step) =>
          step ? on('1.0.0', calls(end, { caller_error: 150 }, by('agent'))) : [],
        );
        expect(await paging.pages()).toEqual([]);
        await paging.wait(1);
        expect(await paging.pages()).toMatchObject([{ rule: 'caller_error_spike', tool: 'search' }]);
        expect((await paging.status()).kind).toBe('failing');
      },
    );

    onOneEngine(
      'a confused newcomer that is alone pages no one, though its server is not green',
      async () => {
        const paging = await afterOldVersion();
        await paging.wait(7, (end) => on('1.0.0', calls(end, { caller_error: 20 }, by('lost'))));
        expect(await paging.pages()).toEqual([]);
        expect(await paging.status()).toMatchObject({
          kind: 'idle',
          reason: expect.stringMatching(/^(\d+) of \1 calls refused as invalid/),
        });
      },
    );

    onOneEngine('a deploy that loses its resources pages, and is worse', async () => {
      const paging = await afterOldVersion(method('resources/read', 'agent'));
      await paging.pass(10, (end) =>
        on('2.0.0', calls(end, { caller_error: 30 }, method('resources/read', 'agent'))),
      );
      expect(await paging.pages()).toMatchObject([
        {
          rule: 'caller_error_spike',
          version: '2.0.0',
          summary: expect.stringMatching(/^resources\/read: /),
        },
      ]);
      expect(await gate()).toMatchObject({ verdict: 'worse', methods: [{ name: 'resources/read' }] });
    });
  });

  describe('errors from the first call', () => {
    test('page, resolve on successes, and show in a replay', async () => {
      const paging = await pager(store);
      await paging.pass(10, (end) => calls(end, { error: 5 }));
      expect(await paging.pages()).toMatchObject([
        {
          rule: 'total_failure',
          summary: 'search: 10 of 10 calls failed in 10 s; none has succeeded in the last day',
        },
      ]);
      expect(await incident(paging)).toMatchObject({ noun: 'errors', bad: 10, alert: { cause: null } });
      expect((await paging.status()).kind).toBe('failing');
      await paging.wait(1, (end) => [group(calls(end, { error: 5 }))]);
      await paging.wait(2, (end) => [group(calls(end, { ok: 30 }))]);
      expect((await paging.pages()).map(({ type }) => type)).toEqual(['alert.firing', 'alert.resolved']);
      expect(await paging.replayed('total_failure')).toHaveLength(1);
    });

    onOneEngine.each([
      [
        'a new tool beside healthy ones',
        (end) => [...healthy(end), ...calls(end, { error: 5 }, { tool: 'new' })],
        'new',
      ],
      [
        'many tools, each called once',
        (end, step) => many(3, (at) => ({ end, tool: `t${step}${at}`, outcome: 'error' })),
        null,
      ],
      ['a tool that worked twice', (end, step) => calls(end, step ? { error: 5 } : { ok: 2 }), 'search'],
      [
        'a kind of job',
        (end) =>
          [1, 2, 3].map(() =>
            job(end - 51).step('ended', 50, { state: 'failed', outcome: 'error', duration_ms: 50 }),
          ),
        'song',
      ],
    ])('page for %s', async (_, traffic, tool) => {
      const paging = await pager(store);
      await paging.pass(25, traffic);
      expect(await paging.pages()).toMatchObject([{ rule: 'total_failure', tool }]);
      expect((await incident(paging)).charts.points.some(({ outcomes }) => outcomes.error > 0)).toBe(true);
    });

    onOneEngine('do not resolve while only one call in twenty succeeds', async () => {
      const paging = await pager(store);
      await paging.wait(5, (end) => [group(calls(end, { error: 190, ok: 10 }))]);
      expect((await paging.pages()).map(({ type }) => type)).toEqual(['alert.firing']);
      expect((await paging.status()).kind).toBe('failing');
    });

    onOneEngine('count as normal once the alert is resolved by hand', async () => {
      const paging = await pager(store);
      await paging.pass(10, (end) => calls(end, { error: 10 }));
      await resolveByHand(store.db, (await paging.alerts())[0].id, store.now);
      await paging.pass(20, (end) => calls(end, { error: 10 }));
      expect(await paging.alerts()).toMatchObject([{ state: 'resolved' }]);
    });

    onOneEngine('a chronic isError rate pages no one, even on a new server', async () => {
      const paging = await pager(store);
      await paging.pass(60, (end, step) => calls(end, step % 4 === 1 ? { ok: 4 } : { error: 4 }));
      expect([await paging.pages(), (await paging.status()).kind]).toEqual([[], 'healthy']);
    });
  });

  describe('other methods', () => {
    test('reads that all fail page, and leave the figures of tools as they are', async () => {
      const paging = await pager(store);
      await paging.pass(15, (end) => calls(end, { error: 5 }, method('resources/read')));
      const summary = expect.stringMatching(/^resources\/read: (\d+) of \1 calls failed in/);
      expect(await paging.pages()).toMatchObject([{ rule: 'method_failing', tool: null, summary }]);
      expect(await store.server()).toMatchObject({
        calls: 0,
        tools: [],
        status: { kind: 'failing', reason: summary },
      });
      expect(await incident(paging)).toMatchObject({
        bad: 15,
        calls: 15,
        headline: 'resources/read: 15 of 15 calls failed in 15 s',
        badCalls: { method: 'resources/read' },
        chartsOf: { kind: 'method', name: 'resources/read' },
      });
      await paging.wait(3, (end) => [group(calls(end, { ok: 20 }, method('resources/read')))]);
      expect((await paging.pages()).map(({ type }) => type)).toEqual(['alert.firing', 'alert.resolved']);
      expect(await paging.status()).toMatchObject({
        kind: 'healthy',
        reason: '15 of 135 requests failed in 5 min; no tool calls',
      });
      expect(await paging.replayed('method_failing')).toHaveLength(1);
    });

    onOneEngine.each([
      ['initialize', 'error'],
      ['server/discover', 'error'],
      ['tools/list', 'client_timeout'],
      ['prompts/get', 'timeout'],
      ['connect', 'error'],
    ])('%s pages when it ends in %s, beside tool calls that work', async (name, outcome) => {
      const paging = await pager(store);
      await paging.pass(25, (end) => [
        ...calls(end, { ok: 1 }),
        ...calls(end, { [outcome]: 5 }, method(name)),
      ]);
      expect(await paging.pages()).toMatchObject([
        { rules: ['method_failing'], summary: expect.stringContaining(`${name}: `) },
      ]);
      expect((await paging.status()).kind).toBe('failing');
    });

    onOneEngine('one caller that cannot connect, while another is served, pages no one', async () => {
      const paging = await pager(store);
      await paging.pass(25, (end) => [
        ...calls(end, { ok: 3 }, by('agent')),
        ...calls(end, { error: 15 }, method('connect', 'lost')),
      ]);
      expect(await paging.pages()).toEqual([]);
    });

    onOneEngine.each([
      ['error', 'worse'],
      ['ok', 'too_few'],
    ])('handshakes that end in %s on a new version make it %s', async (outcome, verdict) => {
      const handshakes = (end, counts) => calls(end, counts, method('initialize'));
      await store.send(handshakes(store.now - MINUTE, { ok: 100 }), 'docs', { 'service.version': '1' });
      await store.send(handshakes(store.now, { [outcome]: 100 }), 'docs', { 'service.version': '2' });
      expect(await gate()).toMatchObject({ verdict, methods: [{ name: 'initialize' }] });
    });

    onOneEngine(
      'unsupported methods, missing resources, closed streams and one broken client page no one',
      async () => {
        const paging = await pager(store);
        const refused = (name, code) => ({
          with: { 'mcp.method.name': name, 'rpc.response.status_code': code, 'error.type': code },
          status: { code: 2 },
        });
        await paging.pass(30, (end) => [
          ...calls(end, { ok: 20 }),
          ...many(10, { end, ...refused('prompts/list', '-32601') }),
          ...many(10, { end, ...refused('resources/read', '-32602') }),
          ...many(10, { end, ...refused('resources/read', '-32002') }),
          ...many(10, { end, ...refused('resources/read', '-32002'), outcome: 'error' }),
          ...calls(end, { client_timeout: 10 }, method('subscriptions/listen')),
          ...calls(end, { error: 3 }, method('connect')),
          ...calls(end, { error: 10 }, method('initialize', 'broken')),
          ...calls(end, { ok: 3 }, method('initialize', 'agent')),
        ]);
        expect([await paging.pages(), (await paging.status()).kind]).toEqual([[], 'healthy']);
      },
    );
  });

  describe('one call that hangs', () => {
    const hang = (fields) => {
      const [began, ids] = [
        store.now,
        { 'tailwatch.call.trace_id': id(16), 'tailwatch.call.span_id': id(8) },
      ];
      return (end) =>
        heartbeat({
          end,
          sequence: end - began,
          running: [
            { 'gen_ai.tool.name': 'search', 'tailwatch.call.elapsed_ms': end - began, ...ids, ...fields },
          ],
        });
    };

    onOneEngine('is a warning on an idle server, until it ends', async () => {
      const [paging, beat] = [await pager(store), hang()];
      await paging.wait(1, (end) => [group([beat(end)])]);
      await paging.pass(25, (end) => [beat(end)]);
      expect([await paging.pages(), (await paging.status()).kind]).toEqual([[], 'stuck']);
      await paging.pass(10, (end) => [beat(end)]);
      expect(await paging.pages()).toMatchObject([
        {
          rule: 'stuck_calls',
          severity: 'warning',
          summary: 'A call to search has made no progress for 90 s, on one; it has no deadline',
        },
      ]);
      expect(await incident(paging)).toMatchObject({ noun: 'stuck calls', bad: 1, stuck: 1 });
      await paging.wait(1.5, (end) => [group([heartbeat({ end, sequence: end })])]);
      expect((await paging.pages()).map(({ type }) => type)).toEqual(['alert.firing', 'alert.resolved']);
    });

    onOneEngine('is a warning within ten minutes on a quiet server, and nothing on a busy one', async () => {
      const [paging, beat] = [await pager(store), hang()];
      const traffic = (end, step) => [
        group([beat(end), ...calls(end, { ok: Number(step % 2 === 1) })]),
        group([beat(end), ...calls(end, { ok: 30 })], 'busy'),
      ];
      await paging.wait(6.5, traffic);
      expect(await paging.pages()).toMatchObject([{ server: 'docs', severity: 'warning' }]);
      expect((await paging.status('busy')).kind).toBe('healthy');
    });
  });

  describe('a clock that is behind', () => {
    const timeouts = (end) => calls(end - 3 * HOUR, { timeout: 5 });

    test('is known at once from the time that the shim states', async () => {
      const paging = await pager(store);
      await store.post(JSON.stringify(request(timeouts(store.now))), {
        'tailwatch-sent-at': `${store.now - 3 * HOUR}`,
      });
      await paging.pass(5);
      expect(await paging.pages()).toMatchObject([{ rule: 'timeout_spike' }]);
      expect(await paging.status()).toMatchObject({
        kind: 'failing',
        reason: '5 of 5 calls timed out in 5 min. Its clock is 3 h behind',
      });
    });

    onOneEngine('is known from its steady lag for any other sender', async () => {
      const paging = await pager(store);
      await paging.pass(20, timeouts);
      expect(await paging.pages()).toMatchObject([{ rule: 'timeout_spike' }]);
      expect((await paging.status()).reason).toMatch(/Its clock is 3 h behind$/);
    });

    onOneEngine('is not what back-fill is taken for, from a collector or from the shim', async () => {
      const paging = await pager(store);
      await paging.pass(60, (end, step) => timeouts(end + step * MINUTE));
      await store.post(JSON.stringify(request(timeouts(store.now), 'shim')), {
        'tailwatch-sent-at': `${store.now}`,
      });
      await paging.pass(5);
      expect(await paging.pages()).toEqual([]);
      expect((await store.fleet()).servers.map(({ status }) => status.reason).join()).not.toContain('clock');
    });
  });

  describe('a status', () => {
    onOneEngine('is not failing for one error in 15 calls', async () => {
      const paging = await pager(store);
      await paging.history(10);
      await paging.wait(6);
      await paging.pass(5, (end) => calls(end, { ok: 14, error: 1 }));
      expect(await paging.status()).toMatchObject({
        kind: 'healthy',
        reason: '1 of 15 calls failed in 5 min; usually 0%',
      });
    });

    onOneEngine('stays failing while the last five minutes hold nothing but failures', async () => {
      const paging = await pager(store);
      await paging.pass(5, (end) => calls(end, { timeout: 30 }));
      await paging.wait(4);
      expect((await paging.status()).kind).toBe('failing');
    });

    onOneEngine('follows a rule that is changed or turned off, in the browser or in the file', async () => {
      await store.send(calls(store.now, { ok: 30, timeout: 10 }));
      const kindWith = async (...rules) =>
        (await listServers(store.db, store.query(''), store.now, { rules, channels: [] })).servers[0].status
          .kind;
      const rule = { rule: 'timeout_spike', server: '*', environment: '*' };
      expect(await kindWith()).toBe('failing');
      expect(await kindWith({ ...rule, minRate: 0.3 })).toBe('healthy');
      expect(await kindWith({ ...rule, server: 'other', enabled: false })).toBe('failing');
      await saveRule(store.db, undefined, { ...rule, enabled: false }, store.now);
      expect(await kindWith()).toBe('healthy');
    });

    onOneEngine(
      'shows one failing tool among busy ones, also when silenced, and is never green while the alert fires',
      async () => {
        const paging = await pager(store);
        await addSilence(store.db, { server: 'docs', reason: 'known', minutes: 60 }, store.now);
        await paging.pass(15, (end) => [
          ...calls(end, { ok: 200 }),
          ...calls(end, { timeout: 2 }, { tool: 'rare' }),
        ]);
        expect(await paging.status()).toMatchObject({
          kind: 'failing',
          reason: 'rare: 6 of 6 calls timed out in 15 s',
        });
        await paging.wait(6, (end) => [group(healthy(end))]);
        expect([await paging.pages(), (await paging.status()).kind]).toEqual([[], 'alerting']);
      },
    );
  });
});
