import { expect, test } from 'vitest';
import { proxyFor } from './choose-proxy';

const BOTH = { HTTP_PROXY: 'http://plain:1', HTTPS_PROXY: 'http://secure:2' };
const originFor = (url, env) => proxyFor(new URL(url), env)?.origin;

test('each scheme has its own variable, in either case and as people type it', () => {
  expect(['http://a.test', 'https://a.test'].map((url) => originFor(url, BOTH))).toEqual([
    'http://plain:1',
    'http://secure:2',
  ]);
  expect(originFor('https://a.test', { HTTP_PROXY: 'http://plain:1' })).toBeUndefined();
  expect(originFor('https://a.test', { ...BOTH, https_proxy: ' Lower:3/\r\n' })).toBe('http://lower:3');
  expect(originFor('https://a.test', { ...BOTH, https_proxy: '' })).toBe('http://secure:2');
});

test.each([
  'localhost:4318',
  'LOCALHOST.',
  'a.localhost',
  '127.9.0.1',
  '[::1]',
  '[::ffff:127.0.0.1]',
  '0.0.0.0',
  '[::]',
])('%s never goes through a proxy', (host) => expect(originFor(`http://${host}`, BOTH)).toBeUndefined());

test.each([
  ['*', 'a.test', '10.0.0.1', null],
  ['other, Corp.Test', 'corp.test', 'a.b.corp.test.', 'notcorp.test'],
  ['.corp.test', 'corp.test', 'a.corp.test', 'corp.test.evil.test'],
  ['*.corp.test,,', 'a.corp.test', 'a.corp.test:81', 'a.test'],
  ['corp.test:443', 'corp.test', 'a.corp.test:443', 'corp.test:8443'],
  ['10.0.0.0/8 192.0.2.1', '10.2.3.4', '192.0.2.1', '192.0.2.11'],
  ['2001:db8::/64,[2001:db8:1::1]:443', '[2001:db8::5]', '[2001:db8:1::1]', '[2001:db8:1::2]'],
  ['10.0.0.0/99,10.0.0.0/,2.1,a.test', 'a.test', 'b.a.test', '192.0.2.1'],
])('NO_PROXY=%s covers %s and %s, and not %s', (list, one, another, outside) => {
  for (const name of ['NO_PROXY', 'no_proxy']) {
    const env = { ...BOTH, [name]: list };
    expect([one, another].map((host) => originFor(`https://${host}`, env))).toEqual([undefined, undefined]);
    if (outside) expect(originFor(`https://${outside}`, env)).toBe('http://secure:2');
  }
});

test('credentials become a header, also with a bare percent sign', () => {
  expect(proxyFor(new URL('http://a.test'), { http_proxy: 'me:p%40ss%@proxy:1' })).toEqual({
    variable: 'http_proxy',
    origin: 'http://proxy:1',
    headers: { 'Proxy-Authorization': `Basic ${btoa('me:p@ss%')}` },
  });
});

test.each(['socks5://me:hunter2@proxy', 'http://me:hunter/2@proxy', 'http://me:12#hunter@proxy'])(
  '%s is refused without being quoted',
  (HTTP_PROXY) => {
    expect(() => originFor('http://a.test', { HTTP_PROXY })).toThrow(
      /^the proxy in HTTP_PROXY is not an http or https address$/,
    );
    expect(originFor('http://localhost', { HTTP_PROXY })).toBeUndefined();
  },
);
