import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { processWide } from '../process-wide';
import { resolveDestination } from './destination';

let stderr;
beforeEach(() => {
  processWide('warnings', () => new Set()).clear();
  stderr = vi.spyOn(console, 'error').mockImplementation(() => {});
});
afterEach(() => stderr.mockRestore());
const said = () => stderr.mock.calls.map(([, message]) => message);

test.each([
  'http://dash:4318',
  ' HTTP://Dash:4318/\r\n',
  'dash:4318',
  'http://dash:4318/v1/traces',
  'http://dash:4318/v1/traces/',
])('%j is the same endpoint', (endpoint) =>
  expect(resolveDestination({ endpoint }, {}).url).toBe('http://dash:4318/v1/traces'),
);

test('the option comes first, then TAILWATCH_ENDPOINT, then the OTLP variables, then the default', () => {
  const env = {
    TAILWATCH_ENDPOINT: 'http://b',
    OTEL_EXPORTER_OTLP_TRACES_ENDPOINT: 'http://c/exact',
    OTEL_EXPORTER_OTLP_ENDPOINT: 'http://d/base',
  };
  const urls = [resolveDestination({ endpoint: 'http://a' }, env).url];
  for (const name of Object.keys(env)) {
    urls.push(resolveDestination({}, env).url);
    env[name] = '';
  }
  urls.push(resolveDestination({}, env).url);
  expect(urls).toEqual([
    'http://a/v1/traces',
    'http://b/v1/traces',
    'http://c/exact',
    'http://d/base/v1/traces',
    'http://127.0.0.1:4318/v1/traces',
  ]);
});

test('OTLP headers go only to the endpoint that the same variables name, and the token does not follow them', () => {
  const keys = { OTEL_EXPORTER_OTLP_HEADERS: 'X-Key=a%20b', TAILWATCH_TOKEN: 'ours' };
  const vendor = { ...keys, OTEL_EXPORTER_OTLP_ENDPOINT: 'https://vendor' };
  const ours = { 'content-type': 'application/json', authorization: 'Bearer ours' };
  expect(resolveDestination({}, vendor).headers).toEqual({
    'content-type': 'application/json',
    'x-key': 'a b',
  });
  expect(resolveDestination({ endpoint: 'http://dash' }, vendor).headers).toEqual(ours);
  expect(resolveDestination({}, keys).headers).toEqual(ours);
});

test.each([
  { OTEL_EXPORTER_OTLP_PROTOCOL: 'grpc' },
  { OTEL_EXPORTER_OTLP_PROTOCOL: ' GRPC ', OTEL_EXPORTER_OTLP_ENDPOINT: 'http://collector:4317' },
  { OTEL_EXPORTER_OTLP_PROTOCOL: 'http/json', OTEL_EXPORTER_OTLP_TRACES_PROTOCOL: 'grpc' },
])('with %j spans go nowhere until an endpoint is named, and it says so once', (env) => {
  expect(resolveDestination({ endpoint: 'http://a' }, env).url).toBe('http://a/v1/traces');
  expect(resolveDestination({}, { ...env, TAILWATCH_ENDPOINT: 'http://b' }).url).toBe('http://b/v1/traces');
  expect(said()).toEqual([]);
  expect([resolveDestination({}, env), resolveDestination({}, env)]).toEqual([undefined, undefined]);
  expect(said()).toEqual([expect.stringContaining('Set TAILWATCH_ENDPOINT')]);
});

test('the protocol for traces overrides the general one', () => {
  const env = {
    OTEL_EXPORTER_OTLP_PROTOCOL: 'grpc',
    OTEL_EXPORTER_OTLP_TRACES_PROTOCOL: 'http/protobuf',
    OTEL_EXPORTER_OTLP_ENDPOINT: 'http://collector:4318',
  };
  expect(resolveDestination({}, env).url).toBe('http://collector:4318/v1/traces');
});

test.each(['true', 'TRUE', ' True\r'])('OTEL_SDK_DISABLED=%j stops the export', (OTEL_SDK_DISABLED) => {
  expect(resolveDestination({}, { OTEL_SDK_DISABLED })).toBeUndefined();
  expect(said()).toEqual([]);
  expect(resolveDestination({ endpoint: 'http://a' }, { OTEL_SDK_DISABLED })).toBeUndefined();
  expect(said()).toEqual([expect.stringContaining('OTEL_SDK_DISABLED is true')]);
});

test.each([
  ['', 0],
  ['False', 0],
  ['1', 1],
  ['yes', 1],
])('OTEL_SDK_DISABLED=%j does not', (OTEL_SDK_DISABLED, warnings) => {
  expect(resolveDestination({ endpoint: 'http://a' }, { OTEL_SDK_DISABLED }).url).toBe('http://a/v1/traces');
  expect(said()).toHaveLength(warnings);
});

test("an authority that may be a collector's is only one more for the dashboard", () => {
  const env = { OTEL_EXPORTER_OTLP_ENDPOINT: 'https://collector', OTEL_EXPORTER_OTLP_CERTIFICATE: 'ca.pem' };
  expect(resolveDestination({}, env).certificates).toEqual({ ca: 'ca.pem', keepsRoots: false });
  expect(resolveDestination({ endpoint: 'https://a' }, env).certificates).toEqual({
    ca: 'ca.pem',
    keepsRoots: true,
  });
});

test('a compression or a proxy that cannot be used is reported, without the password', () => {
  const to = (env) => resolveDestination({ endpoint: 'http://dash' }, env);
  expect(
    to({ OTEL_EXPORTER_OTLP_COMPRESSION: 'gzip', OTEL_EXPORTER_OTLP_TRACES_COMPRESSION: 'zstd' }).gzip,
  ).toBe(false);
  expect(to({ HTTP_PROXY: 'socks5://me:hunter2@proxy' })).toBeUndefined();
  expect(said()).toEqual([
    expect.stringContaining('neither gzip nor none'),
    expect.stringContaining('add dash to NO_PROXY'),
  ]);
  expect(said().join()).not.toContain('hunter2');
});
