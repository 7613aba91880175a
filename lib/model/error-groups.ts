/** Errors belong together if they differ only in their variable parts. The expressions here mean the same to Postgres. */
import { memoize } from './memoize';

const GAP = '…';
/** This stands for the message of a failure that has none. */
export const NO_MESSAGE = '(no message)';

const WORD = '[A-Za-z0-9_]';
const INNER = '[A-Za-z0-9_./:@-]';
// A word, id, path, address or time that has a digit in it.
const WITH_DIGIT = `(?:${WORD}${INNER}*)?[0-9](?:${INNER}*${WORD})?`;
const VARIABLE = `(?:"[^"]*"|'[^']*'|${WITH_DIGIT}|${GAP})`;

/** A status or a JSON-RPC code tells one cause from another, and so is kept after a word that announces it. */
const ANNOUNCES = '(?:HTTP|[Ss]tatus|[Cc]ode|[Ee]rror):? -?';
const CODE = `(?:[45][0-9][0-9]|32[0-9][0-9][0-9])(?!${INNER}*${WORD})`;

const PART = new RegExp(`(?<!${WORD})(?:(${ANNOUNCES}${CODE})|${VARIABLE})`, 'g');
const ENDS_ANNOUNCING = new RegExp(`(?<!${WORD})${ANNOUNCES}$`);
const ENDS_IN_WORD = new RegExp(`${WORD}$`);

const fold = memoize((error) => error.replace(PART, (_, kept?: string) => kept ?? GAP));

/** "no page 12 in 'Notes'" becomes "no page … in …". */
export const messageOf = (error: string | null): string => (error ? fold(error) : NO_MESSAGE);

const escaped = (text: string): string => text.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&');

/** Nothing is folded within a word, so a gap there is the error's own ellipsis. */
const gapAfter = (text: string): string =>
  ENDS_IN_WORD.test(text) ? GAP : `${ENDS_ANNOUNCING.test(text) ? `(?!${CODE})` : ''}${VARIABLE}`;

/** A regular expression for the errors that have a message. One with no error is matched as an empty text, and shares its group with one that says so. */
export function patternOf(message: string): string {
  if (message === NO_MESSAGE) return `^(?:${escaped(NO_MESSAGE)})?$`;
  const texts = message.split(GAP);
  const last = texts.pop()!;
  return `^${texts.map((text) => escaped(text) + gapAfter(text)).join('')}${escaped(last)}$`;
}
