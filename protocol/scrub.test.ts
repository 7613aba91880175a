import fc from 'fast-check';
import { expect, test } from 'vitest';
import { check } from '../test/support/properties';
import { scrub, withoutArguments } from './scrub';

test.each([
  'postgres://admin:SECRET@db:5432/app refused',
  'redis://:p@SECRET@cache',
  'GET https://api.test/v1?sig=SECRET&x=1 failed',
  'GET https://api.test?sig=SECRET',
  'Authorization: Token SECRET',
  'sent bearer SECRETSECRET',
  '{"api_key": "two SECRET words", "n": 1}',
  'OPENAI_API_KEY=SECRET node server.js',
  'PASSWORD: SECRET',
  'npx server --access-token SECRET --verbose',
  'Incorrect key sk-proj-SECRET1234',
  'ghp_SECRET1234567890',
  'eyJhbGciOiJIUzI1NiJ9.SECRET.abc',
  '-----BEGIN RSA PRIVATE KEY-----\nSECRET\n',
  'key a1b2c3d4e5f6a7b8c9d0SECRET1234',
  'Authorization: SECRET',
  'Authorization: Digest username="a", nonce="SECRET", response="SECRET"',
  'Authorization: AWS4-HMAC-SHA256 Credential=SECRET/s3, SignedHeaders=host;range, Signature=SECRET',
  'Authorization: Token token="SECRET"',
  '{"authorization":"Custom two SECRET"}',
  "Headers([(b'authorization', b'Basic SECRET'), (b'x-api-key', b'SECRET')])",
  'Cookie: theme=dark; flag; sid=SECRET; other="SECRET"',
  "cookies={'a': 'b', 'sid': 'SECRET'}",
  "{ 'set-cookie': [ 'a=b; Path=/', 'sid=SECRET' ] }",
  String.raw`{"body":"{\"password\":\"two SECRET\"}"}`,
  String.raw`{"password":"a\"SECRET"}`,
  "Map(1) { 'token' => 'SECRET' }",
  '<Password>SECRET</Password>',
  'Server=db;Pwd={a;SECRET};Encrypt=yes',
  'postgres://admin:a/SECRET@db/app',
  'dial app:SECRET@tcp(db:3306)/shop',
  'next=https%3A%2F%2Fadmin%3ASECRET%40db',
  'body password%3DSECRET',
  'curl -u admin:SECRET https://api.test',
  "Command '['deploy', '--password', 'SECRET']' returned 1",
  `${' '.repeat(980)}postgres://a:SECRET-and-more@db`,
])('%j loses its credential, and scrubbing it again changes nothing', (text) => {
  expect(scrub(text)).not.toContain('SECRET');
  expect(scrub(scrub(text))).toBe(scrub(text));
});

const UUID = '3f2b8c1e-9a47-4d05-b6e3-71c0d8a95f24';
const HEX = '4bf92f3577b34da6a3ce929d0e0e4736';

test.each([
  'page 4 of 10',
  'Failed to refresh token: connection refused',
  'invalid signature: timestamp too old',
  'Unexpected token: < in JSON',
  'app@1.2.3-beta.4 failed in Outer$Inner#method(first)',
  'HTTP 402 insufficient_credits',
  'Basic validation failed',
  'Bearer authentication is required',
  '1,200 tokens: done',
  'max_tokens: 4096 is above the limit',
  '{"token": null, "password": ""}',
  'https://api.test/v1/items timed out',
  '写真 🎵',
  'a token is needed, as "Authorization: Bearer …". The shim and the command read TAILWATCH_TOKEN',
  'send Authorization: Bearer <token> with each request',
  // Paths.
  "ENOENT: no such file or directory, open '/home/app/.config/tailwatch/settings.json'",
  '/usr/lib/x86_64-linux-gnu/libssl.so.3: version OPENSSL_3.2.0 not found',
  'File "/opt/venv/lib/python3.12/site-packages/urllib3/connectionpool.py", line 793',
  String.raw`C:\Users\Jo\AppData\Local\Temp\report_2026Q3_final.xlsx is locked`,
  'EACCES: /tmp/tailwatch-Ab3xQz/data.json',
  'http://localhost:3000/@scope/package/dist/index.js',
  'GET https://api.example.test/v2/accounts/48213/invoices/2026-09/lineItems gave 404',
  's3://reports-prod-eu-west-1/exports/2026/09/14/part-00017.snappy.parquet',
  'https://example.test/wiki/%E5%86%99%E7%9C%9F%E5%86%99%E7%9C%9F%E5%86%99%E7%9C%9F',
  // Ids.
  `GET /v1/orders/${UUID}/items gave 404`,
  `job ${UUID.toUpperCase()} was not found`,
  `Key (id)=(${UUID}) already exists`,
  'message 1187654321098765432 is gone',
  'HEAD is now at 9fceb02, after a1b2c3d4e5f6',
  `commit ${HEX}0a1b2c3d is not on main`,
  `image app@sha256:${HEX}${HEX} is missing`,
  `trace_id=${HEX} span_id=00f067aa0ba902b7`,
  `traceparent: 00-${HEX}-00f067aa0ba902b7-01`,
  '{"request_id":"req_7Hq2ZkX9vB4mT1cWp8LdY3"}',
  'AccessDenied (Request ID: 4K7QZ2XW9B1M8T3V)',
  'pod checkout-api-7d9f8b6c5d-x2k4q was evicted',
  'instance i-0a1b2c3d is stopping',
  '<Worker object at 0x00007f3a5c0b1d90>',
  // Hosts.
  'getaddrinfo ENOTFOUND ip-10-0-12-187.eu-central-1.compute.internal',
  'connect ECONNREFUSED postgres-0.postgres-headless.default.svc.cluster.local:5432',
  'connect ETIMEDOUT [2001:db8:85a3::8a2e:370:7334]:443',
  // Identifiers.
  'ProvisionedThroughputExceededException: slow down',
  "Cannot read properties of undefined (reading 'getBoundingClientRect')",
  'ERR_SSL_TLSV1_ALERT_UNKNOWN_CA, UNABLE_TO_VERIFY_LEAF_SIGNATURE',
  'TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256 is not allowed',
  'violates constraint "pk_customer_orders" and "order_items_product_id_fkey"',
  'npm_config_registry and hf_hub_download',
  'org.springframework.beans.factory.UnsatisfiedDependencyException',
  'com.fasterxml.jackson.databind.exc.MismatchedInputException',
  'software.amazon.awssdk.services.s3.model.NoSuchKeyException',
  'OAuth2AuthenticationException in convertUtf8ToBase64String',
  'XMLHttpRequestUpload is not defined',
  // Versions, times and numbers.
  'needs 1.24.0-beta.3+build.20260914, not 5.15.0-1057-azure',
  'from 2026-09-14T07:27:48.123Z to 20260914T082748Z',
  'see /root/.npm/_logs/2026-09-14T07_27_48_123Z-debug-0.log',
  'took 1789372068123456789ns, off by 1.2345678901234567e-05',
  // Names of clients and servers.
  'mcp-server-sequential-thinking',
  'server-everything@2026.8.31',
  'Visual Studio Code - Insiders',
  'awslabs.aws-documentation-mcp-server',
  'k8s-mcp-server-linux-amd64',
  'weather-0.0.1-SNAPSHOT.jar',
  'auth0-token-server',
])('%j stays as it is', (text) => expect(scrub(text)).toBe(text));

test.each([
  [
    'Authorization: Bearer abc123 was refused by api.test',
    'Authorization: [redacted] was refused by api.test',
  ],
  ['{"password":"abc"}', '{"password":[redacted]}'],
  ['sent Cookie: a=1; b=2 and got 403', 'sent Cookie: [redacted] and got 403'],
  ['{"Authorization":"Basic abc","status":401}', '{"Authorization":[redacted],"status":401}'],
  ['GET /v2/hooks/q7Zk-X9vB4_T1cWp8LdY3/send failed', 'GET /v2/hooks/[redacted]/send failed'],
  [`ENOTFOUND ${HEX}.rpc.example.test`, 'ENOTFOUND [redacted].rpc.example.test'],
  [`no report-${HEX}.pdf`, 'no report-[redacted].pdf'],
  [`Invalid API key provided: ${UUID}.`, 'Invalid API key provided: [redacted].'],
  [`${UUID} is not a valid token`, '[redacted] is not a valid token'],
  [`POST /webhooks/${UUID} failed`, 'POST /webhooks/[redacted] failed'],
])('%j loses its secret and no more', (text, expected) => expect(scrub(text)).toBe(expected));

test('scrubbing twice changes nothing, wherever the text is cut', () => {
  const pieces = fc.constantFrom(
    ...'Authorization|Cookie|Bearer |Basic |token|--key |://|trace_id|req_|[redacted]|sk-|%2F|…'.split('|'),
    ...' "\'=:;,/\\@?#.-_+'.split(''),
    UUID,
    HEX,
    'q7ZkX9vB',
    'ProvisionedThroughput',
    'the call failed ',
    '\n',
    ' '.repeat(300),
  );
  const texts = fc.array(pieces, { maxLength: 60, size: 'max' }).map((all) => all.join(''));
  check(
    fc.property(texts, fc.constantFrom(20, 100, 300), (text, max) => {
      const once = scrub(text, max);
      expect(scrub(once, max)).toBe(once);
    }),
    3_000,
  );
});

test('the result is one short, well-formed line', () => {
  expect(scrub('a\0b\r\n\u001b[0m \ud800')).toBe('a b [0m \ufffd');
  expect(scrub('🎵'.repeat(1_000_000))).toHaveLength(300);
  expect(scrub('🎵'.repeat(1_000)).isWellFormed()).toBe(true);
});

test('quoted arguments are hidden, however deep and however quoted', () => {
  const args = {
    user: { emails: ['ada@example.test'] },
    note: 'say "hello"',
    unit: 'page',
    word: 'argument',
  };
  expect(withoutArguments(`no ada@example.test on page 2: ${JSON.stringify(args.note)}`, args)).toBe(
    'no [argument] on page 2: "[argument]"',
  );
});
