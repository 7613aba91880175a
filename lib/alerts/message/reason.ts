/** Why a receiver did not take a message, in its own words and without the channel's secrets. */
import { unescape } from 'node:querystring';
import { field, parseJson } from '../../../protocol/fields';
import { scrub } from '../../../protocol/scrub';

const MAX_LENGTH = 200;
// A shorter part of an address, such as "v2", is no secret and turns up in words by chance.
const MIN_PART_LENGTH = 4;
const REASON_KEYS = ['message', 'error', 'errors', 'detail'];

function wordsIn(json: unknown, depth = 0): string[] {
  if (typeof json === 'string') return [json];
  if (depth > 3) return [];
  const inner: unknown[] = Array.isArray(json) ? json : REASON_KEYS.map((key) => field(json, key));
  return inner.flatMap((one) => (one ? wordsIn(one, depth + 1) : []));
}

/** Of a page, such as a proxy's, only the title is read. */
function wordsOf(body: string): string {
  if (body.trimStart().startsWith('<')) return /<title>([^<]*)/i.exec(body)?.[1] ?? '';
  const json = parseJson(body);
  return json === undefined ? body : wordsIn(json).join(': ');
}

/** A receiver can quote a secret whole or in parts, and an address also decoded or as an Authorization header. */
function formsOf(secret: string): string[] {
  const parts = [secret, ...secret.split(/[/?#&=:@]/)].filter((part) => part.length >= MIN_PART_LENGTH);
  if (!URL.canParse(secret)) return parts;
  const { username, password, host, pathname, search } = new URL(secret);
  const basic =
    username || password ? Buffer.from(unescape(`${username}:${password}`)).toString('base64') : '';
  const asSent = `${host}${pathname}${search}`
    .split(/[/?&=:]/)
    .filter((part) => part.length >= MIN_PART_LENGTH);
  return [...parts, ...asSent, username, password, basic].flatMap((part) => [part, unescape(part)]);
}

export function reasonIn(body: string, secrets: readonly string[]): string {
  const forms = secrets.flatMap(formsOf).filter(Boolean);
  const longestFirst = forms
    .toSorted((a, b) => b.length - a.length)
    .map((form) => form.replace(/[^\w\s]/g, '\\$&'));
  const words = wordsOf(body);
  const hidden =
    forms.length > 0 ? words.replace(new RegExp(longestFirst.join('|'), 'gi'), '[redacted]') : words;
  return scrub(hidden, MAX_LENGTH).replace(/\.$/, '');
}
