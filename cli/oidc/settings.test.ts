import { expect, test } from 'vitest';
import { parseCommand } from '../config';
import { personOf } from './claims';
import { policyOf, readOidcSettings } from './settings';

const ENV = {
  TAILWATCH_OIDC_ISSUER: 'https://login.example.test/realms/a',
  TAILWATCH_OIDC_CLIENT_ID: 'id',
  TAILWATCH_OIDC_ADMINS: 'sre',
};
const TOKEN = { iss: ENV.TAILWATCH_OIDC_ISSUER, sub: '7' };

test.each([
  ' HTTPS://Login.example.test:443/realms/a/\r\n',
  'https://login.example.test/realms/a/.well-known/openid-configuration',
])('the issuer %j is the same issuer', (TAILWATCH_OIDC_ISSUER) =>
  expect(readOidcSettings({ ...ENV, TAILWATCH_OIDC_ISSUER })).toEqual(readOidcSettings(ENV)),
);

test('single sign-on turns sign-in on with no password, and with sessions of 12 hours', () => {
  expect(parseCommand([], ENV).address.signIn).toMatchObject({
    password: undefined,
    sessionMs: 12 * 3_600_000,
  });
});

test.each([
  [[], { TAILWATCH_OIDC_ADMINS: ' , ' }, 'would let nobody in'],
  [[], { TAILWATCH_OIDC_CLIENT_ID: '' }, 'also needs TAILWATCH_OIDC_CLIENT_ID'],
  [[], { TAILWATCH_OIDC_ISSUER: '' }, 'also needs TAILWATCH_OIDC_ISSUER'],
  [[], { TAILWATCH_OIDC_ISSUER: 'http://login.example.test' }, 'only for loopback'],
  [[], { TAILWATCH_OIDC_VIEWERS: '*' }, 'TAILWATCH_OIDC_VIEWERS: "*" is no group, address or domain'],
  [[], { TAILWATCH_OIDC_VIEWERS: 'a@example.test b@example.test' }, 'with commas between several'],
  [[], { TAILWATCH_OIDC_VIEWERS: 'example.test' }, 'write @example.test or group:example.test'],
  [[], { TAILWATCH_SESSION_HOURS: 'long' }, 'must be a number of hours'],
  [['--host', '0.0.0.0'], {}, 'needs TAILWATCH_PUBLIC_URL'],
])('%j with %j is refused', (args, env, message) => {
  expect(() => parseCommand(args, { ...ENV, ...env })).toThrow(message);
});

const verified = (email) => ({ email, email_verified: true });

test.each([
  [{ groups: ['sre'] }, {}, 'admin'],
  [{ groups: 'sre' }, verified('a@example.test'), 'admin'],
  [{}, { groups: ['SRE', 7] }, undefined],
  [{}, { groups: ['rota@example.test'] }, 'responder'],
  [{}, verified('rota@example.test'), 'viewer'],
  [{}, { email: 'KIM@partner.test', email_verified: 'true' }, 'responder'],
  // The Kelvin sign's lower case is a plain k.
  [{}, verified('\u212Aim@partner.test'), undefined],
  [{}, verified('a@sub.example.test'), undefined],
  [{}, verified('a@other.test@example.test'), undefined],
  [verified('a@other.test'), { email: 'a@example.test' }, undefined],
])('%j in the token and %j at UserInfo give the role %s', (token, userInfo, role) => {
  const settings = readOidcSettings({
    ...ENV,
    TAILWATCH_OIDC_RESPONDERS: 'Group: rota@example.test,\r\nkim@partner.test,',
    TAILWATCH_OIDC_VIEWERS: '*@Example.test',
  });
  expect(personOf(settings, { ...TOKEN, ...token }, userInfo).role).toBe(role);
});

test.each([
  ['realm_access.roles', { realm_access: { roles: ['sre'] } }],
  ['https://example.test/groups', { 'https://example.test/groups': ['sre'] }],
])('groups can be in the claim %s', (TAILWATCH_OIDC_GROUPS_CLAIM, claims) => {
  expect(
    personOf(readOidcSettings({ ...ENV, TAILWATCH_OIDC_GROUPS_CLAIM }), { ...TOKEN, ...claims }).role,
  ).toBe('admin');
});

test('other roles are another policy, but another order or secret is not', () => {
  const policy = (TAILWATCH_OIDC_ADMINS, more) =>
    policyOf(readOidcSettings({ ...ENV, TAILWATCH_OIDC_ADMINS, ...more }));
  expect(policy('a, b')).toBe(policy('b,a', { TAILWATCH_OIDC_CLIENT_SECRET: 'new' }));
  expect(policy('a, b')).not.toBe(policy('a'));
});
