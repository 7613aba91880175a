/** What an override does to alerts, statuses, advice and the record, on a clock that the test sets. */
import { expect, test } from 'vitest';
import { adviseServer } from '../lib/advice/advise-server';
import { pick } from '../lib/model/collections';
import { changeSettings } from '../lib/alerts/servers/stored';
import { settingsChangeSchema } from '../lib/alerts/servers/entry';
import { storeResults } from '../lib/store/probes/results';
import { BUSY, withPast } from './support/absences';
import { applyRetention } from '../lib/store/db/retention';
import { addOverride, parseOverride, undoOverride } from '../lib/store/overrides/change-overrides';
import { OverrideFeed } from '../lib/store/overrides/feed';
import { merge, retire } from '../lib/store/servers/retire-and-merge';
import { describeIncident } from '../lib/views/incident/describe-incident';
import { listOverrides, listServerOverrides } from '../lib/views/overrides/list-overrides';
import { previewOverride } from '../lib/views/overrides/preview';
import { chartServer } from '../lib/views/server/chart-server';
import { attributes, group, heartbeat, many, span } from './support/spans';
import { ENGINES, useStore } from './support/store';
import { calls, healthy, outage, watch } from './support/watch';

const store = useStore(ENGINES.at(-1));
const OPEN = { tool: 'search', circuit: 'open' };
let sequence = 0;

function confirming({ id, circuit, timeoutMs }, more) {
  const beat = heartbeat({ end: store.now, sequence: ++sequence, intervalMs: 36_000_000, ...more });
  const event = (name, values) => ({ name: `tailwatch.${name}`, attributes: attributes(values) });
  beat.events.push(
    event('bounds', { 'gen_ai.tool.name': '*', 'tailwatch.control.allow': 'timeout,open,close' }),
    event('override', {
      'tailwatch.override.id': id,
      'tailwatch.circuit.state': circuit ?? undefined,
      'tailwatch.limit_ms': timeoutMs ?? undefined,
    }),
  );
  return [beat];
}

async function override(body, { name = 'docs', isObeyed = true } = {}) {
  const given = parseOverride({ minutes: 10, reason: 'a bad upstream', ...body });
  const added = await addOverride(store.db, (await store.find(name)).id, given, store.now, 'on call');
  if (isObeyed) await store.send(confirming(added), name);
  return added;
}

const refused = (end) => calls(end, { rejected: 5 });
const besideOthers = (own) => (end) => [...own(end), ...calls(end, { ok: 20 }, { tool: 'read' })];
const states = async (watching) => (await watching.alerts()).map(({ state }) => state);
const status = async () => (await store.server()).status;

/** Time passes in steps of 20 s, since each costs a round. */
async function withHistory(fields?) {
  const watching = watch(store);
  await watching.history(5, fields);
  async function pass(seconds, traffic) {
    for (let passed = 0; passed < seconds; passed += 20) {
      store.now += 20_000;
      const sent = traffic(store.now);
      await watching.post(...(sent[0].scopeSpans ? sent : [group(sent)]));
      await watching.evaluate();
    }
  }
  return { ...watching, pass };
}

test.for([
  ['one tool', OPEN],
  ['the whole server', { circuit: 'open' }],
])(
  'a circuit opened by hand on %s raises no alert, then or afterwards, and is not green',
  async ([, body]) => {
    const watching = await withHistory();
    await override({ ...body, minutes: 2 });
    await watching.pass(100, refused);
    expect(await status()).toMatchObject({
      kind: 'circuit_open',
      reason: expect.stringMatching(/^The circuit of .* is held open by on call: a bad upstream$/),
    });
    await watching.pass(40, healthy);
    expect((await status()).kind).toBe('healthy');
    expect(await watching.alerts()).toEqual([]);
  },
);

test("another tool's refusals still page", async () => {
  const watching = await withHistory();
  await override(OPEN);
  await watching.pass(20, (end) => [...refused(end), ...calls(end, { rejected: 5 }, { tool: 'read' })]);
  expect(await watching.alerts()).toMatchObject([{ state: 'firing', tool: 'read' }]);
});

test('an override that no process obeys hides nothing for long', async () => {
  const watching = await withHistory();
  await override(OPEN, { isObeyed: false });
  await watching.pass(20, healthy);
  expect((await status()).kind).toBe('healthy');
  await watching.pass(80, refused);
  expect(await states(watching)).toEqual(['firing']);
});

test("a released guard's breaker, which takes those refusals for failures, pages no one", async () => {
  const watching = await withHistory();
  await override(OPEN);
  const circuit = {
    'gen_ai.tool.name': '*',
    'tailwatch.circuit.state': 'open',
    'tailwatch.circuit.cause': '5 failures in a row; last: refused by the server',
  };
  const beat = (end) => heartbeat({ end, sequence: ++sequence, intervalMs: 60_000, circuits: [circuit] });
  const caller = { 'tailwatch.caller': 'agent', 'service.instance.id': 'two' };
  await watching.pass(20, (end) => [group([beat(end)], 'docs', caller)]);
  expect((await store.server()).toolCircuits).toMatchObject([{ caller: 'agent', state: 'open' }]);
  expect(await watching.alerts()).toEqual([]);
});

test('it resolves no outage: the alert outlasts it, and ends only once the tool works', async () => {
  const watching = await withHistory();
  // With nothing but a stuck call or a circuit against it, the alert would clear as soon as those were gone.
  const circuit = (state) => [{ 'gen_ai.tool.name': 'search', 'tailwatch.circuit.state': state }];
  await store.send(confirming({}, { circuits: circuit('open') }));
  await watching.pass(
    20,
    besideOthers(() => []),
  );
  expect(await watching.alerts()).toMatchObject([{ rule: 'circuit_open', state: 'firing' }]);
  const opened = await override({ ...OPEN, minutes: 3 });
  await store.send(confirming(opened, { circuits: circuit('closed') }));
  await watching.pass(180, besideOthers(refused));
  expect(await states(watching)).toEqual(['firing']);
  await watching.pass(40, besideOthers(outage));
  await override({ ...OPEN, minutes: 3 });
  await watching.pass(180, besideOthers(refused));
  expect(await states(watching)).toEqual(['firing']);
  const endedAt = store.now;
  await watching.pass(200, besideOthers(healthy));
  const [alert, ...others] = await watching.alerts();
  expect([alert.state, others]).toEqual(['resolved', []]);
  expect(Date.parse(alert.endedAt)).toBeGreaterThanOrEqual(endedAt);
});

test("a circuit that was closed by hand does not resolve its alert by the override's end", async () => {
  const watching = await withHistory();
  const circuit = (state) => [{ 'gen_ai.tool.name': 'search', 'tailwatch.circuit.state': state }];
  const onlyOthers = besideOthers(() => []);
  await store.send(confirming({}, { circuits: circuit('open') }));
  await watching.pass(20, onlyOthers);
  const closed = await override({ tool: 'search', circuit: 'closed', minutes: 1 });
  await store.send(confirming(closed, { circuits: circuit('closed') }));
  await watching.pass(4 * 60, onlyOthers);
  expect(await watching.alerts()).toMatchObject([{ rule: 'circuit_open', state: 'firing' }]);
  await watching.pass(120, besideOthers(healthy));
  expect(await states(watching)).toEqual(['resolved']);
});

const onOtherTools = (counts) => (end) => [
  ...refused(end),
  ...['a', 'b', 'c'].flatMap((tool) => calls(end, counts, { tool })),
];

test("other tools' trouble resolves under it, so that a relapse pages", async () => {
  const watching = await withHistory();
  await override({ ...OPEN, minutes: 240 });
  await watching.pass(120, onOtherTools({ ok: 10 }));
  await watching.pass(20, onOtherTools({ timeout: 10 }));
  await watching.pass(200, onOtherTools({ ok: 10 }));
  expect(await states(watching)).toEqual(['resolved']);
  await watching.pass(20, onOtherTools({ timeout: 10 }));
  expect(await states(watching)).toEqual(['firing', 'resolved']);
});

async function withProbe() {
  const watching = await withHistory();
  const { id: serverId } = await store.find();
  const change = settingsChangeSchema.parse({ probe: { url: 'http://127.0.0.1:9/' } });
  await changeSettings(store.db, watching.setup, { name: 'docs' }, change);
  async function probe(...kinds) {
    for (const kind of kinds) {
      const failure = kind === 'passes' ? undefined : { kind, reason: kind };
      const at = store.now + 1;
      await storeResults(store.db, [{ serverId, at, ms: 5, failure, freshUntil: at + 60_000 }]);
      await watching.pass(20, healthy);
    }
  }
  return { ...watching, probe };
}

test('the probes that it refused do not count towards three failures in a row', async () => {
  const watching = await withProbe();
  await watching.probe('overridden', 'overridden', 'overridden', 'timeout');
  expect(await watching.alerts()).toEqual([]);
  await watching.probe('timeout', 'timeout');
  expect(await watching.alerts()).toMatchObject([{ summary: '3 probes failed in a row: timeout' }]);
});

test("a probe's alert resolves under it once the probe passes", async () => {
  const watching = await withProbe();
  await watching.probe('timeout', 'timeout', 'timeout');
  await override({ circuit: 'open', minutes: 240 });
  await watching.probe('overridden', 'overridden', 'overridden', 'overridden', 'overridden');
  expect(await states(watching)).toEqual(['firing']);
  await watching.probe('passes', 'passes', 'passes', 'passes');
  expect(await states(watching)).toEqual(['resolved']);
});

async function idleFor(watching, minutes) {
  for (let passed = 0; passed < 2 * minutes; passed++) {
    store.now += 30_000;
    await watching.evaluate();
  }
}

test('agents that stop calling when a tool is turned off page no one, unless they stay away after it', async () => {
  const watching = watch(store);
  await withPast(store, watching, BUSY);
  await override({ ...OPEN, minutes: 6 });
  await idleFor(watching, 8);
  expect(await watching.alerts()).toEqual([]);
  await idleFor(watching, 2);
  expect(await watching.alerts()).toMatchObject([{ rule: 'traffic_stopped' }]);
});

test('calls that stop long after one tool was turned off still page', async () => {
  const watching = watch(store);
  store.now -= 3_600_000;
  await store.send(healthy(store.now));
  await override({ ...OPEN, minutes: 240 });
  store.now += 3_600_000;
  await withPast(store, watching, BUSY);
  await idleFor(watching, 4);
  expect(await watching.alerts()).toMatchObject([{ rule: 'traffic_stopped' }]);
});

test('a circuit is not shown as open where the bounds allow only the timeout beside it', async () => {
  await store.send(healthy(store.now));
  const { id } = await override({ ...OPEN, timeoutMs: 500 }, { isObeyed: false });
  await store.send(confirming({ id, timeoutMs: 500 }));
  expect((await status()).kind).toBe('healthy');
});

test('nor once the server runs without control, unless callers still refuse calls', async () => {
  await store.send(healthy(store.now));
  await override(OPEN);
  await store.send([heartbeat({ end: store.now, sequence: ++sequence })]);
  expect((await status()).kind).toBe('healthy');
  await store.send(refused(store.now));
  expect((await status()).kind).toBe('circuit_open');
});

test('a reason is kept as it was typed', () => {
  const reason = `Rolling back ${'5f804b11cd'.repeat(4)}, see https://example.com/d?from=now-1h`;
  const given = parseOverride({ ...OPEN, minutes: 1, reason: `${reason}\r\n  at least until noon` });
  expect(given.reason).toBe(`${reason} at least until noon`);
});

const incidentOf = async (watching) =>
  describeIncident(store.db, watching.setup, (await watching.alerts())[0].id, store.now);
const hanging = (good, hung) => (end) => [
  ...calls(end, { ok: good }),
  ...calls(end, { timeout: hung }, { ms: 10_000 }),
];

test.for([
  ['some calls hang', hanging(4, 1), { tool: 'search', timeoutMs: 450 }],
  ['nearly all hang', hanging(0, 5), { tool: 'search', circuit: 'open' }],
  ['nearly all fail', (end) => calls(end, { error: 20 }), { tool: 'search', circuit: 'open' }],
  ['some fail at once', (end) => calls(end, { ok: 3, error: 2 }), null],
  [
    'the good ones are slow too',
    (end) => [...calls(end, { ok: 4 }, { ms: 8_000 }), ...calls(end, { timeout: 1 }, { ms: 10_000 })],
    null,
  ],
  [
    'those that time out finish soon after',
    (end) =>
      calls(end, { timeout: 5 }, { ms: 1_000 }).flatMap((call) => [
        call,
        {
          ...span({ end: end + 500, ms: 1_500, kind: 1, traceId: call.traceId, parentSpanId: call.spanId }),
          attributes: attributes({ 'tailwatch.role': 'follow_up', 'tailwatch.outcome': 'ok' }),
        },
      ]),
    { tool: 'search', timeoutMs: 1_900 },
  ],
])('when %s, the incident proposes what fits', async ([, traffic, expected]) => {
  const watching = await withHistory();
  await watching.pass(100, traffic);
  const { proposal } = await incidentOf(watching);
  expect(proposal && { ...proposal, why: undefined, from: undefined }).toEqual(expected);
});

test('the preview counts what an override would have cut and saved', async () => {
  const end = store.now - 60_000;
  await store.send([
    ...calls(end, { ok: 90 }),
    ...calls(end, { ok: 2 }, { ms: 3_000 }),
    ...calls(end, { timeout: 6 }, { ms: 10_000 }),
    ...calls(end, { rejected: 2 }),
    ...calls(end, { ok: 50 }, { tool: 'read', ms: 9_000 }),
  ]);
  const preview = async (query) =>
    previewOverride(store.db, await store.find(), store.query(`range=15m&tool=Search&${query}`), store.now);
  expect(await preview('timeoutMs=1000')).toMatchObject({
    calls: 100,
    cut: 2,
    sooner: 6,
    savedMs: 54_000,
    summary: expect.stringContaining(
      'it would have cut off 2 that succeeded, and ended 6 sooner that got no answer anyway, which saves 54 s of waiting',
    ),
  });
  expect(await preview('timeoutMs=10000')).toMatchObject({ cut: 0, sooner: 0, longer: 0 });
  expect(await preview('timeoutMs=20000')).toMatchObject({ cut: 0, longer: 6, rescued: 0 });
  expect(await preview('circuit=open')).toMatchObject({ cut: 92, sooner: 6, savedMs: 60_000 });
  expect(await preview('circuit=closed')).toMatchObject({ cut: 0, longer: 2 });
});

test('the timeline and the charts tell of it, and a new one replaces only its like', async () => {
  const watching = await withHistory();
  await watching.pass(40, outage);
  await override({ tool: 'search', timeoutMs: 2_000, minutes: 1 });
  store.now += 1_000;
  await override(OPEN);
  store.now += 1_000;
  const closed = await override({ tool: 'search', circuit: 'closed' });
  expect((await incidentOf(watching)).proposal).toBeNull();
  store.now += 1_000;
  await undoOverride(store.db, closed.id, store.now, 'a colleague');
  store.now += 60_000;
  const { timeline } = await incidentOf(watching);
  expect(timeline.flatMap(({ kind, text }) => (kind === 'override' ? text : []))).toEqual([
    'Override set by on call (search: timeout 2 s): a bad upstream',
    'Override set by on call (search: circuit held open): a bad upstream',
    'The override (search: circuit held open) was replaced by on call',
    'Override set by on call (search: circuit held closed): a bad upstream',
    'The override (search: circuit held closed) was undone by a colleague',
    'The override (search: timeout 2 s) expired',
  ]);
  await store.send(calls(store.now, { ok: 1 }, { tool: 'read' }));
  const marks = async (query) =>
    (await chartServer(store.db, await store.find(), store.query(query), store.now)).overrides;
  expect([(await marks('tool=search')).length, (await marks('tool=read')).length]).toEqual([3, 0]);
});

test.for([
  ['short', 300, (at) => (at % 6 ? { ms: 300, outcome: 'timeout' } : { ms: 250, outcome: 'ok' })],
  ['long', 60_000, (at) => ({ ms: at % 40 ? 500 : 9_000, outcome: 'ok' })],
])("a %s timeout by hand changes neither the tool's limit nor its advice", async ([, timeoutMs, callAt]) => {
  const own = { 'tailwatch.limit_ms': 5_000 };
  const watching = await withHistory((at) => ({ ms: 200 + ((at * 373) % 600), outcome: 'ok', with: own }));
  const advised = async () => (await adviseServer(store.db, await store.find(), store.now))[0];
  const before = pick(await advised(), 'verdict', 'timeoutMs', 'limitMs', 'samples');
  expect(before).toMatchObject({ limitMs: 5_000, samples: 600 });
  store.now += 120_000;
  await override({ tool: 'search', timeoutMs, minutes: 30 });
  store.now += 29 * 60_000;
  const lent = { 'tailwatch.limit_ms': timeoutMs, 'tailwatch.overridden': true };
  await watching.post(group(many(600, (at) => ({ end: store.now - at * 2_800, ...callAt(at), with: lent }))));
  const leftOut = [{ reason: 'override', calls: 600 }];
  expect(await advised()).toMatchObject({ ...before, leftOut, frozen: true });
  store.now += 10 * 60_000;
  expect(await advised()).toMatchObject({ ...before, leftOut, frozen: false });
});

test("its refusals do not bury the incident's cause", async () => {
  const watching = await withHistory();
  const onVersions = (old, next) => (end) =>
    Object.entries({ '1.0': old, '1.1': next }).map(([version, counts]) =>
      group(calls(end, counts), 'docs', { 'service.version': version }),
    );
  await watching.pass(40, onVersions({ ok: 20 }, { ok: 5, timeout: 5 }));
  await override(OPEN);
  await watching.pass(40, onVersions({ rejected: 100 }, { rejected: 50 }));
  expect(await incidentOf(watching)).toMatchObject({
    bad: 10,
    verdict: expect.stringMatching(/^100% of timeouts are on 1\.1/),
  });
});

test("a caller's deadline is not learned from an override", async () => {
  const lent = { 'tailwatch.limit_ms': 300, 'tailwatch.overridden': true, 'tailwatch.server.name': 'docs' };
  await store.send(calls(store.now, { client_timeout: 9 }, { kind: 3, with: lent }), 'agent');
  expect(await store.rows('select configured_ms, departures::text from callers')).toEqual([
    { configured_ms: null, departures: '[]' },
  ]);
});

test("a merge ends the old name's overrides and gives it the kept server's, and retiring ends those", async () => {
  for (const name of ['docs', 'old']) await store.send(healthy(store.now), name);
  await override({ circuit: 'open' }, { name: 'old' });
  const kept = await override({ timeoutMs: 900 });
  store.now += 1_000;
  await merge(store.db, await store.find('old'), { into: 'docs' }, store.now);
  const feed = new OverrideFeed(store.db, () => store.now);
  await feed.refresh();
  for (const name of ['docs', 'old'])
    expect(feed.of({ name, environment: 'default' }).rows).toMatchObject([{ id: kept.id }]);

  const docs = await store.find();
  await retire(store.db, docs, store.now);
  expect((await listOverrides(store.db, {}, store.now)).overrides).toEqual([]);
  const { overrides } = await listServerOverrides(store.db, docs, store.query('').range, store.now);
  expect(overrides.map(({ ending }) => ending)).toEqual(['server_removed', 'server_removed']);
  await applyRetention(store.db, store.now + 401 * 86_400_000);
  expect(await store.rows('select from overrides')).toEqual([]);
});

test('a mistyped tool is pointed out', async () => {
  await store.send(healthy(store.now));
  await override({ tool: 'serach', circuit: 'open' });
  const { overrides } = await listOverrides(store.db, {}, store.now);
  expect(overrides[0].reach).toBe(
    'In force on 1 of 1 instance; no call to a tool of this name has been seen',
  );
});

test("one server's heartbeat cannot confirm another's override", async () => {
  await store.send(healthy(store.now));
  const unobeyed = await override(OPEN, { isObeyed: false });
  await store.send(confirming(unobeyed), 'other');
  expect((await status()).kind).toBe('healthy');
});
