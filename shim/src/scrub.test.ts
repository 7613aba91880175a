import { expect, test } from 'vitest';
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
])('%j loses its credential, and scrubbing it again changes nothing', (text) => {
  expect(scrub(text)).not.toContain('SECRET');
  expect(scrub(scrub(text))).toBe(scrub(text));
});

test.each([
  'page 4 of 10',
  'HTTP 402 insufficient_credits',
  'Basic validation failed',
  '1,200 tokens: done',
  'https://api.test/v1/items timed out',
  '写真 🎵',
])('%j stays as it is', (text) => expect(scrub(text)).toBe(text));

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
