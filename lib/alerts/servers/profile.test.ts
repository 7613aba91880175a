import { expect, test } from 'vitest';
import { parseConfigText } from '../settings/config';
import { profilesOf } from './profile';

const read = (text) => parseConfigText(text, 'tailwatch.yaml', {}).servers;
const FILE = read(`
servers:
  - { server: Billing, environment: prod*, runbook: ' HTTPS://Wiki.example.com/a b|c ' }
  - { server: 'bill*, crm', owner: ' payments ', runbook: 'https://wiki.example.com/payments' }
  - { owner: platform }
  - { server: crm, owner: 2024, runbook: }
`);

test.each([
  ['billing', 'production', 'payments', 'https://wiki.example.com/a%20b%7Cc'],
  ['billing', 'staging', 'payments', 'https://wiki.example.com/payments'],
  ['CRM', 'staging', '2024', 'https://wiki.example.com/payments'],
  ['search', 'staging', 'platform', null],
])('the more exact entry wins for %s in %s, key by key', (name, environment, owner, runbook) => {
  expect(profilesOf(FILE, [])({ name, environment })).toMatchObject({ owner, runbook });
});

test("the browser's entry wins for just its own server, whatever characters its name has", () => {
  const profileOf = profilesOf(FILE, [
    { server: 'bill*', environment: 'a', owner: 'finance', source: 'browser' },
  ]);
  expect(profileOf({ name: 'bill*', environment: 'a' })).toMatchObject({
    owner: 'finance',
    sources: { owner: 'browser', runbook: 'file' },
  });
  expect(profileOf({ name: 'billing', environment: 'a' }).owner).toBe('payments');
});

test.each([
  'javascript:alert(1)',
  'data:text/html,x',
  '//wiki.example.com',
  'wiki.example.com/a',
  'ftp://example.com',
  'https:example.com',
  'https://',
  'java\tscript:alert(1)',
])('the runbook %j is refused', (runbook) => {
  expect(() => read(JSON.stringify({ servers: [{ runbook }] }))).toThrow(
    'servers[0].runbook must be an http or https link',
  );
});

test.each([
  [{ runbook: 'https://me:secret@wiki.example.com' }, 'must hold no user or password'],
  [{ owner: 'payments, support' }, 'owner must be one name'],
])('%j is refused', (entry, message) => {
  expect(() => read(JSON.stringify({ servers: [entry] }))).toThrow(message);
});
