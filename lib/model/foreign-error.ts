/**
 * The shim hides the arguments that an error quotes, because it knows them. Ingest does not, so of another
 * producer's error it keeps only the type and the plain words.
 */
import { STATUS_CODES } from 'node:http';
import { MAX_TEXT_LENGTH, oneLine, scrub } from '../../protocol/scrub';

const GAP = '…';
const SCANNED_LENGTH = 1_000;

const STACK = /\n[ \t]+at .*|Traceback \(most recent call last\).*/s;
const STATUS_PHRASE = Object.entries(STATUS_CODES)
  .flatMap(([code, phrase]) => (Number(code) >= 400 && phrase?.includes(' ') ? phrase : []))
  .join('|');
/** Quotes and brackets that hold wording, as in httpx's "Client error '404 Not Found'". */
const ENCLOSED_WORDING = new RegExp(
  String.raw`['"]([45]\d\d (?:${STATUS_PHRASE}|Unauthorized|Forbidden|Conflict|Gone))['"]|\[(Errno -?\d{1,3})\] ?`,
  'g',
);
// An apostrophe within a word is no quote, but Python puts letters before the quote of bytes.
const QUOTED =
  /(?<![\p{L}\p{N}])b?'(?:\\.|[^\\])*?'(?![\p{L}\p{N}])|"(?:\\.|[^\\"])*"|`[^`]*`|“[^”]*”|‘[^’]*’|«[^»]*»/gsu;
const BRACKETED = /\([^()[\]{}]*\)|\[[^()[\]{}]*\]|\{[^()[\]{}]*\}|<[^<>]*>/g;
const UNPAIRED = /[()[\]{}<"`“”‘«»]|(?<!\p{L})'|'(?!\p{L})/u;

/** An exception's class, or an error's code. */
const TYPE = /^[A-Z][A-Za-z]*(?:Error|Exception|Timeout)$|^E[A-Z_]{3,30}$/;
/** Before a colon at the start of a text, any class or code is taken for one. */
const LEADING_TYPE = /^(?:[A-Z]+[a-z]+[A-Z][A-Za-z]{1,60}|[A-Z][A-Z_]{3,30}|[a-z]*error)(?=:|$)/;
const TERM = /^(?:API|CPU|DNS|Errno|HTTPS?|ID|JSON|MCP|RPC|SQL|SSL|TCP|TLS|UR[IL])$/;
const WORD = /^(?:\p{Ll}{1,20}(?:['’](?:t|s))?|(?:non|not)-[a-z]{1,12}|[a-z]{1,12}-(?:only|limited))$/u;
const CAPITALISED = /^\p{Lu}\p{Ll}{0,19}(?:['’]t)?$/u;
/** A status, a small count, a JSON-RPC code, or a duration with its unit. */
const FIGURE = /^(?:-?\d{1,3}|-32\d{3}|\d{1,6}(?:\.\d{1,3})?(?:ms|s))$/;
const DURATION = /^\d{1,6}(?:\.\d{1,3})? (?:ms|(?:milli)?seconds?)$/;
const PHRASES = `${STATUS_PHRASE}|(?:Client|Server) Error`;
const PHRASE = new RegExp(`^(?:${PHRASES})$`);
const TOKEN = new RegExp(
  String.raw`(?<!\S)(${PHRASES}|[\d.]{1,10} (?:ms|(?:milli)?seconds?)|\S+?)([.,;!?]{0,3})(?!\S)`,
  'g',
);
const LIST = /(?<![^\s,])[^\s,]+(?:(?:, [^\s,]+){2,}(?: (?:and|or) \S+)?|, [^\s,]+ (?:and|or) \S+)/g;
const GROUPED_NUMBER = /(?<!\d)\d+(?: \d+)+/g;
const ASSIGNMENT = /(?<!\S)[^\s=]*\s?=[^;]*/g;
/** Pydantic lists the path of each bad value, which can hold a mapping's keys, between its own sentences. */
const PYDANTIC = /^(\d+ validation errors?) for .*\[type=/s;
const PYDANTIC_SENTENCE =
  /\b(?:\w+ should|Field required|(?:Missing|Unexpected|Extra) \w+ (?:argument|are))[^[\n]{0,100}(?= \[type=)/g;

/** What follows a colon is a value, unless it is the message of a type, of a code, or of an SDK's own prefix. */
const INTRODUCES_MESSAGE =
  /^Error (?:calling|executing) tool \S+$|(?:^| )(?:-32\d{3}|(?:HTTP|status|code|[Ee]rrno) -?\d{1,3}|(?:Client|Server) Error)$/;
/** A clause of these words alone names a cause, wherever it stands. */
const CAUSE_WORDS = new Set(
  `a access address already argument available bad broken busy by cancelled cannot closed connect connection connections database
  deadline denied directory disk error exceeded exists expired failed file forbidden found full gateway handshake host i/o internal
  invalid is limit locked many memory missing network no not of open operation or out peer permission pipe quota rate read refused
  request reset resource route server service such the timed timeout to too unauthorized unavailable unknown unreachable upstream write`.split(
    /\s+/,
  ),
);
// Nested brackets are taken out one level at a time.
const MAX_LEVELS = 10;

function withoutEnclosed(text: string): string {
  let rest = text.replace(QUOTED, GAP);
  for (let level = 0; level < MAX_LEVELS; level++) rest = rest.replace(BRACKETED, GAP);
  if (!UNPAIRED.test(rest)) return rest;
  // A value was cut short or has quotes of its own, so there is no telling where it ends.
  return text.slice(0, text.search(UNPAIRED)) + GAP;
}

function plainWords(clause: string): string {
  const text = clause.replace(ASSIGNMENT, GAP).replace(GROUPED_NUMBER, GAP).replace(LIST, GAP);
  return text.replace(TOKEN, (_, token: string, marks: string, at: number) => {
    // A capital begins a name, unless it opens a sentence and the next word has none.
    const opensSentence =
      CAPITALISED.test(token) &&
      (at === 0 || /[.!?] $/.test(text.slice(at - 2, at))) &&
      !CAPITALISED.test(text.slice(at + token.length + 1).split(/[ ,.]/, 1)[0]!);
    const isPlain = [WORD, TYPE, TERM, FIGURE, DURATION, PHRASE].some((shape) => shape.test(token));
    return (opensSentence || isPlain ? token : GAP) + marks;
  });
}

function isWording(clause: string, leadIn: string): boolean {
  if (/^[^\s,]+, [^\s,]+$/.test(clause)) return false;
  if (INTRODUCES_MESSAGE.test(leadIn) || TYPE.test(leadIn) || TYPE.test(clause)) return true;
  if (/(?:code|status)$/i.test(leadIn) && /^[45]\d\d\b/.test(clause)) return true;
  return clause
    .split(/[\s.,]+/)
    .every((word) => word === '' || word === GAP || CAUSE_WORDS.has(word.toLowerCase()));
}

function withoutPaths(text: string): string {
  const count = PYDANTIC.exec(text)?.[1];
  return count ? [`${count} for ${GAP}`, ...new Set(text.match(PYDANTIC_SENTENCE))].join('\n') : text;
}

/** Lines become sentences. One that is a single word or has a bullet is an item of a list. */
function asSentences(text: string): string {
  const lines = text.split('\n').map(oneLine).filter(Boolean);
  return lines
    .map((line, at) => (at > 0 && /^\S+$|^(?:[-*•]|\d+[.)]) /.test(line) ? GAP : line))
    .reduce((all, line) => (all === '' ? line : `${all}${/[.:!?]$/.test(all) ? '' : '.'} ${line}`), '');
}

/** An error's text with a gap for whatever is quoted, bracketed, listed, assigned or no plain word. */
function plainText(message: string): string {
  const text = withoutPaths(message.slice(0, SCANNED_LENGTH))
    .replace(STACK, '')
    .replace(ENCLOSED_WORDING, (_, status?: string, errno?: string) => status ?? `${errno}: `);
  const clauses = asSentences(withoutEnclosed(text)).split(/: ?(?= |$) ?/);
  return clauses
    .map((clause, at) => (at === 0 || isWording(clause, clauses[at - 1]!) ? plainWords(clause) : GAP))
    .join(': ')
    .replace(/…(?:[\s.,;:]*…)+/g, GAP);
}

function withType(type: string, message: string): string {
  // A gap with no word beside it would tell the reader nothing.
  const text = [type, plainText(message)].filter((part) => /[\p{L}\d]/u.test(part)).join(': ');
  // The text is shortened between words, since a piece of one could pass for another.
  return scrub(
    text.length > MAX_TEXT_LENGTH ? text.slice(0, text.lastIndexOf(' ', MAX_TEXT_LENGTH - 2)) : text,
  );
}

export function wordingOf(message: string): string {
  const type = LEADING_TYPE.exec(message.slice(0, 100))?.[0] ?? '';
  return withType(type, type ? message.slice(type.length + 1) : message);
}

/** Keeps only a class or a code, since some producers put a message where the type belongs. */
export const errorTypeOf = (type: string): string => (/^[\w.$:/-]{1,100}$/.test(type) ? scrub(type) : '');

/** "ValidationError: 1 validation error for …" */
export function foreignError(exceptionType: string, message: string): string {
  const name = /\w*$/.exec(errorTypeOf(exceptionType))![0];
  return name === '' || name === 'Error' || message.startsWith(`${name}:`)
    ? wordingOf(message)
    : withType(name, message);
}
