export const MAX_TEXT_LENGTH = 300;

const HIDDEN = '[redacted]';
// Reading past the cut keeps a credential that straddles it recognisable, and bounds the work.
const SCANNED_LENGTH = 1_000;
const SECRET_NAME = String.raw`(?:(?:api|access|private|secret)[-_ ]?key|[-_]key|token|secret|passw(?:or)?d|pwd|credentials?|signature|session[-_]?id)`;
const VALUE = String.raw`(?:"[^"]*"?|'[^']*'?|[^\s,;&]+)`;

const RULES: readonly [RegExp, string][] = [
  [/-----BEGIN [A-Z ]*PRIVATE KEY-----.*/g, HIDDEN],
  [/(:\/\/)[^\s/]+@/g, `$1${HIDDEN}@`],
  [/(\/[^\s?#/]*)[?#][^\s"']*=[^\s"']*/g, `$1?${HIDDEN}`],
  [/((?:authorization|cookie)["']?\s*[:=]\s*).*/gi, `$1${HIDDEN}`],
  [/\b(Bearer|Basic) (?=[\w+/.~-]*[\dA-Z=])[\w+/.~=-]{8,}/g, `$1 ${HIDDEN}`],
  [/\b(bearer) [\w+/.~=-]{8,}/gi, `$1 ${HIDDEN}`],
  [new RegExp(String.raw`(${SECRET_NAME}["']?\s*[:=]\s*|\bkey=)${VALUE}`, 'gi'), `$1${HIDDEN}`],
  [new RegExp(String.raw`(--(?:[\w-]{0,30}${SECRET_NAME}|key) )${VALUE}`, 'gi'), `$1${HIDDEN}`],
  [/\b(?:[spr]k[-_]|gh[pousr]_|github_pat_|glpat-|xox[a-z]-|hf_|npm_|whsec_|AIza|A[KS]IA)[\w-]{8,}/g, HIDDEN],
  [/\beyJ[\w-]{8,}\.[\w.-]+/g, HIDDEN],
  // A long run of letters and digits is a key more often than a word.
  [/(?<![A-Za-z\d])(?=[A-Za-z]*\d)(?=\d*[A-Za-z])[A-Za-z\d]{24,}/g, HIDDEN],
];

/** One well-formed line: Postgres refuses NUL and lone surrogates, and terminals obey control codes. */
export function oneLine(text: string): string {
  return text
    .toWellFormed()
    .replace(/[\p{Cc}\s\u202a-\u202e\u2066-\u2069]+/gu, ' ')
    .trim();
}

export function shorten(text: string, max: number): string {
  return text.length <= max ? text : `${text.slice(0, max - 1).toWellFormed()}…`;
}

/** Makes free text fit to store: one short line, with no stack trace and no credentials. */
export function scrub(text: string, max: number = MAX_TEXT_LENGTH): string {
  let line = oneLine(text.slice(0, SCANNED_LENGTH).replace(/\n[ \t]+at .*/gs, ''));
  for (const [pattern, replacement] of RULES) line = line.replace(pattern, replacement);
  return shorten(line, max);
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
