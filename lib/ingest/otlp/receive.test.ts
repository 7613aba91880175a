import { gzipSync } from 'node:zlib';
import { drizzle } from 'drizzle-orm/pglite';
import protobuf from 'protobufjs';
import { beforeEach, expect, test } from 'vitest';
import { postTo, statusIn } from '../../../test/support/post';
import { many, request, span } from '../../../test/support/spans';
import { LIMITS } from '../../model/limits';
import { Ingest } from '../queue';

const PROTOBUF = { 'content-type': 'application/x-protobuf' };
const GZIP = { 'content-encoding': 'gzip' };
const nested = (field, bytes) =>
  protobuf.Writer.create()
    .uint32((field << 3) | 2)
    .bytes(bytes)
    .finish();

// None of these requests may get as far as a database.
const stalledIngest = (now) =>
  new Ingest(
    { ingestDb: drizzle({ client: { query: () => new Promise(() => {}) } }), ping: async () => {} },
    now,
    () => {},
  );
let stalled;
beforeEach(() => {
  stalled = stalledIngest(Date.now);
});

const post = (body, headers) => postTo(stalled, body, headers, Date.now);

const endless = () =>
  new ReadableStream({ pull: (controller) => controller.enqueue(new Uint8Array(1 << 20)) });

test.each([
  ['broken JSON', () => '{"resourceSpans": [', {}, 400, 'not an OTLP trace request'],
  ['JSON of another shape', () => '{"resourceSpans": 1}', {}, 400, 'resourceSpans must be an array'],
  ['deep nesting', () => '['.repeat(5_000_000), {}, 400, 'nested at most 200 levels'],
  ['broken gzip', () => 'plain', GZIP, 400, 'not valid gzip'],
  ['a body without end', endless, {}, 413, 'limit of 64 MiB'],
  [
    'a body that unzips too far',
    () => gzipSync(Buffer.alloc(LIMITS.bodyBytes + 1)),
    GZIP,
    413,
    'once unzipped',
  ],
  [
    'too many spans',
    () => JSON.stringify(request(Array.from({ length: 50_001 }, () => ({})))),
    {},
    413,
    'at most 50,000 spans',
  ],
  [
    'millions of JSON values',
    () => `{"a":[${'{},'.repeat(3_000_000)}{}]}`,
    {},
    413,
    'at most 6,000,000 JSON values',
  ],
  [
    'millions of events',
    () => nested(1, nested(2, nested(2, Buffer.alloc(3_000_002, 'Z\0')))),
    PROTOBUF,
    413,
    'at most 1,500,000 attributes and events',
  ],
  ['metrics', () => '{"resourceMetrics":[{}]}', {}, 400, 'the body has resourceMetrics'],
  ["protobuf's own names", () => '{"resource_spans":[{}]}', {}, 400, 'the body has resource_spans'],
  [
    'an outdated OTLP',
    () => '{"resourceSpans":[{"instrumentationLibrarySpans":[]}]}',
    {},
    400,
    'the body has instrumentationLibrarySpans',
  ],
  ['a form post', () => '{}', { 'content-type': 'text/plain' }, 415, 'Content-Type must be'],
  ['another compression', () => '{}', { 'content-encoding': 'br' }, 415, 'must be gzip'],
  ['broken protobuf', () => Uint8Array.of(0x0a, 0x7f), PROTOBUF, 400, 'not an OTLP trace request'],
  ['JSON sent as protobuf', () => '{"resourceSpans":[]}', PROTOBUF, 400, 'not an OTLP trace request'],
  [
    'groups nested without end',
    () => Buffer.alloc(1_000_000, 0x1b),
    PROTOBUF,
    400,
    'not an OTLP trace request',
  ],
  [
    'millions of empty spans',
    () => nested(1, nested(2, Buffer.alloc(8_000_000, '\x12\0'))),
    PROTOBUF,
    413,
    'at most 50,000 spans',
  ],
])('%s is refused with its cause', async (_, body, headers, status, cause) => {
  const response = await post(body(), headers);
  const answer = await statusIn(response);
  expect(answer.encoding).toBe(headers === PROTOBUF ? 'protobuf' : 'json');
  expect([response.status, answer.code]).toEqual([status, 3]);
  expect(answer.message).toContain(cause);
});

test.each([
  ['', {}, '{}'],
  ['{}', {}, '{}'],
  [`{"note": "${'[\\"'.repeat(500)}"}`, {}, '{}'],
  ['', PROTOBUF, ''],
])('a request without spans is a success (%#)', async (body, headers, answer) => {
  const response = await post(body, headers);
  expect([response.status, await response.text()]).toEqual([200, answer]);
});

test('a full queue sheds load with a 429', async () => {
  void stalled.submit({ items: [], sources: [], rejections: Array.from({ length: LIMITS.queuedSpans }) });
  const response = await post(JSON.stringify(request([span({ end: Date.now() })])));
  expect([response.status, response.headers.get('retry-after')]).toEqual([429, '1']);
});

test('the wait for a turn to be decoded counts as lag, also behind a later request', async () => {
  let now = Date.now();
  const ingest = stalledIngest(() => now);
  const send = (count, clock) =>
    void postTo(ingest, JSON.stringify(request(many(count, { end: now }))), {}, clock);
  send(1, () => now);
  await expect.poll(() => ingest.lag).toEqual({ queuedSpans: 1, worstMs: null });
  const arrival = now;
  now += 5_000;
  send(1, () => now);
  await expect.poll(() => ingest.lag).toEqual({ queuedSpans: 2, worstMs: 0 });

  // The clock is read when a request begins, and again when its body is in.
  const readings = [arrival, arrival];
  send(500, () => readings.shift() ?? now);
  await expect.poll(() => ingest.lag).toEqual({ queuedSpans: 502, worstMs: 5_000 });
  expect(ingest.isBehind).toBe(true);
});
