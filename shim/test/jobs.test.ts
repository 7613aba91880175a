import { afterEach, describe, expect, test } from 'vitest';
import { cleanUp, connect, SETUPS } from './support/harness';
import { startJobServer, startProvider, withJobs } from './support/job-harness';
import { startReceiver } from './support/receiver';

afterEach(cleanUp);

const RESULT = { text: 'MARKER-RESULT \0 \ud800' };

describe.each(SETUPS)('SDK $sdk over $transport', (setup) => {
  test('a job is started, waited for in parts and read, past a short deadline, and exports no secret', async () => {
    const receiver = await startReceiver();
    const options = { endpoint: receiver.endpoint, timeoutMs: 2_000, breaker: { failures: 1 } };
    const { job, call, client, finish, seen } = await startJobServer({
      ...setup,
      options,
      jobs: { holdMs: 2_200 },
    });

    const { tools } = await client.listTools();
    const tool = (name) => tools.find((one) => one.name === name);
    expect(Object.keys(tool('start_task').inputSchema.properties)).toEqual([
      'how',
      'gate',
      'secret',
      'idempotency_key',
    ]);
    expect(tool('wait_for_task')).toMatchObject({
      _meta: { 'tailwatch/wait': true },
      inputSchema: {
        required: ['id'],
        properties: { timeout_seconds: { type: 'number' }, poll_interval_seconds: { type: 'number' } },
      },
    });
    for (const name of ['start_task', 'get_task', 'wait_for_task'])
      expect(tool(name).description).toMatch(/"pending".*not\s+done.*call wait_for_task/);

    const args = {
      gate: 'g',
      secret: `MARKER-ARGUMENT ${'long '.repeat(80)}`,
      idempotency_key: 'MARKER-KEY',
    };
    const message = expect.stringMatching(/^page 1 of 2 for MARKER-ARGUMENT long .*…$/);
    const { id, resource_uri: uri, ...started } = await job('start_task', args);
    expect(started).toMatchObject({
      state: 'pending',
      retry_after_seconds: 1,
      expires_at: expect.stringMatching(/Z$/),
    });
    await expect(client.readResource({ uri })).rejects.toThrow(/pending, not done/);

    const heard = [];
    const onprogress = (update) => heard.push(update.message);
    expect(await job('wait_for_task', { id, timeout_seconds: 600 }, { onprogress })).toMatchObject({
      state: 'pending',
      isError: undefined,
      progress: { progress: 1, total: 2, message },
      text: expect.stringContaining('Call wait_for_task'),
    });
    expect([...new Set(heard)]).toEqual([message]);

    const waiting = job('wait_for_task', { id });
    await finish('g');
    await waiting;
    expect(await job('wait_for_task', { id })).toMatchObject({
      state: 'ready',
      result: RESULT,
      resource_uri: uri,
    });
    expect(await job('start_task', args)).toMatchObject({ id, state: 'ready' });
    expect(JSON.parse((await client.readResource({ uri })).contents[0].text)).toEqual(RESULT);
    expect((await seen()).runs).toBe(1);
    expect((await call('get_task', { id: 'nonsense' })).isError).toBe(true);

    const events = () =>
      receiver.named('tailwatch.job').map((span) => span.attributes['tailwatch.job.event']);
    await expect
      .poll(events)
      .toEqual(expect.arrayContaining(['queued', 'started', 'progress', 'ended', 'stopped', 'read']));
    await expect.poll(() => receiver.outcomes('wait_for_task')).toEqual(['ok', 'ok', 'ok']);
    const about = [
      ...receiver.named('tailwatch.job'),
      ...receiver.calls('start_task'),
      ...receiver.calls('wait_for_task'),
    ];
    expect([...new Set(about.map((span) => span.attributes['tailwatch.job.id']))]).toEqual([
      expect.stringMatching(/^[\da-f]{32}$/),
    ]);
    expect(receiver.raw).not.toMatch(new RegExp(`MARKER|${id.slice(4, 20)}|${id.slice(20)}`));
  });

  test('a dropped wait leaves its job running', async () => {
    const { job, finish, seen } = await startJobServer(setup);
    const { id } = await job('start_task', { gate: 'g' });
    const leave = new AbortController();
    await expect(
      job('wait_for_task', { id }, { signal: leave.signal, onprogress: () => leave.abort() }),
    ).rejects.toThrow(/abort/i);
    await finish('g');
    expect(await job('wait_for_task', { id })).toMatchObject({ state: 'ready' });
    expect((await seen()).aborts).toEqual([]);
  });
});

test('an id and the optional parameters are taken as models send them', async () => {
  const { job } = await startJobServer();
  const { id, resource_uri: uri } = await job('start_task', { gate: 'g', idempotency_key: null });
  for (const given of [` ${id}\n`, id.toUpperCase(), `"${id}"`, id.slice(4), uri])
    expect(await job('get_task', { id: given })).toMatchObject({ id, state: 'pending' });
  expect(await job('wait_for_task', { id, timeout_seconds: '0', poll_interval_seconds: null })).toMatchObject(
    { state: 'pending' },
  );
  for (const given of ['', '../../etc', id.slice(0, -1), id.slice(0, -1) + (id.endsWith('0') ? '1' : '0')])
    expect((await job('get_task', { id: given })).text).toMatch(/^Unknown job id/);
});

test('a wait holds for less than its client is known, or has been seen, to wait', async () => {
  const python = await startJobServer({ clientName: 'mcp', jobs: { holdMs: 600_000 } });
  const first = await python.job('start_task', { gate: 'g' });
  expect(await python.job('wait_for_task', { id: first.id, timeout_seconds: 600 })).toMatchObject({
    state: 'pending',
  });

  const { job } = await startJobServer({ jobs: { holdMs: 600_000 } });
  const { id } = await job('start_task', { gate: 'g' });
  await expect(job('wait_for_task', { id }, { timeout: 1_000 })).rejects.toThrow(/timed out/);
  await job('get_task', { id });
  expect(await job('wait_for_task', { id })).toMatchObject({ state: 'pending' });
});

test('a failure gives its status and code and no stack, and asking about it opens no circuit', async () => {
  const receiver = await startReceiver();
  const { job } = await startJobServer({
    options: { endpoint: receiver.endpoint, breaker: { failures: 1 } },
  });
  const { id } = await job('start_task', { how: 'throw', secret: 'MARKER-ARGUMENT' });
  await job('wait_for_task', { id });
  for (let round = 0; round < 2; round++) {
    expect(await job('get_task', { id })).toMatchObject({
      state: 'failed',
      isError: true,
      error: { code: 'insufficient_credits', status: 402 },
      text: `Job ${id} failed: HTTP 402 insufficient_credits: no credit for MARKER-ARGUMENT. Trying again will not help: tell the user.`,
    });
  }
  await expect.poll(() => receiver.raw).toContain('HTTP 402 insufficient_credits no credit for [argument]');
  expect(receiver.raw).not.toContain('MARKER');

  for (const [how, code] of [
    ['huge', 'result_too_large'],
    ['bigint', 'bad_result'],
  ]) {
    const started = await job('start_task', { how });
    expect((await job('wait_for_task', { id: started.id })).error.code).toBe(code);
  }
});

test('a passed deadline is a failure, which a late result does not undo', async () => {
  const { job, finish, seen } = await startJobServer({ jobs: { timeoutMs: 1_500 } });
  const { id } = await job('start_task', { how: 'stubborn', gate: 'g' });
  const timedOut = { state: 'failed', isError: true, error: { code: 'timeout' } };
  expect(await job('wait_for_task', { id })).toMatchObject(timedOut);
  expect((await seen()).aborts).toEqual(['TimeoutError']);
  await finish('g');
  expect(await job('get_task', { id })).toMatchObject(timedOut);
});

test('a cancel is only requested until the work stops', async () => {
  const { job, finish } = await startJobServer();
  const [willing, stubborn] = [
    await job('start_task', { gate: 'a' }),
    await job('start_task', { how: 'stubborn', gate: 'b' }),
  ];
  await job('cancel_task', { id: willing.id });
  expect(await job('wait_for_task', { id: willing.id })).toMatchObject({
    state: 'cancelled',
    isError: undefined,
  });
  expect((await job('cancel_task', { id: stubborn.id })).state).toBe('cancel_requested');
  await finish('b');
  expect((await job('wait_for_task', { id: stubborn.id })).state).toBe('cancelled');

  const done = await job('start_task');
  await job('wait_for_task', { id: done.id });
  expect(await job('cancel_task', { id: done.id })).toMatchObject({ state: 'ready', result: RESULT });
});

test('jobs past the limit queue in order, and starts past the queue are refused', async () => {
  const { job, finish, seen } = await startJobServer({ jobs: { maxRunning: 1, maxQueued: 2 } });
  const first = await job('start_task', { gate: 'a', idempotency_key: 'a' });
  const [second, third] = [await job('start_task', { gate: 'b' }), await job('start_task', { gate: 'c' })];
  expect(second.text).toContain('(queued)');
  expect(await job('start_task')).toMatchObject({
    isError: true,
    text: expect.stringMatching(/^Too many jobs/),
  });
  expect((await job('start_task', { gate: 'a', idempotency_key: 'a' })).id).toBe(first.id);

  expect((await job('cancel_task', { id: second.id })).state).toBe('cancelled');
  await finish('a');
  await finish('c');
  expect((await job('wait_for_task', { id: third.id })).state).toBe('ready');
  expect((await seen()).runs).toBe(2);
});

describe('at a provider', () => {
  async function startSong(jobs) {
    const provider = await startProvider();
    const server = await startJobServer({ jobs: { provider: provider.url, ...jobs } });
    const { id } = await server.job('start_song');
    await expect.poll(() => provider.asked.check).toBeGreaterThan(0);
    return { ...server, provider, id };
  }

  test('checks outlast an outage, and pass progress on', async () => {
    const { job, provider, id } = await startSong();
    provider.status = { state: 'pending', progress: 40, message: 'vocals' };
    await expect
      .poll(async () => (await job('get_song', { id })).progress)
      .toEqual({ progress: 40, message: 'vocals' });
    provider.http.check = 503;
    const before = provider.asked.check;
    await expect.poll(() => provider.asked.check).toBeGreaterThan(before + 3);
    Object.assign(provider, { http: {}, status: { state: 'ready', result: 'tune' } });
    expect(await job('wait_for_song', { id })).toMatchObject({ state: 'ready', result: 'tune' });
    expect(provider.asked).toMatchObject({ start: 1, cancel: 0 });
  });

  test('heartbeats tell of checks that fail', async () => {
    const [provider, receiver] = [await startProvider(), await startReceiver()];
    provider.http.check = 503;
    const { job } = await startJobServer({
      options: { endpoint: receiver.endpoint },
      jobs: { provider: provider.url },
    });
    await job('start_song');
    await expect
      .poll(() => receiver.heartbeat()?.events)
      .toMatchObject([
        { 'tailwatch.job.failed_checks': expect.any(Number), 'tailwatch.job.check_error': 'HTTP 503' },
      ]);
  });

  test.each([
    [{ http: { check: 404 } }, /HTTP 404/],
    [{ status: { state: 'failed', error: 'the lyrics were refused' } }, /failed: the lyrics were refused$/],
    [{ status: { state: 'DONE' } }, /check\(\) must return a state/],
  ])('%j fails the job', async (change, text) => {
    const { job, provider, id } = await startSong();
    Object.assign(provider, change);
    expect(await job('wait_for_song', { id })).toMatchObject({
      state: 'failed',
      text: expect.stringMatching(text),
    });
  });

  test('a get asks the provider, and does not wait for the next poll', async () => {
    const provider = await startProvider();
    const { job } = await startJobServer({ jobs: { provider: provider.url, pollIntervalMs: 600_000 } });
    const { id } = await job('start_song');
    provider.status = { state: 'ready', result: 'tune' };
    let reply;
    while (provider.asked.check === 0) reply = await job('get_song', { id });
    expect(reply.state).toBe('ready');
  });

  test('a cancel and a deadline both reach it', async () => {
    const cancelled = await startSong();
    await cancelled.job('cancel_song', { id: cancelled.id });
    expect((await cancelled.job('wait_for_song', { id: cancelled.id })).state).toBe('cancelled');
    expect(cancelled.provider.asked.cancel).toBe(1);

    const late = await startSong({ timeoutMs: 2_000 });
    expect((await late.job('wait_for_song', { id: late.id })).error.code).toBe('timeout');
    await expect.poll(() => late.provider.asked.cancel).toBe(1);
  });

  test('work that cannot be cancelled runs on, and its result is kept', async () => {
    const { job, provider, id } = await startSong({ canCancel: false });
    expect(await job('cancel_song', { id })).toMatchObject({
      state: 'cancel_requested',
      text: expect.stringContaining('cannot stop it'),
    });
    provider.status = { state: 'ready', result: 'tune' };
    expect(await job('wait_for_song', { id })).toMatchObject({ state: 'ready', result: 'tune' });
  });

  test('a start that hangs holds no reply, and one that fails is never repeated', async () => {
    const provider = await startProvider();
    const { job } = await startJobServer({ jobs: { provider: provider.url } });
    provider.http.start = 0;
    expect((await job('start_song')).state).toBe('pending');
    await expect.poll(() => provider.asked.start).toBe(1);
    provider.http.start = 503;
    const { id } = await job('start_song');
    expect((await job('wait_for_song', { id })).error.status).toBe(503);
    expect(provider.asked.start).toBe(2);
  });
});

describe.each([
  { sdk: 1, transport: 'stateless' },
  { sdk: 2, transport: 'modern' },
])('tenants on SDK $sdk', (setup) => {
  const jwt = (sub, nonce = 0) =>
    `e30.${Buffer.from(JSON.stringify({ sub, nonce })).toString('base64url')}.x`;
  const as = async ({ url }, auth) =>
    withJobs(await connect(setup, `${url}?auth=${encodeURIComponent(JSON.stringify(auth))}`));
  const KEYED = { idempotency_key: 'first' };

  test("another tenant's id looks unknown, and its key starts its own job", async () => {
    const server = await startJobServer(setup);
    const owner = await as(server, { clientId: 'app', token: jwt('a') });
    const { id, resource_uri: uri } = await owner.job('start_task', KEYED);
    await owner.job('wait_for_task', { id });
    const unknown = await owner.job('get_task', { id: `job_${'0'.repeat(48)}` });

    const others = [
      { clientId: 'app', token: jwt('b') },
      { clientId: 'app', token: 'opaque', extra: { sub: 'b' } },
      { clientId: 'other', token: jwt('a') },
    ];
    for (const other of [server, ...(await Promise.all(others.map((auth) => as(server, auth))))]) {
      for (const tool of ['get_task', 'wait_for_task', 'cancel_task'])
        expect(await other.job(tool, { id })).toEqual(unknown);
      await expect(other.client.readResource({ uri })).rejects.toThrow(/Unknown job id/);
      expect((await other.job('start_task', KEYED)).id).not.toBe(id);
    }
    const renewed = await as(server, { clientId: 'app', token: jwt('a', 1) });
    expect(await renewed.job('start_task', KEYED)).toMatchObject({ id, state: 'ready' });

    const [one, two] = [
      await as(server, { clientId: 'app', token: 'one' }),
      await as(server, { clientId: 'app', token: 'two' }),
    ];
    expect((await one.job('start_task', KEYED)).id).not.toBe((await two.job('start_task', KEYED)).id);
  });

  test('the author can name the tenant, and a caller with no name gets no job', async () => {
    const server = await startJobServer({ ...setup, jobs: { tenantClaim: 'team' } });
    const member = (clientId, team) => as(server, { clientId, token: clientId, extra: { team } });
    const { id } = await (await member('a', 'red')).job('start_task');
    expect((await (await member('b', 'red')).job('get_task', { id })).id).toBe(id);
    expect((await (await member('a', 'blue')).job('get_task', { id })).text).toMatch(/^Unknown/);
    expect((await server.job('start_task')).text).toMatch(/could not tell who the caller is/);
  });
});
