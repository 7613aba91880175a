/**
 * Finds secrets by their randomness: text that costs about as many bits to spell as random characters would. The
 * figures here and in spelling.ts were fitted together, to miss few made-up secrets and hide few real names.
 */
import { HIDDEN } from './announced.ts';
import { spellingBits } from './spelling.ts';

const MIN_LENGTH = 16;
const ONE_CASE_BITS = 5;
const BASE64_BITS = 6;
// A secret has ended once the parts beside it are this many bits cheaper than random ones.
const CLEARLY_WORDS_BITS = 20;
// A dot more often starts a file's extension or a host's next label than a token's next part.
const DOT_BITS = 12;

// What joins letters and digits in base64, base64url and dotted tokens, also as JSON and URLs escape it.
const ESCAPE = /\\\/|\\u002[bf]|%(?:25)?2[bf]/gi;
const JOINT = `[_+/.-]|${ESCAPE.source}`;
const RUN = new RegExp(String.raw`(?:[a-z\d]|${JOINT}){${MIN_LENGTH},}`, 'gi');
const PART = new RegExp(String.raw`((?:${JOINT})*)([a-z\d]*)`, 'gi');

const ID_NAME = String.raw`(?:request|req|trace|span|correlation|operation|job|task|run|build|event|message|container)[-_ ]?id`;
const HASH_NAME = 'commit|blob|revision|digest|checksum|etag|sha(?:-?(?:1|256|384|512))?|md5|cf-ray';
// An id or a hash is as random as a secret, so it is kept only if a label comes right before it.
const LABELLED = new RegExp(
  String.raw`(?<=(?:${ID_NAME}|\b(?:${HASH_NAME}))(?:s?/|[-\\"':=( ]{1,6})|\b(?:req_|chatcmpl-|traceparent["':= ]{1,4}00-(?:[\da-f]{32}-)?))`,
  'iy',
);
// A number with an exponent or a unit, a version, a piece of a timestamp, and a memory address.
const NUMBER = /^(?:\d+(?:e\d{0,3}|[mnu]?s)?|v\d{1,2}|(?:\d{8}T|\d\dT)?\d{2,9}Z?|0x0000[\da-f]{12})$/;
const NUMBER_BITS = 4;

/** Letters and digits, with the punctuation that joins them to the part before. */
interface Part {
  start: number;
  end: number;
  text: string;
  joint: string;
  /** The bits that it takes to spell the part as words. */
  bits: number;
}

function partsOf(run: string): Part[] {
  return Array.from(run.matchAll(PART), ({ 0: whole, 1: joint = '', 2: text = '', index }) => ({
    start: index + joint.length,
    end: index + whole.length,
    text,
    joint: joint.length > 1 ? joint.replace(ESCAPE, '/') : joint,
    bits: NUMBER.test(text) ? text.length * NUMBER_BITS + 4 : spellingBits(text),
  }));
}

const isOneCase = (text: string): boolean => !/[a-z]/.test(text) || !/[A-Z]/.test(text);

/** Whether a part reads as hex, base32 or base36. */
function isRandomInOneCase({ text, bits }: Part): boolean {
  if (text.length < MIN_LENGTH || NUMBER.test(text)) return false;
  if (text.match(/[\da-f]{16,}/gi)?.some((hex) => /\D/.test(hex))) return true;
  return isOneCase(text) && bits > text.length * ONE_CASE_BITS - 1;
}

/** A part's bits if it belongs to a generated name, where short random parts stand beside words. */
function generatedBits({ text, bits }: Pick<Part, 'text' | 'bits'>): number {
  const { length } = text;
  // A real word makes its neighbours less likely to be a secret, as in `upload-Ab3xQz`.
  if (bits < length * 5.5 && /^[A-Za-z][a-z]{4,}$/.test(text)) return bits - 10;
  // Kubernetes ends a pod's name with these characters.
  if (/^[b-df-hj-np-tv-xz24-9]{5,}$/.test(text)) return Math.min(bits, length * 4.8 + 2);
  if (/^(?:[\da-f]+|[\dA-F]+)$/.test(text)) return Math.min(bits, length * 4 + 8);
  return Math.min(bits, isOneCase(text) ? length * 5.7 + 4 : length * BASE64_BITS + 8);
}

/** The last part of the shortest stretch from `first` that reads as base64, base64url or base62. */
function endOfBase64(parts: readonly Part[], first: number): number | undefined {
  let length = 0;
  let asWords = 0;
  let asGenerated = 0;
  let joints = '';
  for (let last = first; last < parts.length && length < 3 * MIN_LENGTH; last++) {
    const part = parts[last]!;
    const joint = last > first ? part.joint : '';
    joints += joint;
    if (joint && /\.|[+/].*[-_]|[-_].*[+/]/.test(joints.slice(-MIN_LENGTH))) return undefined;
    // Names are joined by one dash, underscore or slash at a time.
    const jointBits = joint.length > 1 || joint === '+' ? joint.length * BASE64_BITS : 0;
    length += joint.length + part.text.length;
    asWords += jointBits + part.bits;
    asGenerated += jointBits + generatedBits(part);
    if (asWords <= length * 5.8 + 4 || asGenerated <= length * BASE64_BITS - 9) continue;
    // The punctuation on either side may belong to the secret.
    const around = `${parts[first]!.joint}${parts[last + 1]?.joint ?? ''}`.replaceAll('.', '');
    if (length + around.length >= MIN_LENGTH) return last;
  }
  return undefined;
}

const excessBits = ({ text, bits }: Part): number => bits - (text.length + 0.5) * ONE_CASE_BITS;

/** How far a secret goes on in one direction: for as long as its parts, taken together, are no words. */
function extent(parts: readonly Part[], from: number, step: 1 | -1, limit: number): number {
  let furthest = from;
  let excess = 0;
  for (let at = from + step; at !== limit && excess > -CLEARLY_WORDS_BITS; at += step) {
    if (parts[step > 0 ? at : at + 1]!.joint.includes('.')) excess -= DOT_BITS;
    excess += excessBits(parts[at]!);
    if (excess > 0) [furthest, excess] = [at, 0];
  }
  return furthest;
}

const PASSWORD_RUN = new RegExp(String.raw`[\w.=()@!#$%^&*+~-]{${MIN_LENGTH},}`, 'g');
const PASSWORD_PART = /([^a-z\d]*)([a-z\d]*)/gi;
const PASSWORD_SYMBOL = /[!#$%^&*~@()]/;
// Ordinary text has these between its names and numbers.
const ORDINARY_SYMBOLS = '._=()@-/: ';
const PASSWORD_BITS = { aCharacter: 5.2, rareSymbol: 9, ordinarySymbol: -1, least: 18 };

/** Whether some stretch of the text has a symbol inside, and is clearly harder to spell than words. */
function holdsPassword(run: string): boolean {
  // A URL's escapes are read as the symbols that they stand for, and its escaped letters as a space.
  const spaced = run.replace(/(?:%[89A-F][\dA-F]){2,}/gi, '%20');
  const text = /%(?![2-7][\dA-F])/i.test(spaced) ? run : decodeURIComponent(spaced);
  let stretch = { bits: 0, start: 0 };
  for (const { 0: whole, 1: symbols = '', 2: part = '', index } of text.matchAll(PASSWORD_PART)) {
    // A row of one symbol is a ruler or a mask.
    for (const symbol of new Set(symbols))
      stretch.bits += ORDINARY_SYMBOLS.includes(symbol)
        ? PASSWORD_BITS.ordinarySymbol
        : PASSWORD_BITS.rareSymbol;
    if (stretch.bits <= 0) stretch = { bits: 0, start: index + symbols.length };
    if (part && !NUMBER.test(part))
      stretch.bits +=
        generatedBits({ text: part, bits: spellingBits(part) }) - part.length * PASSWORD_BITS.aCharacter;
    if (
      stretch.bits > PASSWORD_BITS.least &&
      PASSWORD_SYMBOL.test(text.slice(stretch.start, index + whole.length))
    )
      return true;
    if (stretch.bits <= 0) stretch = { bits: 0, start: index + whole.length };
  }
  return false;
}

/** Generated passwords mix in symbols, at which the other rules would cut them into pieces. */
export const hidePasswords = (line: string): string =>
  line.replace(PASSWORD_RUN, (run, offset: number) => {
    if (!PASSWORD_SYMBOL.test(run) || !holdsPassword(run)) return run;
    const wordStart = line.lastIndexOf(' ', offset) + 1;
    const word = line.slice(wordStart).split(' ', 1)[0]!;
    // In a URL, a lone # or @ may be the edge of a secret that goes on past a slash, which hideRandom follows.
    if (/^[\w.+-]*[#@][\w.+-]*$/.test(run) && word.includes('://') && hideRandom(word) !== word) return run;
    // A URL's host is worth keeping.
    const host = /:\/\/[^/]*$/.test(line.slice(wordStart, offset)) ? /@[\w.-]+$/.exec(run)?.[0] : undefined;
    return HIDDEN + (host ?? '');
  });

export function hideRandom(line: string): string {
  return line.replace(RUN, (run: string, offset: number) => {
    const parts = partsOf(run);
    let shown = '';
    let settled = -1;
    const rest = (end?: number): string => run.slice(parts[settled]?.end ?? 0, end);
    for (let at = 0; at < parts.length; at++) {
      let first = at;
      let last = isRandomInOneCase(parts[at]!) ? at : endOfBase64(parts, at);
      if (last === undefined) continue;
      // The stretch may start with the label itself, as `req_…` does.
      const labelled = parts.slice(first, last + 1).some(({ start }) => {
        LABELLED.lastIndex = offset + start;
        return LABELLED.test(line);
      });
      // Only the alphabets with both cases have punctuation, and so can go on past it.
      if (!isOneCase(run.slice(parts[first]!.start, parts[last]!.end))) {
        // The stretch may also have started among the words before the secret.
        while (first < last && excessBits(parts[first]!) <= 0) first++;
        first = extent(parts, first, -1, settled);
        last = extent(parts, last, 1, parts.length);
      }
      shown += labelled ? rest(parts[last]!.end) : rest(parts[first]!.start) + HIDDEN;
      settled = at = last;
    }
    return shown + rest();
  });
}
