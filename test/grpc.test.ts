import { execFile, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { connect, constants } from 'node:http2';
import { promisify } from 'node:util';
import { gzipSync } from 'node:zlib';
import { Client, credentials, Metadata, status } from '@grpc/grpc-js';
import { OTLPTraceExporter } from '@opentelemetry/exporter-trace-otlp-grpc';
import { ProtobufTraceSerializer } from '@opentelemetry/otlp-transformer';
import protobuf from 'protobufjs';
import { expect, onTestFinished, test, vi } from 'vitest';
import { listenForGrpc } from '../cli/http/listen-grpc';
import { EXPORT_METHOD } from '../lib/ingest/otlp/grpc';
import { LIMITS } from '../lib/model/limits';
import { TokenCache } from '../lib/store/access/token-cache';
import { createToken } from '../lib/store/access/tokens';
import { calls, exportWith } from './support/sdk-spans';
import { hasPython, PYTHON, PYTHON_ENV } from './support/python';
import { ENGINES, useStore } from './support/store';

const store = useStore(ENGINES.at(-1));

const { root } = protobuf.parse(`syntax = "proto3";
  message Status { int32 code = 1; string message = 2; repeated Any details = 3; }
  message Any { string type = 1; RetryInfo value = 2; }
  message RetryInfo { Duration delay = 1; }
  message Duration { int32 seconds = 1; }`);

const message = (...startTimes) =>
  Buffer.from(ProtobufTraceSerializer.serializeRequest(calls(...startTimes)));

/** A field that a reader skips. */
const padding = (bytes) => protobuf.Writer.create().uint32(0x7a).bytes(Buffer.alloc(bytes)).finish();

function framed(bytes, flag = 0, length = bytes.length) {
  const prefix = Buffer.from([flag, 0, 0, 0, 0]);
  prefix.writeUInt32BE(length, 1);
  return Buffer.concat([prefix, bytes]);
}

const same = (bytes) => bytes;

async function listen({ tokens, grpcPort = 0 } = {}) {
  store.now = Date.now();
  const receiver = {
    ingest: store.ingest,
    now: () => store.now,
    ping: async () => {},
    report: (error) => store.errors.push(error),
  };
  const listener = await listenForGrpc({ host: '127.0.0.1', grpcPort }, receiver, tokens);
  onTestFinished(() => listener.close());
  const address = `127.0.0.1:${listener.state.port}`;
  let client;
  /** Calls with gRPC's own client. */
  const call = (bytes, { token, method = EXPORT_METHOD } = {}) =>
    new Promise((resolve) => {
      client ??= new Client(address, credentials.createInsecure());
      const metadata = Metadata.fromHttp2Headers(token ? { authorization: `Bearer ${token}` } : {});
      client.makeUnaryRequest(method, same, same, bytes, metadata, (error, answer) =>
        resolve(error ?? { code: status.OK, answer }),
      );
    });
  /** Opens a call by hand, for what no real client would send. */
  const open = (headers) => {
    const session = connect(`http://${address}`);
    onTestFinished(() => session.destroy());
    const head = { ':method': 'POST', ':path': EXPORT_METHOD, 'content-type': 'application/grpc' };
    return session.request({ ...head, ...headers }).on('error', () => {});
  };
  onTestFinished(() => client?.close());
  return { ...listener, url: `http://${address}`, call, open };
}

const stored = async () => (await store.rows('select from spans')).length;

test.each(['none', 'gzip'])(
  "the JavaScript exporter's spans are stored, with compression %s",
  async (compression) => {
    const exporter = new OTLPTraceExporter({ url: (await listen()).url, compression });
    expect(await exportWith(exporter)).toEqual({ code: 0 });
    expect(await stored()).toBe(1);
    await exporter.shutdown();
  },
);

const FIND_GRPC = ['-c', 'import grpc'];
test.runIf(process.env.TAILWATCH_TEST_ALL || (hasPython && spawnSync(PYTHON, FIND_GRPC).status === 0))(
  "the Python exporter's spans are stored with its token, after it has waited as long as it was asked to",
  async () => {
    const { token } = await createToken(store.db, { name: 'python', scope: 'ingest' }, 0);
    const { url } = await listen({ tokens: new TokenCache(store.db) });
    vi.spyOn(store.ingest, 'hold').mockReturnValueOnce(false);
    const { stderr } = await promisify(execFile)(PYTHON, ['test/support/grpc-exporter.py'], {
      env: {
        ...PYTHON_ENV,
        OTEL_SERVICE_NAME: 'reports',
        OTEL_EXPORTER_OTLP_ENDPOINT: url,
        OTEL_EXPORTER_OTLP_COMPRESSION: 'gzip',
        OTEL_EXPORTER_OTLP_HEADERS: `authorization=Bearer%20${token}`,
      },
    });
    expect(stderr).toMatch(/UNAVAILABLE.*retrying in 1\.00s/);
    expect(await store.rows('select service, accepted::int from sources')).toEqual([
      { service: 'reports', accepted: 1 },
    ]);
  },
);

test('a refused span is a partial success, and a message of several megabytes that is sent twice counts once', async () => {
  const { call } = await listen();
  const bytes = Buffer.concat([message(1e12, Date.now()), padding(5e6)]);
  for (const { answer } of [await call(bytes), await call(bytes)])
    expect(ProtobufTraceSerializer.deserializeResponse(answer).partialSuccess).toEqual({
      rejectedSpans: 1,
      errorMessage: expect.stringContaining('7 days'),
    });
  expect(await stored()).toBe(1);
  expect(await call(Buffer.alloc(0))).toMatchObject({ code: status.OK });
});

test.each([
  ['overload', () => vi.spyOn(store.ingest, 'hold').mockReturnValueOnce(false)],
  ['a fault', () => vi.spyOn(store.ingest, 'submit').mockRejectedValueOnce(new Error('a bug'))],
])('%s asks for a retry, which the same connection can make', async (_, cause) => {
  const { call } = await listen();
  cause();
  const bytes = Buffer.concat([message(Date.now()), padding(5e6)]);
  const { code, metadata } = await call(bytes);
  expect(code).toBe(status.UNAVAILABLE);
  expect(root.lookupType('Status').decode(metadata.get('grpc-status-details-bin')[0]).toJSON()).toMatchObject(
    {
      code,
      details: [{ type: 'type.googleapis.com/google.rpc.RetryInfo', value: { delay: { seconds: 1 } } }],
    },
  );
  expect(await call(bytes)).toMatchObject({ code: status.OK });
});

test('a bound token is held to its servers', async () => {
  const { token } = await createToken(store.db, { name: 'other', scope: 'ingest', servers: 'other' }, 0);
  const { call } = await listen({ tokens: new TokenCache(store.db) });
  const { answer } = await call(message(Date.now()), { token });
  expect([answer.toString(), await stored()]).toEqual([
    expect.stringContaining('the token is only for other'),
    0,
  ]);
});

test('with sign-in on, only a token that may ingest gets in', async () => {
  const make = async (scope) => (await createToken(store.db, { name: scope, scope }, 0)).token;
  const tokens = [undefined, 'tw_unknown', await make('read'), await make('ingest'), await make('admin')];
  const { call } = await listen({ tokens: new TokenCache(store.db) });
  const answers = await Promise.all(tokens.map((token) => call(message(Date.now()), { token })));
  expect(answers.map(({ code }) => status[code])).toEqual([
    'UNAUTHENTICATED',
    'UNAUTHENTICATED',
    'PERMISSION_DENIED',
    'OK',
    'OK',
  ]);
  expect(answers[0].details).toContain('"Authorization: Bearer …"');
  expect(await stored()).toBe(2);
});

const GZIP = { 'grpc-encoding': 'gzip' };
const TOO_LARGE = LIMITS.bodyBytes + 1;

test.each([
  ['larger than the limit', () => framed(Buffer.alloc(1), 0, TOO_LARGE), {}, 'INVALID_ARGUMENT'],
  [
    'once unzipped',
    () => framed(gzipSync(Buffer.alloc(TOO_LARGE), { level: 1 }), 1),
    GZIP,
    'INVALID_ARGUMENT',
  ],
  ['not valid gzip', () => framed(Buffer.from('plain'), 1), GZIP, 'INVALID_ARGUMENT'],
  ['not an OTLP trace request', () => framed(Buffer.from([0x0a, 0xff])), {}, 'INVALID_ARGUMENT'],
  ['one whole message', () => Buffer.alloc(3), {}, 'INVALID_ARGUMENT'],
  ['one whole message', () => framed(message(Date.now()), 0, 9), {}, 'INVALID_ARGUMENT'],
  ['with gzip', () => framed(Buffer.alloc(1), 1), { 'grpc-encoding': 'snappy' }, 'UNIMPLEMENTED'],
  [
    'in protobuf',
    () => framed(Buffer.from('{}')),
    { 'content-type': 'application/grpc+json' },
    'UNIMPLEMENTED',
  ],
])('a bad message is refused for good, also on the status page: %s', async (words, bytes, headers, code) => {
  const [head] = await once((await listen()).open(headers).end(bytes()), 'response');
  expect([status[head['grpc-status']], head['grpc-message']]).toEqual([code, expect.stringContaining(words)]);
  await expect
    .poll(() => store.rows('select last_rejection from sources'))
    .toEqual([{ last_rejection: expect.stringContaining(words) }]);
  expect([await stored(), store.errors]).toEqual([0, []]);
});

test('other signals, other protocols and, with sign-in off, proxied calls are refused', async () => {
  const { call, open, url } = await listen();
  const method = '/opentelemetry.proto.collector.metrics.v1.MetricsService/Export';
  expect(await call(Buffer.alloc(0), { method })).toMatchObject({ code: status.UNIMPLEMENTED });
  const headOf = async (headers) =>
    (await once(open(headers).end(framed(message(Date.now()))), 'response'))[0];
  expect(await headOf({ 'content-type': 'application/json' })).toMatchObject({ ':status': 415 });
  expect(await headOf({ 'x-forwarded-for': '192.0.2.1' })).toMatchObject({ 'grpc-status': '7' });
  await expect(fetch(`${url}/v1/traces`, { method: 'POST' })).rejects.toThrow();
  await expect.poll(() => store.errors).toEqual([expect.stringContaining('HTTP/1 on the gRPC port')]);
  expect(await stored()).toBe(0);
});

test('a sender that leaves midway frees its bytes, and is no fault', async () => {
  const [hold, release] = ['hold', 'release'].map((name) => vi.spyOn(store.ingest, name));
  const stream = (await listen()).open();
  stream.write(framed(Buffer.alloc(10), 0, 100));
  await expect.poll(() => hold.mock.calls).toEqual([[10]]);
  stream.session.destroy(undefined, constants.NGHTTP2_CANCEL);
  await expect.poll(() => release.mock.calls).toEqual([[10]]);
  await store.ingest.drain();
  expect([await store.rows('select from sources'), store.errors]).toEqual([[], []]);
});

test('closing lets a call in progress commit', async () => {
  const hold = vi.spyOn(store.ingest, 'hold');
  const { open, close } = await listen();
  const [stream, bytes] = [open(), framed(message(Date.now()))];
  stream.write(bytes.subarray(0, 9));
  await expect.poll(() => hold.mock.calls.length).toBe(1);
  const closed = close();
  await once(stream.session, 'goaway');
  expect((await once(stream.end(bytes.subarray(9)).resume(), 'trailers'))[0]['grpc-status']).toBe('0');
  await closed;
  expect(await stored()).toBe(1);
});

test('it can be turned off', async () => {
  expect([(await listen({ grpcPort: 'off' })).state, store.errors]).toEqual([
    { port: null, problem: null },
    [],
  ]);
});
