import { expect, test } from 'vitest';
import { readServerUrl } from './url';

const BASE = 'postgres://me:p%40ss@db/watch';

test.each([
  ['', '?sslmode=prefer'],
  ['?pgbouncer=true&supa=base-pooler.x&gssencmode=disable&connection_limit=1&', '?sslmode=prefer'],
  ['?sslmode=verify-full&options=-c%20a%3Db&keepalives=1', '?sslmode=verify-full&options=-c%20a%3Db'],
  ['?sslmode=no-verify', '?sslmode=require'],
  ['?sslrootcert=system', '?sslrootcert=system'],
  ['?ssl=true', '?ssl=true'],
  // The server then refuses it by name, where dropping it would drop a check.
  ['?sslcrl=list.pem', '?sslcrl=list.pem&sslmode=prefer'],
])('%j reaches the driver as %j', (given, passed) => {
  expect(readServerUrl(BASE + given, {}).url).toBe(BASE + passed);
});

test('PGSSLMODE is not overruled, and the schema is taken out', () => {
  expect(readServerUrl(`${BASE}?schema=My%20watch&search_path=a,b`, { PGSSLMODE: 'require' })).toEqual({
    url: `${BASE}?`,
    schema: 'My watch',
    searchPath: 'a,b',
  });
});

test('encryption that cannot be had is refused', () => {
  expect(() => readServerUrl(`${BASE}?gssencmode=require`, {})).toThrow('no GSSAPI');
});
