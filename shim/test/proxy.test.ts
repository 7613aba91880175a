/** The proxy between real clients and real servers. */
import { ElicitRequestSchema } from '@modelcontextprotocol/sdk/types.js';
import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, describe, test } from 'vitest';
import { freePort } from '../../test/support/postgres';
import { cleanUp, connect, SERVER, spawnHttpServer } from './support/harness';
import { configFile, send, startProxy, toolCall } from './support/proxy';
import { startReceiver } from './support/receiver';

afterAll(cleanUp);

const UNSHIMMED = { order: 'never' };
const textOf = (result) => result.content[0].text;
const DEADLINES = configFile({
  tools: { stubborn: { timeoutMs: 300 }, confirm: { timeoutMs: 1_000 } },
  breaker: { failures: 2 },
});

describe.concurrent('the proxy', () => {
  test.for([
    { sdk: 1, transport: 'stateful' },
    { sdk: 1, transport: 'stateless' },
    { sdk: 1, transport: 'stateless', json: true },
    { sdk: 1, transport: 'sse' },
    { sdk: 2, transport: 'modern' },
  ])('guards a $transport server (JSON: $json) for callers whose ids collide', async (setup, { expect }) => {
    const server = await spawnHttpServer({ ...setup, ...UNSHIMMED });
    const { url, receiver } = await startProxy(server.url, ['--config', DEADLINES]);
    // Without a session, only an address or credentials tell callers apart.
    const [ann, bob] = await Promise.all(
      ['ann', 'bob'].map((clientName) => connect({ ...setup, clientName }, `${url}?key=${clientName}`)),
    );
    const calls = (tool) =>
      receiver
        .calls(tool)
        .map(({ attributes }) => `${attributes['tailwatch.client.name']} ${attributes['tailwatch.outcome']}`)
        .toSorted();

    const abort = new AbortController();
    const given = ann.call('act', { how: 'hang' }, { signal: abort.signal }).catch(() => 'gave up');
    const progress = [];
    const paging = bob.call(
      'pages',
      { total: 1, gate: 'g', viaSdk: !setup.json },
      { onprogress: setup.json ? undefined : (update) => progress.push(update.message) },
    );
    await expect
      .poll(() => receiver.heartbeat()?.events.filter(({ name }) => name === 'tailwatch.running').length)
      .toBe(2);
    expect(progress).toEqual(setup.json ? [] : ['page 1 of 1']);
    abort.abort();
    await expect
      .poll(() => calls('act'))
      .toEqual([setup.transport === 'modern' ? 'ann disconnected' : 'ann cancelled']);
    await ann.call('open', { gate: 'g1' });
    expect([await given, textOf(await paging)]).toEqual(['gave up', 'rendered']);

    const { aborts } = await ann.seen();
    expect(textOf(await ann.call('stubborn', { gate: 'never' }))).toContain('timed out after 300 ms');
    // The server has been told to stop.
    await expect.poll(async () => (await ann.seen()).aborts.length).toBe(aborts.length + 1);
    await Promise.all([ann, bob].map(({ call }) => call('stubborn', { gate: 'never' })));
    expect(textOf(await bob.call('echo', { value: 'x' }))).toContain('Server "fixture" is unavailable');
    await expect
      .poll(() => ['pages', 'stubborn', 'echo'].flatMap(calls))
      .toEqual(['bob ok', 'ann timeout', 'ann timeout', 'bob timeout', 'bob rejected']);
    expect(
      new Set(
        receiver
          .spans()
          .map(({ attributes }) => attributes['tailwatch.server.name'])
          .filter(Boolean),
      ),
    ).toEqual(new Set(['fixture']));
    expect(receiver.calls('pages')[0].attributes).toMatchObject({
      'tailwatch.server.version': '1.2.3',
      'tailwatch.transport': setup.transport === 'sse' ? 'sse' : 'http',
    });
    expect(receiver.raw).not.toMatch(/MARKER|key=/);
  });

  test('pauses a deadline for an answer that comes in another POST, also while it drains', async ({
    expect,
  }) => {
    const setup = { sdk: 1, transport: 'stateful' };
    const server = await spawnHttpServer({ ...setup, ...UNSHIMMED });
    const { url, receiver, child, closed } = await startProxy(server.url, ['--config', DEADLINES]);
    const answer = async () => {
      child.kill('SIGTERM');
      await sleep(1_200);
      await expect.poll(async () => (await send(url, toolCall('echo'))).status).toBe(503);
      return { action: 'accept', content: {} };
    };
    const prepare = (client) => client.setRequestHandler(ElicitRequestSchema, answer);
    const { call } = await connect(
      { ...setup, prepare, clientOptions: { capabilities: { elicitation: {} } } },
      url,
    );
    expect(await call('confirm')).toEqual({ content: [] });
    expect(await closed).toEqual([0, null]);
    expect(receiver.calls('confirm')[0].attributes['tailwatch.caller_wait_ms']).toBeGreaterThan(1_000);
    expect(receiver.heartbeat().attributes['tailwatch.heartbeat.phase']).toBe('stopped');
  });

  test('starts a server, learns its name without a handshake, and ends it after the drain', async ({
    expect,
  }) => {
    const [port, own] = [await freePort(), await startReceiver()];
    const setup = { sdk: 1, transport: 'stateless', port, options: { endpoint: own.endpoint } };
    const flags = ['--drain-ms', '200', '--', process.execPath, SERVER, JSON.stringify(setup)];
    const { url, receiver, child, closed } = await startProxy(`http://127.0.0.1:${port}/mcp`, flags);
    expect((await send(url, toolCall('echo', 1, { value: 'x' }))).text).toContain('MARKER-RESULT x');
    const [outer, inner] = await Promise.all([receiver, own].map((one) => one.first('tools/call echo')));
    expect(outer.attributes['tailwatch.server.name']).toBe('fixture');
    // The dashboard makes one call of a proxy's span and its child.
    expect([inner.traceId, inner.parentSpanId]).toEqual([outer.traceId, outer.spanId]);

    const hanging = send(url, toolCall('act', 2, { how: 'hang' }));
    await expect.poll(async () => (await send(url, toolCall('seen'))).text).toContain('started\\":1');
    child.kill('SIGTERM');
    expect((await hanging).text).toContain('The proxy stopped before the server had answered');
    expect([await closed, receiver.outcomes('act')]).toEqual([[0, null], ['lost']]);
    await expect(send(`http://127.0.0.1:${port}`)).rejects.toThrow('ECONNREFUSED');
  });

  test('ends as its server does, and reports that', async ({ expect }) => {
    const flags = ['--name', 'broken', '--', process.execPath, '-e', 'process.exit(3)'];
    const { closed, receiver } = await startProxy(`http://127.0.0.1:${await freePort()}`, flags);
    expect(await closed).toEqual([3, null]);
    expect(receiver.named('connect')[0].status.message).toBe('The server ended with exit code 3');
  });
});
