// Next bundles this file too, and finds an import only by its real extension.
import { hideAnnounced } from './secrets/announced.ts';
import { hidePasswords, hideRandom } from './secrets/random.ts';

export const MAX_TEXT_LENGTH = 300;

// More is scanned than is kept, so that a credential across the limit is still recognised.
const SCANNED_LENGTH = 1_000;
// The scanned text may end in too little of a secret to recognise, so its last word is dropped.
const FRAGMENT_LENGTH = 64;
const LAST_FRAGMENT = new RegExp(`[!-~]{0,${FRAGMENT_LENGTH}}$`);
const MAX_ROUNDS = 8;

/** Makes one well-formed line, since Postgres refuses NUL and lone surrogates, and terminals obey control codes. */
export function oneLine(text: string): string {
  return text
    .toWellFormed()
    .replace(/[\p{Cc}\s\u202a-\u202e\u2066-\u2069]+/gu, ' ')
    .trim();
}

export function shorten(text: string, max: number): string {
  return text.length <= max ? text : `${text.slice(0, max - 1).toWellFormed()}…`;
}

const hide = (line: string): string => hideRandom(hideAnnounced(hidePasswords(line)));

/** Makes free text fit to store: one short line, with no stack trace and no credentials. */
export function scrub(text: string, max: number = MAX_TEXT_LENGTH): string {
  const scanned = text.slice(0, SCANNED_LENGTH);
  const message = scanned.replace(/\n[ \t]+at .*/s, '');
  let line = oneLine(message);
  let hidden = hide(line);
  if (text.length > SCANNED_LENGTH && message === scanned && hidden.length <= max + FRAGMENT_LENGTH)
    hidden = `${hidden.replace(LAST_FRAGMENT, '')}…`;
  // Hiding and shortening can create new matches. This repeats until a second scrub, as at ingest, would change
  // nothing.
  for (let round = 0; round < MAX_ROUNDS; round++) {
    const short = shorten(hidden, max);
    if (short === line) break;
    line = short;
    hidden = hide(line);
  }
  return line;
}

// Shorter values, such as "en" or "page", turn up in messages by chance.
const MIN_QUOTED_LENGTH = 5;
const MAX_VALUES = 1_000;

/** Hides a call's string arguments wherever an exception or a progress message quotes them. */
export function withoutArguments(text: string, args: unknown): string {
  const values: unknown[] = [args];
  const quoted: string[] = [];
  for (const value of values) {
    if (typeof value === 'string' && value.length >= MIN_QUOTED_LENGTH) {
      quoted.push(value, JSON.stringify(value).slice(1, -1));
    } else if (typeof value === 'object' && value !== null) {
      values.push(...Object.values(value).slice(0, MAX_VALUES - values.length));
    }
  }
  const ordered = quoted.toSorted((a, b) => b.length - a.length);
  return ordered.reduce((rest, value) => rest.replaceAll(value, '\0'), text).replaceAll('\0', '[argument]');
}
