import { expect, test } from 'vitest';
import { reasonIn } from './reason';

const SECRETS = ['https://me:p%40w@hooks.example/services/T0AB/B0CD/plain word?sig=a%2Fbcd', 'routing-word'];

test.each([
  ['invalid_token', 'invalid_token'],
  [
    '{"message":"Event object is invalid","errors":["no key"],"dedup_key":"x"}',
    'Event object is invalid: no key',
  ],
  ['{"error":{"message":"Try later."}}', 'Try later'],
  ['"start time must be before end time"', 'start time must be before end time'],
  ['<html><head><title>502 Bad Gateway</title></head><body>and more</body>', '502 Bad Gateway'],
  ['{"ok":false}', ''],
  ['two\r\nlines\0', 'two lines'],
  ['', ''],
])('%j reads as %j', (body, reason) => expect(reasonIn(body, ['https://hooks.example/T0AB'])).toBe(reason));

test.each([
  SECRETS[0],
  'Cannot POST /services/T0AB/B0CD/plain%20word',
  '{"error":"no hook \\/services\\/t0ab\\/b0cd\\/plain word"}',
  'sig a/bcd, or a%2Fbcd, is wrong',
  `got ${btoa('me:p@w')} for p@w`,
  'key ROUTING-WORD is unknown at hooks.example',
])('no part of a secret is left of %j', (body) => {
  const reason = reasonIn(body, SECRETS);
  expect(reason).toContain('[redacted]');
  expect(reason).not.toMatch(/T0AB|B0CD|word|bcd|p(@|%40)w|bWU6|hooks/i);
});

test('a long answer is cut', () => expect(reasonIn('no way '.repeat(1_000), [])).toHaveLength(200));
