import { expect, test } from 'vitest';
import { resolveDestination } from './destination';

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

test('a gRPC endpoint is passed over', () => {
  const env = { OTEL_EXPORTER_OTLP_ENDPOINT: 'http://collector:4317', OTEL_EXPORTER_OTLP_PROTOCOL: 'grpc' };
  expect(resolveDestination({}, env).url).toBe('http://127.0.0.1:4318/v1/traces');
});
