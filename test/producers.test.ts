/** Each producer's ways: on its real spans where it can be run, and otherwise on spans that were built from its source. */
import { once } from 'node:events';
import { readdirSync, readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import path from 'node:path';
import { buffer } from 'node:stream/consumers';
import { ProtobufTraceSerializer } from '@opentelemetry/otlp-transformer';
import { resourceFromAttributes } from '@opentelemetry/resources';
import { afterEach, describe, expect, test } from 'vitest';
import { cleanUp, later } from '../shim/test/support/harness';
import { runNode } from '../shim/test/support/traced';
import { attributes, id, span } from './support/spans';
import { NOW, occurred, useStore } from './support/store';

const store = useStore('pglite');
afterEach(cleanUp);

const PROTOBUF = { 'content-type': 'application/x-protobuf' };
const hidden = ({ notVisible = {} }) => Object.keys(notVisible).filter((kind) => notVisible[kind] > 0);
const fleet = async () =>
  Object.fromEntries(
    (await store.fleet('range=24h')).servers.map((server) => [
      server.name,
      [occurred(server), ...hidden(server)],
    ]),
  );

describe('recorded spans', () => {
  const UNNAMED = 'unnamed, called by support-agent';
  const ALL_SEEN = { ok: 6, error: 2, caller_error: 2, client_timeout: 3, cancelled: 1 };

  test.each([
    ['python-sdk-2', 'server', { reports: [{ ok: 10, error: 4 }, 'timeouts'] }],
    ['python-sdk-2', 'client', { [UNNAMED]: [{ ok: 11, client_timeout: 3 }, 'toolErrors', 'rpcErrors'] }],
    ['python-sdk-2', 'both', { reports: [{ ok: 7, error: 4, client_timeout: 3 }] }],
    ['logfire', 'server', { reports: [{ ok: 10, error: 2, caller_error: 2 }, 'timeouts'] }],
    ['logfire', 'client', { [UNNAMED]: [ALL_SEEN] }],
    ['logfire', 'both', { reports: [ALL_SEEN] }],
    ['logfire-fastmcp', 'server', { reports: [{ ok: 10, error: 2, caller_error: 2 }, 'timeouts'] }],
    ['logfire-fastmcp', 'both', { reports: [ALL_SEEN] }],
    ['traceloop-python', 'both', { [UNNAMED]: [ALL_SEEN] }],
    ['shinzo', 'server', { notes: [{ ok: 11, error: 1 }, 'timeouts', 'toolErrors'] }],
  ])('%s, %s', async (folder, side, expected) => {
    store.now = Date.parse('2027-01-01T12:00:00Z');
    const place = path.join(import.meta.dirname, 'samples', folder);
    for (const file of readdirSync(place).filter((name) => side === 'both' || name.startsWith(side)))
      await store.post(readFileSync(path.join(place, file)), file.endsWith('.pb') ? PROTOBUF : {});
    expect(await fleet()).toEqual(expected);
    const { tools } = await store.server(Object.keys(expected)[0], 'range=24h');
    expect(tools.map(({ name }) => name)).toEqual(expect.arrayContaining(['render', 'save', 'search']));
    expect(await store.dump()).not.toContain('MARKER-');
  });
});

describe('Sentry', () => {
  let recording;
  async function record() {
    const bodies = { sentry: [], shim: [] };
    const sink = createServer(async (request, response) => {
      const headers = { 'content-type': request.headers['content-type'] };
      bodies[request.url === '/sentry' ? 'sentry' : 'shim'].push([await buffer(request), headers]);
      response.end();
    });
    await once(sink.listen(0, '127.0.0.1'), 'listening');
    later(() => sink.close().closeAllConnections());
    await runNode([
      path.join(import.meta.dirname, 'support/sentry-app.mjs'),
      `http://127.0.0.1:${sink.address().port}`,
    ]);
    return bodies;
  }

  test.each([
    ['sentry', 'shim'],
    ['shim', 'sentry'],
  ])('a call counts once, with the spans of %s before those of %s', async (...order) => {
    const bodies = await (recording ??= record());
    store.now = Date.now();
    for (const body of order.flatMap((sender) => bodies[sender])) await store.post(...body);
    const SEEN = { ok: 1, error: 2, caller_error: 1 };
    const withShim = [{ ...SEEN, client_timeout: 1 }];
    expect(await fleet()).toEqual({
      alone: [{ ...SEEN, cancelled: 1 }, 'timeouts'],
      shim: withShim,
      'shim-after-connect': withShim,
      'shim-and-guard': withShim,
    });
    for (const name of ['alone', 'shim', 'shim-after-connect']) {
      const { methods, version } = await store.server(name);
      expect([version, methods.find((method) => method.name === 'tools/list').calls]).toEqual(['1', 1]);
    }
    expect(await store.dump()).not.toContain('MARKER');
  });
});

describe("spans that were built from their producers' source", () => {
  const end = NOW - 1_000;
  const failed = (message) => ({ status: { code: 2, message } });
  const build = (scope, service, values, fields) => ({
    resource: { attributes: attributes({ 'service.name': service, 'service.version': 'own' }) },
    scopeSpans: [
      { scope: { name: scope }, spans: [{ ...span({ end, ...fields }), attributes: attributes(values) }] },
    ],
  });
  const send = async (...groups) => {
    for (const one of groups) await store.post(JSON.stringify({ resourceSpans: [one] }));
  };
  const CALL = { 'mcp.method.name': 'tools/call', 'gen_ai.tool.name': 'search' };

  const gateway = (values, fields) =>
    build(
      'agentgateway',
      'gateway',
      { ...CALL, 'mcp.target': 'docs', 'http.status': 200, ...values },
      fields,
    );
  const outbound = (kind, values, fields) =>
    gateway(
      { 'agentgateway.outbound.kind': kind, 'http.status': undefined, ...values },
      { kind: 3, ...fields },
    );
  const toolHive = (status, values, fields) =>
    build(
      'github.com/stacklok/toolhive/pkg/telemetry',
      'thv-docs',
      {
        ...CALL,
        'mcp.server.name': 'docs',
        'mcp.method': 'tools/call',
        'http.response.status_code': status,
        ...values,
      },
      fields,
    );
  const GO_CALL = { 'mcp.method': 'tools/call' };
  const goServer = (fields, tool = 'search') =>
    build('mcp', 'docs', { ...GO_CALL, 'mcp.tool.name': tool || undefined }, fields);
  const goClient = (fields) => build('mcp', 'agent', GO_CALL, { kind: 3, ...fields });
  const spring = (schema, fields) =>
    build(
      'org.springframework.boot',
      'agent',
      { 'spring.ai.tool.definition.name': 'search', 'spring.ai.tool.definition.schema': schema },
      { kind: 1, ...fields },
    );
  const traceloop = (scope, values, fields) =>
    build(
      scope,
      'python',
      { 'traceloop.span.kind': 'tool', 'traceloop.entity.name': 'search', ...values },
      { kind: 1, ...fields },
    );
  const logfire = (name, type = 'span') =>
    build('logfire.mcp', 'host', { 'logfire.span_type': type }, { kind: 1, name });

  const docs = (outcome, ...kinds) => ({ docs: [{ [outcome]: 1 }, ...kinds] });
  const unnamed = (outcome, ...kinds) => ({ 'unnamed, called by agent': [{ [outcome]: 1 }, ...kinds] });
  const ALL = ['timeouts', 'toolErrors', 'rpcErrors'];

  test.each([
    ['agentgateway: 200', gateway(), docs('ok', 'timeouts', 'toolErrors')],
    ['agentgateway: -32603', gateway({ 'mcp.error.code': -32603 }), docs('error', 'timeouts', 'toolErrors')],
    [
      "agentgateway: a server's own code",
      gateway({ 'mcp.error.code': 7 }),
      docs('error', 'timeouts', 'toolErrors'),
    ],
    ['agentgateway: -32602', gateway({ 'mcp.error.code': -32602 }), docs('caller_error')],
    ['agentgateway: 429', gateway({ 'http.status': 429 }, failed('rate limit exceeded')), docs('rejected')],
    [
      'agentgateway: 504',
      gateway({ 'http.status': 504 }, failed('request timeout')),
      docs('timeout', 'timeouts', 'toolErrors'),
    ],
    ['ToolHive: 200', toolHive(200, {}, { status: { code: 1 } }), docs('ok', ...ALL)],
    ['ToolHive: 401', toolHive(401), docs('caller_error')],
    ['ToolHive: 403', toolHive(403), docs('caller_error')],
    ['ToolHive: 429', toolHive(429), docs('rejected')],
    ['ToolHive: 502', toolHive(502, { 'error.type': '502' }, failed('HTTP 502')), docs('error', ...ALL)],
    [
      "ToolHive: a virtual server's call",
      build(
        '',
        'vmcp',
        { ...CALL, 'target.workload_name': 'docs' },
        { kind: 3, ...failed('post: context deadline exceeded') },
      ),
      docs('client_timeout', 'timeouts', 'toolErrors'),
    ],
    ['mcp-go: a success', goServer(), docs('ok', 'timeouts')],
    ['mcp-go: isError', goServer(failed('tool returned error result')), docs('error', 'timeouts')],
    [
      "mcp-go: a query's deadline",
      goServer(failed('query: context deadline exceeded')),
      docs('error', 'timeouts'),
    ],
    ['mcp-go: a cancel', goServer(failed('context canceled')), docs('cancelled', 'timeouts')],
    [
      'mcp-go: an unknown tool',
      goServer(failed("tool 'x' not found: tool not found"), ''),
      docs('caller_error'),
    ],
    [
      "mcp-go: a caller's deadline",
      goClient(failed('transport error: context deadline exceeded')),
      unnamed('client_timeout', 'toolErrors'),
    ],
    ["mcp-go: a caller's mistake", goClient(failed('invalid params: no')), unnamed('caller_error')],
    [
      "mcp-go: a server's deadline, at its caller",
      goClient(failed('internal error: context deadline exceeded')),
      unnamed('error', 'toolErrors'),
    ],
    ['Spring AI: a success', spring('{"type":"object"}'), unnamed('ok', 'timeouts', 'toolErrors')],
    [
      'Spring AI: a JSON-RPC error',
      spring('{"type":"object"}', failed('no')),
      unnamed('error', 'timeouts', 'toolErrors'),
    ],
    [
      'Traceloop in a FastMCP 2 server',
      traceloop(
        'opentelemetry.instrumentation.mcp.instrumentation',
        { 'traceloop.workflow.name': 'docs.mcp' },
        { status: { code: 1 } },
      ),
      docs('ok', 'timeouts'),
    ],
    [
      "C#'s client within an agent's span",
      build('Experimental.Microsoft.Extensions.AI', 'agent', CALL, { kind: 1, name: 'execute_tool search' }),
      unnamed('ok'),
    ],
  ])('reads %s', async (_, given, expected) => {
    await send(given);
    expect(await fleet()).toEqual(expected);
  });

  test('spans that are no calls list no server', async () => {
    const given = [
      outbound('Policy', { 'gen_ai.tool.name': undefined, 'grpc.status': 0 }),
      outbound('Policy', { 'gen_ai.tool.name': undefined, 'mcp.target': undefined }),
      toolHive(202),
      build('mcp', 'docs', { 'mcp.tool.name': 'search' }, { kind: 1, name: 'tool.search' }),
      spring('{\n  "$schema" : "https://json-schema.org/draft/2020-12/schema"\n}'),
      traceloop('opentelemetry.instrumentation.langchain'),
      build(
        'pydantic-ai',
        'agent',
        { 'logfire.span_type': 'span', 'gen_ai.tool.name': 'search' },
        { kind: 1 },
      ),
      logfire('MCP client handle request: ping'),
      logfire('MCP server handle request: tools/call', 'pending_span'),
      build('@modelcontextprotocol/client', 'host', { 'mcp.method.name': 'ping' }),
      ...['sampling/createMessage', 'elicitation/create', 'roots/list'].map((method) =>
        build('Experimental.ModelContextProtocol', 'host', { 'mcp.method.name': method }),
      ),
    ];
    await send(...given);
    expect(await store.fleet()).toMatchObject({
      servers: [],
      ingest: { accepted: 0, ignored: given.length },
    });
  });

  test("a gateway's version is not the server's", async () => {
    await send(gateway(), toolHive(200), gateway({ 'mcp.target': undefined }));
    expect((await store.fleet()).servers.map(({ version }) => version)).toEqual([null, null]);
  });

  /** Sends a call's spans one by one, and then another call's in the opposite order. */
  async function sendBothWays(make) {
    for (const order of [(all) => all, (all) => all.toReversed()]) {
      const [traceId, spanId] = [id(16), id(8)];
      await send(...order(make({ traceId, spanId }, { traceId, parentSpanId: spanId })));
    }
  }

  test("agentgateway's call lasts until its answer has ended, whatever its own requests say", async () => {
    await sendBothWays((parent, child) => [
      gateway({}, { ms: 900, ...parent }),
      outbound('Policy', { 'grpc.status': 0 }, child),
      outbound('Primary', {}, { ms: 3, ...child }),
    ]);
    expect(await fleet()).toEqual({ docs: [{ ok: 2 }, 'timeouts', 'toolErrors'] });
    expect(await store.server()).toMatchObject({ meanMs: 900 });
  });

  test('ToolHive and its server, both children of the caller, are one call', async () => {
    await sendBothWays((parent, child) => [
      build('', 'agent', CALL, { kind: 3, ...parent }),
      toolHive(200, { 'mcp.server.name': 'route' }, child),
      build('', 'docs', { ...CALL, 'error.type': 'tool_error' }, child),
    ]);
    expect(await fleet()).toEqual({ docs: [{ error: 2 }] });
  });

  test("Sentry's span and that of 0.1.0's shim are one call, and a call to another server is not", async () => {
    const sentry = { ...CALL, 'sentry.op': 'mcp.server', 'mcp.server.name': 'docs' };
    for (const name of ['docs', 'other']) {
      await sendBothWays((parent, child) => [
        build('', 'node', sentry, { kind: 1, ...parent }),
        build('', name, { ...CALL, 'tailwatch.server.name': name, 'tailwatch.outcome': 'ok' }, child),
      ]);
    }
    expect(await fleet()).toEqual({ docs: [{ ok: 4 }, 'timeouts'], other: [{ ok: 2 }] });
  });

  test("Logfire's long result is still read as a failure", async () => {
    const values = {
      'logfire.span_type': 'span',
      request: JSON.stringify({ params: { name: 'search', arguments: { text: 'x'.repeat(9_000) } } }),
      response: JSON.stringify({ content: [{ text: 'x'.repeat(9_000) }], isError: true }),
    };
    const body = ProtobufTraceSerializer.serializeRequest([
      {
        name: 'MCP server handle request: tools/call',
        kind: 0,
        spanContext: () => ({ traceId: id(16), spanId: id(8) }),
        startTime: [end / 1_000, 0],
        endTime: [end / 1_000, 1],
        status: { code: 0 },
        attributes: values,
        events: [],
        links: [],
        resource: resourceFromAttributes({ 'service.name': 'docs' }),
        instrumentationScope: { name: 'logfire.mcp' },
      },
    ]);
    await store.post(body, PROTOBUF);
    expect((await store.server()).tools).toMatchObject([{ name: 'search', outcomes: { error: 1 } }]);
  });
});
