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

const TYPE = /^[A-Z][A-Za-z]*(?:Error|Exception|Timeout)$|^E[A-Z_]{3,30}$/;
const TERM = /^(?:API|CPU|DNS|Errno|HTTPS?|ID|JSON|MCP|RPC|SQL|SSL|TCP|TLS|UR[IL])$/;
const WORD = /^(?:\p{Ll}{1,20}(?:['’](?:t|s))?|(?:non|not)-[a-z]{1,12}|[a-z]{1,12}-(?:only|limited))$/u;
const CAPITALISED = /^\p{Lu}\p{Ll}{0,19}(?:['’]t)?$/u;
/** A status, a small count, a JSON-RPC code, or a duration with its unit. */
const FIGURE = /^(?:-?\d{1,3}|-32\d{3}|\d{1,6}(?:\.\d{1,3})?(?:ms|s))$/;
const DURATION = /^\d{1,6}(?:\.\d{1,3})? (?:ms|(?:milli)?seconds?)$/;
const PHRASE = new RegExp(`^(?:${STATUS_PHRASE})$`);
const TOKEN = new RegExp(
  String.raw`(?<!\S)(${STATUS_PHRASE}|[\d.]{1,10} (?:ms|(?:milli)?seconds?)|\S+?)([.,;!?]*)(?!\S)`,
  'g',
);
const LIST = /[^\s,]+(?:, [^\s,]+){2,}(?: (?:and|or) \S+)?|[^\s,]+(?:, [^\s,]+)+ (?:and|or) \S+/g;
const ASSIGNMENT = /\S*\s?=[^;]*/g;

/** What follows a colon is a value, unless it is the cause of one of these or plainly a fault. */
const INTRODUCES_CAUSE =
  /(?:error|exception|failed|failure)$|^error |(?:^| )(?:-32\d{3}|(?:HTTP|status|code|errno) -?\d{1,3}|E[A-Z_]{3,30})$/i;
const FAULT =
  /\b(?:no|not|cannot|invalid|unknown|missing|failed|refused|reset|denied|closed|timed out|timeout|exceeded|unavailable|expired)\b/i;
const MOST_FAULT_WORDS = 6;

function withoutEnclosed(text: string): string {
  let rest = text.replace(QUOTED, GAP);
  for (let outer = ''; outer !== rest;) [outer, rest] = [rest, rest.replace(BRACKETED, GAP)];
  if (!UNPAIRED.test(rest)) return rest;
  // A value was cut short or has marks of its own, so there is no telling where it ends.
  return text.slice(0, text.search(UNPAIRED)) + GAP;
}

function plainWords(clause: string): string {
  const text = clause.replace(ASSIGNMENT, GAP).replace(LIST, GAP);
  return text.replace(TOKEN, (_, token: string, marks: string, at: number) => {
    // Anywhere else, or before another capital, a capital begins a name.
    const opensSentence =
      CAPITALISED.test(token) &&
      (at === 0 || /[.!?] $/.test(text.slice(at - 2, at))) &&
      !CAPITALISED.test(text.slice(at + token.length + 1).split(/[ ,.]/, 1)[0]!);
    const isWording = [WORD, TYPE, TERM, FIGURE, DURATION, PHRASE].some((shape) => shape.test(token));
    return (opensSentence || isWording ? token : GAP) + marks;
  });
}

function isCause(clause: string, leadIn: string): boolean {
  if (/^[^\s,]+, [^\s,]+$/.test(clause)) return false;
  if (INTRODUCES_CAUSE.test(leadIn) || TYPE.test(clause)) return true;
  return FAULT.test(clause) && clause.split(' ').length <= MOST_FAULT_WORDS;
}

/** Lines become sentences. One that is a single word or has a bullet is an item of a list. */
function asSentences(text: string): string {
  const lines = text.split('\n').map(oneLine).filter(Boolean);
  return lines
    .map((line, at) => (at > 0 && /^\S+$|^(?:[-*•]|\d+[.)]) /.test(line) ? GAP : line))
    .reduce((all, line) => (all === '' ? line : `${all}${/[.:!?]$/.test(all) ? '' : '.'} ${line}`), '');
}

/** An error's text with a gap for whatever is quoted, bracketed, listed, assigned or no plain word. */
export function wordingOf(message: string): string {
  const text = message
    .slice(0, SCANNED_LENGTH)
    .replace(STACK, '')
    .replace(ENCLOSED_WORDING, (_, status?: string, errno?: string) => status ?? `${errno}: `);
  const clauses = asSentences(withoutEnclosed(text)).split(/: ?(?= |$) ?/);
  const wording = clauses
    .map((clause, at) => (at === 0 || isCause(clause, clauses[at - 1]!) ? plainWords(clause) : GAP))
    .join(': ')
    .replace(/…(?:[\s.,;:]*…)+/g, GAP);
  // Whole words, since a piece of one could pass for another.
  const fitting =
    wording.length > MAX_TEXT_LENGTH
      ? wording.slice(0, wording.lastIndexOf(' ', MAX_TEXT_LENGTH - 2))
      : wording;
  return scrub(fitting);
}

/** A class or a code. Some producers put a message where the type belongs. */
export const errorTypeOf = (type: string): string => (/^[\w.$:/-]{1,100}$/.test(type) ? scrub(type) : '');

/** "ValidationError: 1 validation error for …" */
export function foreignError(exceptionType: string, message: string): string {
  const name = /\w*$/.exec(errorTypeOf(exceptionType))![0];
  const isNews = TYPE.test(name) && !message.startsWith(name);
  return wordingOf(isNews ? [name, message].filter(Boolean).join(': ') : message);
}
