import { expect, test } from 'vitest';
import { parseQuery, refuseUnknown } from './query';
import { matchRoute } from './routes';

const NOW = Date.parse('2026-12-31T12:00:00Z');
const parse = (text) => parseQuery(new URLSearchParams(text), NOW);

test.each([
  '',
  'from=&to=&environment=',
  'range= 1H',
  'range=60m',
  'from=2026-12-31T11:00:00.000Z',
  'from=2026-12-31t11:00z',
  'from=2026-12-31 11:00:00',
  'from=2026-12-31T13:00:00+02:00',
  'from=2026-12-31T06:00:00-0500',
])('%j is the last hour', (text) => expect(parse(text).range).toEqual({ from: NOW - 3_600_000, to: NOW }));

test.each([
  ['from=31/12/2026', 'from must be an ISO 8601 time'],
  ['to=2026-02-30', 'to must be an ISO 8601 time'],
  ['from=1798718400000', 'from must be an ISO 8601 time'],
  ['from=0001-01-01', 'from must lie between'],
  ['from=2027-01-01', 'from must be before to'],
  ['range=soon', 'range must be a number of'],
  ['range=1h&from=2026-12-01', 'range cannot be combined'],
])('%s is refused', (text, message) => expect(() => parse(text)).toThrow(message));

function check(address) {
  const { pathname, searchParams } = new URL(`http://localhost/api/v1${address}`);
  refuseUnknown(searchParams, matchRoute('GET', pathname).route.query ?? []);
}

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
