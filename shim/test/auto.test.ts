import { once } from 'node:events';
import { createServer } from 'node:http';
import { McpServer } from '@modelcontextprotocol/server';
import { afterEach, expect, test, vi } from 'vitest';
import { instrument, instrumentClient } from '../src/index';
import { cleanUp, later, start } from './support/harness';
import { startReceiver } from './support/receiver';

afterEach(async () => {
  vi.restoreAllMocks();
  await cleanUp();
});

async function startAdviser() {
  const dashboard = { answer: [404, { error: 'no server' }], requests: [] };
  const server = createServer((request, response) => {
    dashboard.requests.push([request.url, request.headers.authorization]);
    response.writeHead(dashboard.answer[0]).end(JSON.stringify(dashboard.answer[1]));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  later(() => server.close().closeAllConnections());
  return Object.assign(dashboard, {
    url: `http://127.0.0.1:${server.address().port}/`,
    /** Resolves once the shim has taken this answer. */
    async give(...answer) {
      dashboard.answer = answer;
      const { length } = dashboard.requests;
      await expect.poll(() => dashboard.requests.length).toBeGreaterThan(length + 1);
    },
  });
}

test.each([
  { sdk: 1, transport: 'stdio' },
  { sdk: 2, transport: 'modern' },
])(
  'on SDK $sdk an auto deadline follows the advice within its bounds, and holds in an incident or an outage',
  async (setup) => {
    const receiver = await startReceiver();
    const dashboard = await startAdviser();
    const { call } = await start({
      ...setup,
      options: {
        endpoint: receiver.endpoint,
        adviceEndpoint: dashboard.url,
        adviceIntervalMs: 20,
        name: 'a/b c',
        token: 'secret',
        tools: { act: { timeoutMs: { auto: true, initial: 200, min: 100, max: 400 }, budgetMs: 500 } },
      },
    });
    const limitAfter = async (...answer) => {
      await dashboard.give(...answer);
      return (await call('act', { how: 'hang' }))._meta['tailwatch/timeoutMs'];
    };
    const advice = (timeoutMs, frozen) => [
      200,
      { advice: [{ kind: 'tool', name: 'act', timeoutMs, frozen }] },
    ];

    const limits = [];
    for (const answer of [
      [404, { error: 'no server' }],
      advice(300),
      advice(150, true),
      [503, {}],
      advice(null),
      advice(9_000),
      advice(1),
    ])
      limits.push(await limitAfter(...answer));
    expect(limits).toEqual([200, 300, 300, 300, 300, 400, 100]);
    expect(dashboard.requests[0]).toEqual([
      '/api/v1/advice?server=a%2Fb+c&environment=default',
      'Bearer secret',
    ]);
    await expect
      .poll(() =>
        receiver
          .named('tailwatch.limit_change')
          .map(({ attributes }) => attributes['tailwatch.change.to_ms']),
      )
      .toEqual([300, 400, 100]);
    expect(receiver.calls('act')[1].attributes).toMatchObject({
      'tailwatch.limit_ms': 300,
      'tailwatch.auto': true,
      'tailwatch.auto.min_ms': 100,
      'tailwatch.auto.max_ms': 400,
      'tailwatch.budget_ms': 500,
    });
  },
);

test("a client guard follows the callers' advice, and tries up to its max on at most a tenth of calls", async () => {
  const [receiver, dashboard] = [await startReceiver(), await startAdviser()];
  const options = {
    endpoint: receiver.endpoint,
    adviceEndpoint: dashboard.url,
    adviceIntervalMs: 20,
    timeoutMs: { auto: true, initial: 200, min: 100, max: 400 },
  };
  const { call } = await start({
    sdk: 2,
    transport: 'stateless',
    order: 'never',
    prepare: (client) => instrumentClient(client, options),
  });
  const forCallers = { timeoutMs: 150, trial: { timeoutMs: 30_000, share: 1 } };
  const advice = (frozen) => [
    200,
    { advice: [{ kind: 'tool', name: 'act', timeoutMs: 120, forCallers, frozen }] },
  ];
  const limits = [];
  for (const [answer, drawn] of [
    [advice(false), 0.11],
    [advice(false), 0.09],
    [advice(true), 0.09],
    [[503, {}], 0.09],
  ]) {
    await dashboard.give(...answer);
    // The ids of spans come from the same function, and must still differ.
    const real = Math.random;
    const random = vi.spyOn(Math, 'random').mockImplementation(() => drawn + real() / 1_000);
    limits.push((await call('act', { how: 'hang' }))._meta['tailwatch/timeoutMs']);
    random.mockRestore();
  }
  expect(limits).toEqual([150, 400, 150, 150]);
  await expect
    .poll(() => receiver.calls('act').map(({ attributes }) => attributes['tailwatch.auto.trial']))
    .toEqual([undefined, true, undefined, undefined]);
});

test.each([
  [{ auto: true, initial: 1_000 }, 'options.timeoutMs.min must be a number of milliseconds'],
  [{ auto: true, initial: 1_000, min: 2_000, max: 3_000 }, 'options.timeoutMs needs min ≤ initial ≤ max'],
])('%j is refused', (timeoutMs, message) => {
  expect(() => instrument(new McpServer({ name: 's', version: '1' }), { timeoutMs })).toThrow(message);
});
