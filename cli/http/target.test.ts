import { expect, test } from 'vitest';
import { targetOf } from './target';

function target(route, type, dev) {
  const [method, url] = route.split(' ');
  return targetOf({ method, url, headers: { 'content-type': type && `application/${type}` } }, dev);
}

test.each([
  ['POST /v1/traces', 'json', 'export', ['ingest']],
  ['POST /', 'json', 'export', ['ingest']],
  ['POST /metrics', '', 'export', ['ingest']],
  ['POST /api/v1/rules', 'x-protobuf', 'export', ['ingest']],
  ['POST /api/v1/traces', 'json', 'export', ['ingest']],
  ['DELETE /api/v1/aliases/logs', 'json', 'route', []],
  ['POST /sign-in', 'json', 'route', 'anyone'],
  ['POST /mcp', 'json', 'route', ['read']],
  ['HEAD /api/v1/servers?range=1h', '', 'route', ['read']],
  ['POST /api/v1/servers', 'json', 'wrong-method', []],
  ['POST /status', '', 'unknown', []],
  ['GET /api/v1/%74okens', '', 'next', []],
])('%s of type %j is a target of the kind %s', (route, type, kind, scopes) => {
  expect(target(route, type)).toMatchObject({ kind, scopes });
});

test.each(['a/b', '100%', '%2F', ':name', '*', '__proto__', '写真 ?#'])(
  '%j reaches a handler as it is',
  (name) => {
    const encoded = encodeURIComponent(name).replace('%3A', ':');
    expect(target(`GET /api/v1/servers/${encoded}/tools/${encoded}`).params).toEqual({ name, tool: name });
  },
);

test("Next's own POSTs reach it only in development, and protobuf never does", () => {
  const route = 'POST /__nextjs_original-stack-frames';
  expect(target(route, 'json', true)).toMatchObject({ kind: 'next', scopes: [] });
  expect(target(route, 'json', false).kind).toBe('export');
  expect(target(route, 'x-protobuf', true).kind).toBe('export');
});
