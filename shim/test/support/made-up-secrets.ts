/** Seeded, made-up secrets, the places where errors put them, and what counts as a leak. */
import { createHash } from 'node:crypto';

const DIGITS = '0123456789';
const LOWER = 'abcdefghijklmnopqrstuvwxyz';
const UPPER = LOWER.toUpperCase();
const BASE62 = UPPER + LOWER + DIGITS;
const BASE64URL = `${BASE62}-_`;
const HEX = `${DIGITS}abcdef`;
export const LENGTHS = [16, 20, 22, 24, 32, 40, 43, 64];
const PIECE = 10;

/** Returns `draw(alphabet, length)`. */
export function drawing(seed) {
  let count = 0;
  return (alphabet, length) => {
    const bytes = createHash('shake128', { outputLength: 2 * length })
      .update(`${seed} ${count++}`)
      .digest();
    return Array.from({ length }, (_, at) => alphabet[bytes.readUInt16LE(2 * at) % alphabet.length]).join('');
  };
}

const plain = (alphabet) => (draw, length) => draw(alphabet, length);

export const SHAPES = {
  base64: plain(`${BASE62}+/`),
  base64url: plain(BASE64URL),
  base62: plain(BASE62),
  base58: plain(BASE62.replace(/[0OIl]/g, '')),
  base32: plain(`${UPPER}234567`),
  'lower-case base32': plain(`${LOWER}234567`),
  'lower-case alphanumeric': plain(LOWER + DIGITS),
  'upper-case alphanumeric': plain(UPPER + DIGITS),
  letters: plain(UPPER + LOWER),
  hex: plain(HEX),
  'upper-case hex': plain(HEX.toUpperCase()),
  password: plain(`${BASE62}!@#$%^&*`),
  'lower case with symbols': (draw, length) => draw(`${LOWER}${DIGITS}!@#$%^&*(-_=+)`, Math.max(32, length)),
  'with tildes': (draw, length) => `${draw(BASE62, 3)}8Q~${draw(`${BASE64URL}~.`, length)}`,
  prefixed: (draw, length) => `${draw(LOWER, 3)}_live_${draw(BASE62, length)}`,
  'prefixed with no joint': (draw, length) => `dapi${draw(HEX, length)}`,
  dotted: (draw, length) => `SG.${draw(BASE64URL, 22)}.${draw(BASE64URL, length)}`,
  'three dotted parts': (draw, length) =>
    `${draw(BASE62, 24)}.${draw(BASE64URL, 6)}.${draw(BASE64URL, length)}`,
};

const filler = (length) => 'the call failed and '.repeat(20).slice(0, length);

export const PLACES = {
  path: (secret) => `request to https://api.example.test/v2/hooks/${secret}/send failed`,
  'path, after a name': (secret) => `POST https://chat.example.test/bot1234567890:${secret}/sendMessage`,
  query: (secret) => `GET https://api.example.test/find?${secret} gave 403`,
  fragment: (secret) => `redirected to https://app.example.test/done#${secret}`,
  'user info': (secret) => `cannot clone https://${secret}@git.example.test/team/repo.git`,
  'host label': (secret) => `getaddrinfo ENOTFOUND ${secret}.rpc.example.test`,
  header: (secret) => `sent X-Upstream: ${secret}\r\nAccept: */*`,
  JSON: (secret) => `400 ${JSON.stringify({ value: secret, retry: false }).replaceAll('/', '\\/')}`,
  'JSON in JSON': (secret) => JSON.stringify({ body: JSON.stringify({ lines: `first\n${secret}\n` }) }),
  'Python repr': (secret) => `KeyError: Settings(region='eu', login=b'${secret}')`,
  'command line': (secret) => `Command failed: mysql -h db -p${secret} shop`,
  'connection string': (secret) => `Server=db;User Id=app;Shared=${secret};Encrypt=yes`,
  prose: (secret) => `The service did not accept ${secret}.`,
  'percent-encoded': (secret) => `bad next=${encodeURIComponent(`https://example.test/a b=${secret}&c`)}`,
  'file name': (secret) => `ENOENT: open '/var/cache/app/login-${secret}.json'`,
  'across the cut': (secret) => `${filler(284)} ${secret} was refused`,
  'across the scanned length': (secret) => `refused${' '.repeat(978)}${secret} again`,
};

/** Whether ten characters in a row can still be read, escaped or not. */
export function survives(secret, scrubbed) {
  const text = scrubbed.replaceAll('\\', '').replaceAll('%2F', '/').replaceAll('%2B', '+');
  // A vendor's prefix is no secret.
  const random = secret.replace(/^[a-z]{3}_live_|^dapi|^SG\./, '');
  for (let at = 0; at + PIECE <= random.length; at++)
    if (text.includes(random.slice(at, at + PIECE))) return true;
  return false;
}
