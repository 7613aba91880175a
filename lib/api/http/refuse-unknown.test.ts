import { expect, test } from 'vitest';
import { parseQuery } from './query';
import { refuseUnknown } from './refuse-unknown';

const check = (path) => refuseUnknown('GET', new URL(`http://localhost/api/v1${path}`));

test.each([
  ['/servers?server=a', 'server is not a parameter of this route, which takes from, to, range, environment'],
  [
    '/servers/a%2Fb/compare?version=1',
    'version is not a parameter of this route, which takes environment, base, candidate',
  ],
  ['/status?range=1h', 'range is not a parameter of this route, which takes none'],
  ['/calls?tool=a&tool=b', 'tool can have only one value'],
])('%s is refused', (path, message) => {
  expect(() => check(path)).toThrow(message);
});

test('outcomes add up, however they are given', () => {
  const query = 'outcome=error&outcome=ok,lost&_=1';
  check(`/calls?${query}`);
  expect(parseQuery(new URLSearchParams(query), 1e12).outcome).toEqual(['error', 'ok', 'lost']);
});
