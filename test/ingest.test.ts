import { readFileSync } from 'node:fs';
import { gzipSync } from 'node:zlib';
import { ProtobufTraceSerializer } from '@opentelemetry/otlp-transformer';
import protobuf from 'protobufjs';
import { describe, expect, test } from 'vitest';
import { rootCause } from '../lib/model/errors';
import { LIMITS } from '../lib/model/limits';
import { DAY, HOUR, MINUTE } from '../lib/model/time';
import { SENT_AT_HEADER } from '../protocol/endpoint';
import { attributes, group, id, many, request, span, heartbeat } from './support/spans';
import { ENGINES, NOW, occurred, useStore } from './support/store';

const end = NOW - 1_000;
const PROTOBUF = { 'content-type': 'application/x-protobuf' };
const SHIM = { 'tailwatch.server.name': 'docs' };
const sample = (file) => [
  readFileSync(new URL(`samples/${file}`, import.meta.url)),
  file.endsWith('.pb') ? PROTOBUF : {},
];
const nested = (field, bytes) =>
  protobuf.Writer.create()
    .uint32((field << 3) | 2)
    .bytes(bytes)
    .finish();

describe.each(ENGINES)('on %s', (engine) => {
  const store = useStore(engine);

  test('payloads and credentials in foreign spans are not stored', async () => {
    for (const file of ['fastmcp/server.pb', 'fastmcp/client.pb', 'traceloop/client.json'])
      await store.post(...sample(file));
    const payloads = { 'gen_ai.tool.call.arguments': 'MARKER', 'gen_ai.tool.call.result': 'MARKER' };
    await store.send([
      span({
        end,
        with: { ...payloads, 'error.type': 'tool_error' },
        status: { code: 2, message: 'MARKER' },
      }),
      span({
        end,
        status: { code: 2, message: 'denied: password=MARKER' },
        with: { ...SHIM, 'tailwatch.client.name': 'https://a:MARKER@b' },
      }),
      span({
        end,
        status: { code: 2 },
        with: SHIM,
        events: [
          { name: 'exception', attributes: attributes({ 'exception.message': 'bad key sk-MARKER12345' }) },
        ],
      }),
      span({ end, status: { code: 2, message: "no user 'MARKER' in /home/MARKER" } }),
      span({ end, with: { 'error.type': 'no user MARKER' } }),
    ]);
    const dump = await store.dump();
    expect(dump).toContain('password=[redacted]');
    expect(dump).toContain('bad key [redacted]');
    expect(dump).toContain('no user … in …');
    expect(dump).not.toContain('MARKER');
    expect((await store.server('reports', 'range=24h')).calls).toBe(12);
  });

  test('gzip, any letter case, numbers for 64-bit values and unknown fields give the same span', async () => {
    const clean = span({ end });
    const messy = {
      ...clean,
      traceId: clean.traceId.toUpperCase(),
      spanId: clean.spanId.toUpperCase(),
      kind: 'SPAN_KIND_SERVER',
      endTimeUnixNano: Number(clean.endTimeUnixNano),
      attributes: [
        ...clean.attributes,
        { key: 'odd', value: { doubleValue: null } },
        { key: 'list', value: { arrayValue: {} } },
      ],
      status: null,
      novelty: 1,
    };
    const headers = { 'content-type': 'Application/JSON; charset=utf-8', 'content-encoding': 'GZIP' };
    const response = await store.post(
      gzipSync(`\ufeff${JSON.stringify(request([messy], ' docs '), null, 2).replaceAll('\n', '\r\n')}`),
      headers,
    );
    expect(await response.json()).toEqual({});
    expect((await store.server()).calls).toBe(1);
    await store.send([clean, clean]);
    expect(occurred(await store.server())).toEqual({ ok: 1 });
  });

  test('a large body is read on another thread, with its senders, its rejections and a wrong clock', async () => {
    const behind = NOW - 3_600_000;
    const spans = [...many(3_500, { end: behind }), span({ end: behind, traceId: 'short' })];
    const body = JSON.stringify({ resourceSpans: [group(spans), group(many(1, { end: behind }), 'mail')] });
    expect(body.length).toBeGreaterThan(2 ** 20);
    const response = await store.post(gzipSync(body), {
      'content-encoding': 'gzip',
      [SENT_AT_HEADER]: String(behind),
    });
    expect((await response.json()).partialSuccess).toMatchObject({
      errorMessage: expect.stringContaining('trace id'),
    });
    expect((await store.server('docs', 'range=5m')).calls).toBe(3_500);
    expect(await store.rows('select service, accepted::int, rejected::int from sources order by 1')).toEqual([
      { service: 'docs', accepted: 3_500, rejected: 1 },
      { service: 'mail', accepted: 1, rejected: 0 },
    ]);
  });

  test('one bad span costs only itself', async () => {
    const bad = [
      span({ end, traceId: 'xyz' }),
      span({ end, spanId: '0000000000000000' }),
      span({ end, startTimeUnixNano: undefined }),
      span({ end, ms: -5 }),
      span({ end: NOW + 2 * HOUR }),
      span({ end: NOW / 1_000 }),
      span({ end, attributes: 'nonsense' }),
      span({ end, with: { 'tailwatch.server.name': 'x'.repeat(201) } }),
      42,
    ];
    const awkward = span({
      end,
      tool: 'a\0"b\\\ud800{},NULL',
      spanId: 'ffffffffffffffff',
      with: { 'tailwatch.limit_ms': 1e300, 'tailwatch.progress.first_ms': 1e-300 },
    });
    const { partialSuccess } = await store.send([
      ...bad,
      awkward,
      { ...span({ end }), attributes: attributes({ 'http.route': '/' }) },
    ]);
    expect(partialSuccess.rejectedSpans).toBe('9');
    expect(partialSuccess.errorMessage).toMatch(
      /trace id.*span id.*missing.*before it starts.*clock.*nanoseconds.*decoded.*200 characters/,
    );
    expect((await store.server()).tools).toMatchObject([
      { name: 'a "b\\\ufffd{},NULL', calls: 1, limitMs: null },
    ]);
    expect((await store.fleet()).ingest).toMatchObject({ accepted: 1, ignored: 1, rejected: 9 });
  });

  test('a start in another unit is refused, and a call of days is not', async () => {
    const starts = [end / 1_000, end, end * 1_000, 5e12].map((start) => String(Math.round(start)));
    const { partialSuccess } = await store.send([
      ...starts.map((startTimeUnixNano) => span({ end, startTimeUnixNano })),
      span({ end, ms: 2 * DAY }),
    ]);
    expect(partialSuccess.errorMessage).toBe(
      '4 spans: the span lasts over 7 days: its start must be in nanoseconds too',
    );
    expect(await store.server()).toMatchObject({ calls: 1, meanMs: 2 * DAY });
  });

  test('a broken protobuf span is reported in protobuf, and its neighbours are kept', async () => {
    const [good] = sample('typescript-stateless-http/server.pb');
    const broken = nested(1, nested(2, nested(2, Uint8Array.of(0x0a, 0x7f))));
    const response = await store.post(gzipSync(Buffer.concat([broken, good])), {
      ...PROTOBUF,
      'content-encoding': 'gzip',
    });
    expect(response.headers.get('content-type')).toBe('application/x-protobuf');
    expect(ProtobufTraceSerializer.deserializeResponse(new Uint8Array(await response.arrayBuffer()))).toEqual(
      {
        partialSuccess: { rejectedSpans: 1, errorMessage: '1 span: the span cannot be decoded' },
      },
    );
    expect((await store.server('billing', 'range=24h')).calls).toBe(12);
  });

  test('a clock that runs ahead neither hides a call nor makes its resend count', async () => {
    const early = span({ end: NOW + 10 * MINUTE });
    await store.send([early]);
    store.now += 2 * MINUTE;
    await store.send([early]);
    expect((await store.server()).calls).toBe(1);
  });

  test('a span older than the raw calls still counts, once', async () => {
    const old = span({ end: NOW - 30 * DAY });
    await store.send([old]);
    store.now += 2 * DAY;
    await store.send([old]);
    expect((await store.server('docs', 'range=40d')).calls).toBe(1);
  });

  test('invented tool names fold into one, and cannot crowd out real tools', async () => {
    const unknown = { 'rpc.response.status_code': '-32602' };
    await store.send([
      span({ end, with: unknown }),
      span({ end }),
      ...many(5, (at) => ({ end, tool: `guess${at}`, with: unknown })),
    ]);
    expect((await store.server()).tools.map(({ name, calls }) => [name, calls]).toSorted()).toEqual([
      ['(other)', 5],
      ['search', 2],
    ]);

    await store.send(many(600, (at) => ({ end, tool: `failing${at}`, status: { code: 2 } })));
    await store.send(many(600, (at) => ({ end, tool: `real${at}` })));
    const { tools, calls } = await store.server();
    expect(tools).toHaveLength(LIMITS.toolsPerServer + 1);
    expect(tools.filter(({ name }) => name.startsWith('real'))).toHaveLength(250);
    expect([calls, tools.reduce((sum, tool) => sum + tool.calls, 0)]).toEqual([1_207, 1_207]);
  });

  test('servers past the limit are rejected, and known ones go on', async () => {
    const resourceSpans = Array.from({ length: LIMITS.servers + 3 }, (_, at) =>
      group([span({ end })], `server${at}`),
    );
    const { partialSuccess } = await (await store.post(JSON.stringify({ resourceSpans }))).json();
    expect(partialSuccess).toEqual({
      rejectedSpans: '3',
      errorMessage: '3 spans: the fleet has reached its limit of 1,000 servers',
    });
    expect(await store.send([span({ end })], 'server0')).toEqual({});
  });

  test('many writers with overlapping batches keep exact counts', async () => {
    const traces = Array.from({ length: 20 }, () => id(16));
    const pairs = Array.from({ length: 200 }, (_, at) => {
      const caller = span({
        end,
        traceId: traces[at % 20],
        kind: 3,
        with: { 'error.type': at % 4 ? undefined : 'timeout' },
      });
      return [
        caller,
        span({
          end: end - (at % 3) * MINUTE,
          traceId: caller.traceId,
          parentSpanId: caller.spanId,
          tool: `t${at % 7}`,
        }),
      ];
    });
    const writers = [store.ingest, store.newIngest(), store.newIngest()];
    const posts = [0, 1, 1, 0].flatMap((side, round) =>
      Array.from({ length: 10 }, (_, part) => {
        const spans = pairs.slice(part * 20, part * 20 + 20).map((pair) => pair[side]);
        return store.post(JSON.stringify(request(spans)), {}, writers[(round + part) % 3]);
      }),
    );
    expect(new Set((await Promise.all(posts)).map(({ status }) => status))).toEqual(new Set([200]));
    for (const range of ['1h', '24h', '90d']) {
      expect(occurred(await store.server('docs', `range=${range}`))).toEqual({ ok: 150, client_timeout: 50 });
    }
  });

  test('a statement that fails among those sent together leaves nothing of its transaction', async () => {
    await store.send([heartbeat({ end: store.now, sequence: 1 }), span({ end: store.now, outcome: 'ok' })]);
    const before = await store.dump();
    const body = JSON.stringify(
      request([
        heartbeat({ end: store.now, sequence: 2 }),
        ...many(600, (at) => ({ end: store.now, ms: at })),
      ]),
    );
    await store.rows("alter table totals add constraint few check (key <> 'ok' or value < 99)");
    const { status } = await store
      .post(body)
      .finally(() => store.rows('alter table totals drop constraint few'));
    expect(status).toBe(503);
    expect(rootCause(store.errors[0])).toContain('"few"');
    expect(await store.dump()).toBe(before);
  });

  test("a bug that one request meets is not called an outage, and costs no other request's spans", async () => {
    await store.rows("alter table spans add constraint bug check (outcome <> 'lost')");
    const answers = await Promise.all(
      ['ok', 'lost', 'ok'].map((outcome) => store.post(JSON.stringify(request([span({ end, outcome })])))),
    ).finally(() => store.rows('alter table spans drop constraint bug'));
    expect(answers.map(({ status }) => status)).toEqual([200, 503, 200]);
    expect((await answers[1].json()).message).toContain('a fault of its own');
    expect((await store.server()).calls).toBe(2);
  });

  test('a database fault is a 503 that exporters retry, and the retry counts once', async () => {
    const body = JSON.stringify(request([span({ end })]));
    await store.rows('alter table sources rename to away');
    const refused = await store.post(body);
    await store.rows('alter table away rename to sources');
    expect([refused.status, refused.headers.get('retry-after')]).toEqual([503, '1']);
    expect((await store.post(body)).status).toBe(200);
    expect((await store.server()).calls).toBe(1);
  });
});
