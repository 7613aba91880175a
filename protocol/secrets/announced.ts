/** Finds secrets by their place, name or prefix, whatever their own characters. */

export const HIDDEN = '[redacted]';

const NAME = String.raw`(?:(?:api|access|private|secret|account|auth)[-_ ]?key|[-_]key|token|secret|pass(?:wd|word|phrase)|[-_]pass|pwd|credentials?|signature|session[-_]?id)`;
// Quotes are escaped where JSON is quoted in JSON.
const QUOTE = String.raw`\\{0,3}["']`;
const ASSIGN = String.raw`(?:(?:${QUOTE})?\]? ?(?:=>|[:=]|%3[AD]) ?)`;
// Python prints headers as pairs: ('x-api-key', b'…').
const PAIRED = String.raw`(?<=\(b?'[\w-]{1,40})', (?=b?')`;
const QUOTED = String.raw`(?:\[ ?)?b?(?:\\+".*?(?:\\+"|$)|"(?:\\.|[^"\\])*"?|'(?:\\.|[^'\\])*'?)`;
// `[redacted]` counts as a whole value, so that a second pass leaves the punctuation after it.
const VALUE = String.raw`(?:\[redacted\]|${QUOTED}|(?<==)\{[^}]*\}|[^\s,;&]+)`;
const PARAMETER = String.raw`[\w.%-]+=(?:"[^"]*"|[^\s,;"']*)`;
const CREDENTIAL = String.raw`${PARAMETER}(?:(?:;[\w-]+)*[,;] ?${PARAMETER})+|[\w-]+="[^"]*"|${VALUE}`;
const SCHEME = String.raw`(?:[a-z][a-z-]{1,19}|AWS4-[\w-]{1,30}|OAuth2) `;
// In "failed to refresh token: connection refused", words follow the name, and no secret. A password can be words.
const PROSE = String.raw`(?<= (?:token|signature|credentials?|key)): (?:[a-z]{2,12}|\W) [a-z]`;
const UUID = String.raw`[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}`;
const ABOUT_SECRET = String.raw`(?:${NAME}|\b(?:key|auth|session|bearer|licen[cs]e|(?:web)?hook))s?`;

// Placeholders from docs and hints, and words that say that there is no secret.
const NO_SECRET =
  /^["']?(?:(?:bearer|basic|token) )?(?:…|\.{3}|<[a-z_ -]+>|null|none|undefined|true|false|missing|required|expired|invalid|authentication|authorization|credentials|)[.)\]}"'`]*$/i;

/** The first group of a pattern stays, and the rest is hidden unless `isSecret` denies it. */
interface Rule {
  pattern: RegExp;
  isSecret?: (value: string) => boolean;
}

const rule = (source: string): Rule => ({ pattern: new RegExp(source, 'gi') });

const RULES: readonly Rule[] = [
  { pattern: /()-----BEGIN [A-Z ]{0,20}PRIVATE KEY.*/g },
  // A URL's user and password. A password can hold a slash, but a port is no password.
  rule(String.raw`(:\\?/\\?/)(?:[^\s/]+|[^\s/:]*:(?!\d+/)(?:(?!://)[^\s@])+)(?=@)`),
  rule(String.raw`(%3A%2F%2F)(?:(?!%2F)\S)+(?=%40)`),
  // A password in Go's MySQL addresses, which have no scheme.
  rule(String.raw`(:)[^\s:]+(?=@(?:tcp|unix)\()`),
  { pattern: /(\/[^\s?#/]*[?#])[^\s"']*/g, isSecret: (query) => query.includes('=') },
  // A header's value ends where its grammar does, since a message can go on after it.
  rule(String.raw`(authorization(?:${ASSIGN}|${PAIRED}))(?:${SCHEME})?(?:${CREDENTIAL})`),
  rule(
    String.raw`(cookies?(?:${ASSIGN}|${PAIRED}))(?:\{[^}]*\}?|\[ ?["'][^\]]*\]?|(?:${PARAMETER}|${VALUE})(?:[,;] ?${PARAMETER}|; ?[\w-]+(?=;))*)`,
  ),
  rule(String.raw`(\bbearer(?: |%20))[\w+/.~=%-]{8,}`),
  { pattern: /(\bBasic )[\w+/.~=-]{8,}/g, isSecret: (value) => /.[\dA-Z=]/.test(value) },
  rule(String.raw`(${NAME}(?!${PROSE})(?:${ASSIGN}|${PAIRED})|\b(?:key|pass|auth|sig)=)${VALUE}`),
  rule(String.raw`(<\w{0,30}${NAME}>)[^<\s]+(?=</)`),
  rule(String.raw`(--(?:[\w-]{0,30}${NAME}|key|pass|auth)(?: |["'], ?))${VALUE}`),
  rule(String.raw`( (?:-u|--user)[ =]["']?[^\s:]{0,100}:)[^\s"']+`),
  // A UUID is an id, unless the words around it call it a secret.
  rule(
    String.raw`(${ABOUT_SECRET}[-_/\\"'\x60:=( ]{1,6}(?:(?:is|was|provided|invalid|expired)[:"' ]{1,3}){0,2})${UUID}`,
  ),
  rule(String.raw`()${UUID}(?=["']? (?:is|was) (?:[a-z]{1,10} ){0,4}${ABOUT_SECRET}\b)`),
  { pattern: /()\b(?:sk[-_]|gh[pousr]_|github_pat_|glpat-|xox[a-z]-|whsec_|AIza)[\w-]{8,}/g },
  // These prefixes also start ordinary names, such as npm_config_cache.
  {
    pattern: /()\b(?:[pr]k[-_]|hf_|npm_|A[KS]IA)[\w-]{8,}/g,
    isSecret: (value) => /[a-zA-Z\d]{12}/.test(value) && /[\dA-Z]/.test(value),
  },
  { pattern: /()\beyJ[\w-]{8,}(?:\.[\w.-]+)?/g },
  // No URL needs to escape letters and digits, so this is a value that was escaped whole.
  rule(String.raw`()(?:%[2-7][\da-f]){16,}`),
];

export function hideAnnounced(line: string): string {
  return RULES.reduce(
    (text, { pattern, isSecret }) =>
      text.replace(pattern, (whole: string, kept: string) => {
        const value = whole.slice(kept.length);
        return NO_SECRET.test(value) || isSecret?.(value) === false ? whole : kept + HIDDEN;
      }),
    line,
  );
}
