import { afterEach, describe, expect, test } from 'vitest';
import { cleanUp, SETUPS, start } from './support/harness';
import { startReceiver } from './support/receiver';

afterEach(cleanUp);

const TRACE = '0af7651916cd43dd8448eb211c80319c';
const PARENT = 'b7ad6b7169203331';

async function exercise({ client, call }) {
  await client.listTools();
  await call('echo', { value: 'MARKER-ARGUMENT' }, { _meta: { traceparent: `00-${TRACE}-${PARENT}-00` } });
  await call('echo', { value: 7 });
  await call('MARKER-INVENTED').catch(() => {});
  await call('act', { how: 'throw', status: 503, secret: 'MARKER-ARGUMENT' });
  await call('act', { how: 'soft' });
  await call('pages', { total: 2, viaSdk: true }, { onprogress: () => {} });
}

describe.each(SETUPS)('SDK $sdk over $transport', (setup) => {
  test('the wire is the same with and without the shim, and the spans say what happened', async () => {
    const receiver = await startReceiver();
    const env = { TAILWATCH_ENDPOINT: receiver.endpoint };
    const [plain, observed] = await Promise.all([
      start({ ...setup, order: 'never' }),
      start({ ...setup, env }),
    ]);
    await exercise(plain);
    await exercise(observed);
    expect(observed.wire.length).toBe(9);
    expect(JSON.stringify(observed.wire)).toBe(JSON.stringify(plain.wire));

    const pages = await receiver.first('tools/call pages');
    expect(pages.attributes['tailwatch.progress.count']).toBe(2);
    expect(receiver.outcomes('echo')).toEqual(['ok', 'caller_error']);
    expect(receiver.outcomes('act')).toEqual(['error', 'error']);
    expect(receiver.outcomes()).toEqual(['caller_error']);
    expect(receiver.named('tools/list')).toHaveLength(1);

    const [echo] = receiver.calls('echo');
    const stdio = setup.transport.endsWith('stdio');
    expect(echo).toMatchObject({ kind: 2, traceId: TRACE, parentSpanId: PARENT, status: { code: 0 } });
    expect(echo.attributes).toMatchObject({
      'mcp.method.name': 'tools/call',
      'gen_ai.tool.name': 'echo',
      'mcp.protocol.version': setup.transport.startsWith('modern') ? '2026-07-28' : '2025-11-25',
      'network.transport': stdio ? 'pipe' : 'tcp',
      'tailwatch.transport': stdio ? 'stdio' : 'http',
      'tailwatch.server.name': 'fixture',
      'tailwatch.server.version': '1.2.3',
    });
    expect(echo.attributes['tailwatch.client.name']).toBe(
      setup.transport === 'stateless' ? undefined : 'test-agent',
    );
    expect(echo.resource['service.instance.id']).toBe(pages.resource['service.instance.id']);

    const [thrown, soft] = receiver.calls('act');
    expect(thrown.status).toEqual({
      code: 2,
      message: 'HTTP 503 upstream said no to [argument], token=[redacted]',
    });
    expect(soft.status).toEqual({ code: 2 });
    expect(receiver.raw).not.toContain('MARKER');
  });
});

describe.each([1, 2])('SDK %i', (sdk) => {
  test.each(['after', 'connected'])(
    'instrument() works when called %s the tools are there',
    async (order) => {
      const receiver = await startReceiver();
      const options = {
        endpoint: receiver.endpoint,
        name: 'renamed',
        environment: 'staging',
        tools: { act: { timeoutMs: 50 } },
      };
      const { call } = await start({ sdk, transport: 'stdio', order, options });
      await call('act', { how: 'hang' });
      const span = await receiver.first('tools/call act');
      expect(span.attributes).toMatchObject({
        'tailwatch.outcome': 'timeout',
        'tailwatch.server.name': 'renamed',
      });
      expect(span.resource['deployment.environment.name']).toBe('staging');
    },
  );

  test('credentials in the name of a client do not leave the process', async () => {
    const receiver = await startReceiver();
    const clientName = 'proxy https://user:MARKER@host/mcp?key=MARKER --api-key MARKER';
    const { call } = await start({
      sdk,
      transport: 'stdio',
      clientName,
      options: { endpoint: receiver.endpoint },
    });
    await call('seen');
    const { attributes } = await receiver.first('tools/call seen');
    expect(attributes['tailwatch.client.name']).toBe(
      'proxy https://[redacted]@host/mcp?[redacted] --api-key [redacted]',
    );
  });
});

test("SDK 2's own span for a call is marked as a duplicate", async () => {
  const receiver = await startReceiver();
  const env = { TAILWATCH_ENDPOINT: receiver.endpoint, APPLICATION_TRACES: receiver.endpoint };
  const { call } = await start({ sdk: 2, transport: 'stdio', builtInTracing: true, env });
  await call('seen');
  await expect.poll(() => receiver.calls('seen')).toHaveLength(2);
  const roles = receiver
    .calls('seen')
    .map((span) => [span.resource['service.name'], span.attributes['tailwatch.role']]);
  expect(Object.fromEntries(roles)).toEqual({ application: 'duplicate', fixture: undefined });
});

test('a round that asks for input is not a finished call', async () => {
  const receiver = await startReceiver();
  const { call } = await start({ sdk: 2, transport: 'modern', options: { endpoint: receiver.endpoint } });
  await call('two_rounds');
  await expect
    .poll(() => receiver.calls('two_rounds').map((span) => span.attributes['tailwatch.role']))
    .toEqual(['input_required', undefined]);
});
