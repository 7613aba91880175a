/** Only the functions that decide are called here: nothing is sent or resolved. */
import { expect, test } from 'vitest';
import { refusalOf } from './connection';
import { networkError } from './failure';

const decide = (home, target = home) => refusalOf(new URL(home), new URL(target))?.message;

test('a request goes to no link-local address, and to no other origin than the probe has', () => {
  const LINK_LOCAL = 'its address is link-local, which is refused';
  expect(decide('http://169.254.1.1/mcp')).toBe(LINK_LOCAL);
  expect(decide('http://a.example/mcp', 'http://[fe80::1]/mcp')).toBe(LINK_LOCAL);
  for (const target of ['https://b.example/', 'https://a.example:8443/', 'http://a.example/'])
    expect(decide('https://a.example/mcp', target)).toBe('bad answer: it points to another address');
  expect(decide('http://a.example:8080/mcp', 'https://a.example:8080/mcp')).toBeDefined();
  expect(decide('https://a.example/mcp', 'https://a.example/mcp/')).toBeUndefined();
  expect(decide('http://a.example/mcp', 'https://a.example/mcp')).toBeUndefined();
});

test.each([
  ['LINK_LOCAL_REFUSED', 'refused'],
  ['ENOTFOUND', 'dns'],
  ['EAI_AGAIN', 'dns'],
  ['EAI_FAIL', 'dns'],
  ['CERT_HAS_EXPIRED', 'tls'],
  ['CERT_REVOKED', 'tls'],
  ['EHOSTUNREACH', 'network'],
])('%s is worded as %s, without the host', (code, kind) => {
  const error = networkError(new AggregateError([Object.assign(new Error('MARKER.example'), { code })]));
  expect([error.kind, error.message.includes('MARKER')]).toEqual([kind, false]);
});
