import { readdirSync, readFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { parse } from 'yaml';
import { attributes, group, heartbeat, id, job, span } from './support/spans';
import { ENGINES, NOW, occurred, useStore } from './support/store';
import { watch } from './support/watch';

const end = NOW - 1_000;
const ALL_SEEN = { ok: 6, error: 2, client_timeout: 3, cancelled: 1 };
const FAILED = { status: { code: 2 } };
const thrown = (type, message = '') => ({
  ...FAILED,
  events: [
    { name: 'exception', attributes: attributes({ 'exception.type': type, 'exception.message': message }) },
  ],
});
/** A span with just these attributes. */
const only = (values, fields) => ({ ...span({ end, ...fields }), attributes: attributes(values) });
const CALL = { 'mcp.method.name': 'tools/call' };

describe.each(ENGINES)('other producers on %s', (engine) => {
  const store = useStore(engine);
  const fleet = async () =>
    (await store.fleet('range=24h')).servers.map((server) => [server.name, occurred(server)]);

  describe.each([
    ['typescript-stdio', 'docs', ALL_SEEN],
    ['typescript-stateless-http', 'billing', ALL_SEEN],
    ['fastmcp', 'reports', { ok: 7, error: 2, client_timeout: 3 }],
    ['traceloop', 'unnamed, called by support-agent', ALL_SEEN],
  ])('the %s sample', (folder, name, outcomes) => {
    const place = new URL(`samples/${folder}/`, import.meta.url);
    const files = readdirSync(place).toSorted();
    // An ingest each, as with several replicas.
    const post = (file) =>
      store.post(
        readFileSync(new URL(file, place)),
        file.endsWith('.pb') ? { 'content-type': 'application/x-protobuf' } : {},
        store.newIngest(),
      );

    test.each([
      ['client first', files.map((file) => [file])],
      ['server first', files.toReversed().map((file) => [file])],
      ['at once, and twice', [[...files, ...files]]],
    ])('counts each call once: %s', async (_, rounds) => {
      for (const together of rounds) {
        for (const { status } of await Promise.all(together.map(post))) expect(status).toBe(200);
        store.now += 300_000;
      }
      expect(await fleet()).toEqual([[name, outcomes]]);
      const { tools, timeoutRate } = await store.server(name, 'range=24h');
      expect([tools.map((tool) => tool.name).toSorted(), timeoutRate]).toEqual([
        ['render', 'save', 'search'],
        0.25,
      ]);
      expect(await store.dump()).not.toContain('MARKER');
    });
  });

  const PYTHON = { kind: 3, name: 'MCP send tools/call search' };
  test.each([
    [
      'FastMCP',
      only({ ...CALL, 'fastmcp.server.name': 'a', 'fastmcp.component.key': 'tool:search@2' }),
      'a',
      'ok',
      true,
    ],
    [
      'Shinzo',
      only({ ...CALL, 'mcp.tool.name': 'search', 'error.type': 'Error' }, { kind: 1, ...FAILED }),
      'docs',
      'error',
      true,
    ],
    ['ToolHive', only({ ...CALL, 'mcp.tool.name': 'search', 'mcp.server.name': 'a' }), 'a', 'ok', true],
    [
      'Sentry',
      only(
        { ...CALL, 'mcp.tool.name': 'search', 'mcp.server.name': 'a', 'sentry.op': 'mcp.server' },
        { kind: 1 },
      ),
      'a',
      'ok',
      true,
    ],
    ['agentgateway', only({ ...CALL, 'gen_ai.tool.name': 'search', 'mcp.target': 'a' }), 'a', 'ok', true],
    [
      'a C# timeout',
      span({ end, with: { 'error.type': 'System.TimeoutException' } }),
      'docs',
      'timeout',
      false,
    ],
    [
      'a C# cancel at a usual deadline',
      span({
        end,
        kind: 3,
        ms: 30_000,
        with: { 'error.type': 'System.Threading.Tasks.TaskCanceledException' },
      }),
      /^unnamed/,
      'client_timeout',
      false,
    ],
    [
      'a Python timeout',
      only(CALL, { ...PYTHON, ...thrown('MCPError', "Request 'tools/call' timed out") }),
      /^unnamed/,
      'client_timeout',
      false,
    ],
    [
      "a server's error that speaks of a timeout",
      only(CALL, { ...PYTHON, ...thrown('MCPError', 'The database timed out') }),
      /^unnamed/,
      'error',
      false,
    ],
    [
      'a result that does',
      only(
        { 'traceloop.span.kind': 'tool', 'traceloop.entity.name': 'search' },
        { kind: 3, status: { code: 2, message: 'Request timed out MARKER' } },
      ),
      /^unnamed/,
      'error',
      false,
    ],
  ])('reads %s', async (_, given, name, outcome, blind) => {
    await store.send([
      given,
      only({ 'traceloop.span.kind': 'tool', 'traceloop.entity.name': 'not MCP' }, { kind: 1 }),
    ]);
    const [server, ...others] = (await store.fleet()).servers;
    expect([server.name, occurred(server), others]).toEqual([
      expect.stringMatching(name),
      { [outcome]: 1 },
      [],
    ]);
    expect([server.timeoutRate === null, server.blindCalls]).toEqual([blind, Number(blind)]);
    expect((await store.server(server.name)).tools).toMatchObject([{ name: 'search' }]);
    expect(await store.dump()).not.toContain('MARKER');
  });

  test("FastMCP's refusals are the caller's errors, and keep no argument", async () => {
    const fast = (key, type, message) =>
      only({ ...CALL, 'fastmcp.server.name': 'docs', 'fastmcp.component.key': key }, thrown(type, message));
    const invalid = (title) =>
      `1 validation error for ${title}\namount\n  Input should be a valid integer [type=int_parsing, input_value='MARKER', input_type=str]`;
    await store.send([
      fast('tool:pay@', 'pydantic_core._pydantic_core.ValidationError', invalid('call[pay]')),
      fast('tool:read@', 'pydantic_core._pydantic_core.ValidationError', invalid('Invoice')),
      fast('MARKER', 'fastmcp.exceptions.NotFoundError', "Unknown tool: 'MARKER'"),
    ]);
    const { tools } = await store.server();
    expect(Object.fromEntries(tools.map((tool) => [tool.name, occurred(tool)]))).toEqual({
      pay: { caller_error: 1 },
      read: { error: 1 },
      '(other)': { caller_error: 1 },
    });
    const dump = await store.dump();
    expect(dump).toContain('ValidationError: 1 validation error for …. Input should be a valid integer');
    expect(dump).not.toContain('MARKER');
  });

  test("the Collector's documented filter drops no span that is read", async () => {
    const doc = readFileSync(new URL('../docs/other-servers.md', import.meta.url), 'utf8');
    const [condition] = parse(/```yaml\n(.*?)```/s.exec(doc)[1]).processors['filter/tailwatch'].traces.span;
    const keys = Array.from(condition.matchAll(/attributes\["(.+?)"\] == nil/g), ([, key]) => key);
    const spans = ['traceloop/client', 'typescript-stdio/client', 'typescript-stdio/server']
      .flatMap(
        (name) => JSON.parse(readFileSync(new URL(`samples/${name}.json`, import.meta.url))).resourceSpans,
      )
      .flatMap(({ scopeSpans }) => scopeSpans.flatMap((scope) => scope.spans))
      .concat(only({ 'mcp.method': 'tools/call' }), only({ 'spring.ai.tool.definition.name': 'search' }))
      .concat(heartbeat({ end, sequence: 1 }), job(end).step('queued', 0), only({ 'gen_ai.prompt': 'x' }));
    const dropped = spans.filter((one) => !one.attributes.some(({ key }) => keys.includes(key)));
    await store.send(dropped);
    expect(dropped).toContain(spans.at(-1));
    expect((await store.fleet()).ingest).toMatchObject({ accepted: 0, rejected: 0, ignored: dropped.length });
  });

  /** Spans of one trace, each the child of the one before, from services of the given names. */
  function chain(...links) {
    const traceId = id(16);
    const ids = links.map(() => id(8));
    return links.map(([service, fields], at) =>
      group([span({ end, traceId, spanId: ids[at], parentSpanId: ids[at - 1], ...fields })], service),
    );
  }
  const caller = (fields) => ['agent', { kind: 3, ...fields }];
  const gateway = ['gateway', { with: { 'mcp.target': 'docs-route' } }];

  test.each([
    [
      'two client spans, and FastMCP within the SDK',
      [caller(), caller(), ['python'], ['python', { with: { 'fastmcp.server.name': 'docs' } }]],
      [['docs', { ok: 1 }]],
    ],
    [
      'a gateway',
      [caller({ with: { 'error.type': 'timeout' } }), gateway, ['gateway', { kind: 3 }], ['docs']],
      [['docs', { client_timeout: 1 }]],
    ],
    [
      "a wrapper's deadline",
      [
        ['w', { outcome: 'timeout', with: { 'tailwatch.proxy': true } }],
        ['docs', { outcome: 'client_timeout' }],
      ],
      [['w', { timeout: 1 }]],
    ],
    [
      'a wrapper before a shim',
      [
        ['w', { with: { 'tailwatch.proxy': true } }],
        ['service', { with: { 'tailwatch.server.name': 'docs' } }],
      ],
      [['docs', { ok: 1 }]],
    ],
    [
      "a gateway's 424",
      [caller({ outcome: 'error' }), ['docs', { outcome: 'disconnected' }]],
      [['docs', { error: 1 }]],
    ],
    [
      'a handler that calls another server',
      [['a'], ['a', { kind: 3 }], ['b']],
      [
        ['a', { ok: 1 }],
        ['b', { ok: 1 }],
      ],
    ],
  ])('joins %s, in any order', async (_, links, expected) => {
    for (const [round, order] of [
      (all) => all,
      (all) => all.toReversed(),
      (all) => [...all.slice(1), all[0]],
    ].entries()) {
      for (const one of order(chain(...links))) await store.post(JSON.stringify({ resourceSpans: [one] }));
      const times = (counts) =>
        Object.fromEntries(Object.entries(counts).map(([key, count]) => [key, count * (round + 1)]));
      expect(await fleet()).toEqual(expected.map(([name, counts]) => [name, times(counts)]));
    }
  });

  test("the caller's timeout wins, and the server's true duration is kept", async () => {
    const [client, server] = chain(caller({ ms: 300, with: { 'error.type': 'timeout' } }), [
      'docs',
      { ms: 700, end: end + 400 },
    ]);
    await store.post(JSON.stringify({ resourceSpans: [server, client] }));
    expect(await store.server()).toMatchObject({
      p99Ms: 300,
      lowerBound: { p99: true },
      overruns: { calls: 1, totalMs: 400 },
    });
  });

  test('calls that name no server page only after 60 s, if no server has claimed them', async () => {
    const watching = watch(store);
    const timedOut = (service) =>
      Array.from({ length: 6 }, () =>
        chain([service, { kind: 3, with: { 'error.type': 'timeout' } }], ['docs']),
      );
    const [claimed, unclaimed] = [timedOut('one'), timedOut('two')];
    await watching.post(...[...claimed, ...unclaimed].map(([client]) => client));
    await watching.pass(55);
    expect(await watching.alerts()).toEqual([]);
    await watching.post(...claimed.map(([, server]) => server));
    await watching.pass(20);
    expect((await watching.alerts()).map(({ server }) => server).toSorted()).toEqual([
      'docs',
      'unnamed, called by two',
    ]);
  });
});
