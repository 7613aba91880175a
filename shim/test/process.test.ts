import { afterEach, describe, expect, test } from 'vitest';
import { cleanUp, rawStdio, start } from './support/harness';
import { startReceiver } from './support/receiver';

afterEach(cleanUp);

const ECHO = { name: 'echo', arguments: { value: 'x' } };
const STUBBORN = { name: 'stubborn', arguments: { gate: 'never' } };
const phaseOf = (receiver) => receiver.heartbeat().attributes['tailwatch.heartbeat.phase'];

describe.each([1, 2])('SDK %i', (sdk) => {
  const endings = [
    { by: 'end of stdin', exit: [0, null], running: 'disconnected' },
    { by: 'SIGINT', exit: [null, 'SIGINT'], running: 'lost' },
    { by: 'SIGTERM', exit: [null, 'SIGTERM'], running: 'lost' },
    {
      by: 'SIGTERM',
      application: "process.on('SIGTERM', () => process.exit(7))",
      exit: [7, null],
      running: 'lost',
    },
    {
      by: 'SIGINT',
      application: "process.once('SIGINT', () => setTimeout(process.exit, 200, 8))",
      exit: [8, null],
      running: 'lost',
    },
    {
      by: 'SIGUSR2',
      application: "process.on('SIGUSR2', () => { throw new Error('crash') })",
      exit: [1, null],
      phase: 'crashed',
      running: 'lost',
    },
  ];

  test.each(endings)(
    'spans survive $by, and the process ends as it would have ($application)',
    async ({ by, application, exit, running, phase = 'stopped' }) => {
      const receiver = await startReceiver();
      const options = { endpoint: receiver.endpoint, timeoutMs: 600_000, keepAliveMs: 1_000, breaker: true };
      const { child, ask, send, closed } = await rawStdio({ sdk, application, options });
      send('tools/call', STUBBORN);
      await ask('tools/call', ECHO);
      if (by === 'end of stdin') child.stdin.end();
      else child.kill(by);

      expect(await closed).toEqual(exit);
      await expect.poll(() => phaseOf(receiver)).toBe(phase);
      expect(receiver.outcomes('echo')).toEqual(['ok']);
      expect(receiver.outcomes('stubborn')).toEqual([running]);
      expect(receiver.heartbeat().attributes['tailwatch.heartbeat.calls_reported']).toBe(2);
    },
  );
});

test('a library that exits only as the sole listener of a signal still does', async () => {
  const receiver = await startReceiver();
  const application = `process.on('SIGTERM', function raise() {
    if (process.listenerCount('SIGTERM') === 1) { process.off('SIGTERM', raise); process.kill(process.pid, 'SIGTERM'); }
  })`;
  const { child, ask, closed } = await rawStdio({
    sdk: 1,
    application,
    options: { endpoint: receiver.endpoint },
  });
  await ask('tools/call', ECHO);
  child.kill('SIGTERM');
  expect(await closed).toEqual([null, 'SIGTERM']);
  await expect.poll(() => phaseOf(receiver)).toBe('stopping');
  expect(receiver.outcomes('echo')).toEqual(['ok']);
});

test('an application that handles a signal and lives on keeps serving and reporting', async () => {
  const receiver = await startReceiver();
  const application = "process.on('SIGINT', () => {})";
  const { child, ask } = await rawStdio({ sdk: 1, application, options: { endpoint: receiver.endpoint } });
  child.kill('SIGINT');
  await expect.poll(() => receiver.heartbeat() && phaseOf(receiver)).toBe('stopping');
  await ask('tools/call', ECHO);
  await expect.poll(() => receiver.outcomes('echo')).toEqual(['ok']);
});

test('with the dashboard down it says so once on stderr, and delivers when it is back', async () => {
  const receiver = await startReceiver();
  receiver.status = 503;
  const { ask, output } = await rawStdio({ sdk: 1, options: { endpoint: receiver.endpoint } });
  for (let call = 0; call < 5; call++) await ask('tools/call', ECHO);
  await expect.poll(() => receiver.requests.length).toBeGreaterThan(2);
  receiver.status = 200;
  await expect.poll(() => receiver.outcomes('echo')).toHaveLength(5);
  expect(output.stderr.trim().split('\n')).toEqual([expect.stringContaining('is unavailable (HTTP 503)')]);
  expect(
    output.stdout
      .trim()
      .split('\n')
      .map((line) => JSON.parse(line).id),
  ).toEqual([1, 2, 3, 4, 5, 6]);
});

test.each([0, 503])(
  'a receiver that answers %i (0: never) does not keep the process alive',
  async (status) => {
    const receiver = await startReceiver();
    receiver.status = status;
    const { child, ask, closed } = await rawStdio({ sdk: 1, options: { endpoint: receiver.endpoint } });
    await ask('tools/call', ECHO);
    await expect.poll(() => receiver.requests.length).toBeGreaterThan(0);
    child.stdin.end();
    expect(await closed).toEqual([0, null]);
  },
);

test('an endpoint that is no address costs the spans, not the server', async () => {
  const { ask, output } = await rawStdio({ sdk: 2, env: { TAILWATCH_ENDPOINT: 'ftp://127.0.0.1' } });
  expect((await ask('tools/call', ECHO)).result.content[0].text).toBe('MARKER-RESULT x');
  await expect.poll(() => output.stderr).toContain('is not an http or https address');
});

test("another vendor's headers stay away from Tailwatch, which gets its own token", async () => {
  const [tailwatch, vendor] = await Promise.all([startReceiver(), startReceiver()]);
  const env = {
    OTEL_EXPORTER_OTLP_ENDPOINT: vendor.endpoint,
    OTEL_EXPORTER_OTLP_HEADERS: 'x-key=theirs',
    TAILWATCH_TOKEN: 'ours',
  };
  await rawStdio({ sdk: 1, env, options: { endpoint: ` ${tailwatch.endpoint}/ ` } });
  await tailwatch.first('initialize');
  expect(tailwatch.requests[0]).toMatchObject({
    url: '/v1/traces',
    headers: { authorization: 'Bearer ours' },
  });
  expect(JSON.stringify(tailwatch.requests)).not.toContain('theirs');
  expect(vendor.requests).toEqual([]);
});

describe.each([
  { sdk: 1, transport: 'stateless' },
  { sdk: 2, transport: 'modern' },
])('an ephemeral server on SDK $sdk', (setup) => {
  test('has exported a call by the time its reply arrives', async () => {
    const receiver = await startReceiver();
    const { call, child } = await start({
      ...setup,
      options: { endpoint: receiver.endpoint, ephemeral: true, flushTimeoutMs: 30_000 },
    });
    await call('echo', { value: 'x' });
    child.kill('SIGKILL');
    expect(receiver.outcomes('echo')).toEqual(['ok']);
    expect(receiver.heartbeat().attributes['tailwatch.heartbeat.ephemeral']).toBe(true);
  });

  test('still replies when the dashboard hangs', async () => {
    const receiver = await startReceiver();
    receiver.status = 0;
    const { call } = await start({
      ...setup,
      options: { endpoint: receiver.endpoint, ephemeral: true, flushTimeoutMs: 50 },
    });
    expect((await call('echo', { value: 'x' })).content[0].text).toBe('MARKER-RESULT x');
  });
});
