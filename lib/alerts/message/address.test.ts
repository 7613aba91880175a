/** Only the functions that decide are called here: nothing is sent or resolved. */
import { expect, test } from 'vitest';
import { guardedLookup, guardedProxying, isRefusedHost } from './address';

test('link-local addresses are refused however they are written, and others are not', () => {
  const hostOf = (text) => new URL(`http://${text}/`).hostname;
  const refused = [
    '169.254.1.1',
    '0xa9fe0101',
    '2851995905',
    '169.254.257',
    '[fe80::1]',
    '[FEBF::1]',
    '[::ffff:169.254.1.1]',
    '[64:ff9b::169.254.1.1]',
  ];
  expect([...refused.map(hostOf), 'fe80::1%eth0'].filter((host) => !isRefusedHost(host))).toEqual([]);
  expect(
    ['127.0.0.1', '[::1]', '10.0.0.1', '169.253.0.1', 'hooks.example'].map(hostOf).filter(isRefusedHost),
  ).toEqual([]);
});

test('a name is refused if any of its addresses is', () => {
  const decide = (addresses, options) => {
    let answer;
    const resolver = (_name, _options, done) =>
      done(
        null,
        addresses.map((address) => ({ address, family: 4 })),
      );
    guardedLookup(resolver)('hooks.example', options, (error, ...found) => (answer = error?.code ?? found));
    return answer;
  };
  expect(decide(['127.0.0.1', '169.254.1.1'], { all: true })).toBe('LINK_LOCAL_REFUSED');
  expect(decide(['127.0.0.1'], {})).toEqual(['127.0.0.1', 4]);
  expect(decide(['127.0.0.1'], { all: true })).toEqual([[{ address: '127.0.0.1', family: 4 }]]);
});

test('behind a proxy, a name is refused by its addresses or as a metadata name, and an unknown one passes', async () => {
  const resolvingTo = (address) =>
    guardedProxying((_name, _options, done) => done(null, [{ address, family: 4 }]));
  const unknown = guardedProxying((_name, _options, done) => done({ code: 'ENOTFOUND' }));
  await expect(resolvingTo('169.254.0.1')('a.test')).rejects.toThrow('LINK_LOCAL');
  await expect(unknown('Metadata.Google.Internal.')).rejects.toThrow('LINK_LOCAL');
  await expect(resolvingTo('192.0.2.1')('a.test')).resolves.toBeUndefined();
  await expect(unknown('metadata.corp.test')).resolves.toBeUndefined();
});
