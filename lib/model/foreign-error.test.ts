import fc from 'fast-check';
import { expect, test } from 'vitest';
import { foreignError, wordingOf } from './foreign-error';

const PYDANTIC = (value) => `1 validation error for call[pay]
amount
  Input should be a valid integer, unable to parse string as an integer [type=int_parsing, input_value=${value}, input_type=str]
    For further information visit https://errors.pydantic.dev/2.14/v/int_parsing`;

test.each([
  [
    PYDANTIC("'jane.doe@example.test'"),
    '1 validation error for …. Input should be a valid integer, unable to parse string as an integer',
  ],
  ["Error calling tool 'save': disk full", 'Error calling tool …: disk full'],
  [
    "Error calling tool 'pay': invalid literal for int() with base 10: 'abc'",
    'Error calling tool …: invalid literal for … with base 10: …',
  ],
  [
    "Client error '404 Not Found' for url 'https://api.test/users/42'",
    'Client error 404 Not Found for url …',
  ],
  ["[Errno 2] No such file or directory: '/home/a/b'", 'Errno 2: No such file or directory: …'],
  ["ENOENT: no such file or directory, open '/a'", 'ENOENT: no such file or directory, open …'],
  ['dial tcp 10.0.0.7:5432: connect: connection refused', 'dial tcp …: connect: connection refused'],
  ['Key (email)=(a@b.test) already exists.', 'Key …'],
  ['No account for Jane Doe in 4111111111111111', 'No account for … in …'],
  ["Error code: 429 - {'error': 'slow down'}", 'Error code: 429 …'],
  ["'a quoted value'", ''],
  ['Invalid phone number 415 555 267', 'Invalid phone number …'],
  ['boom\n    at handler (/srv/a.js:1:1)', 'boom'],
])('%j keeps its wording', (message, wording) => expect(wordingOf(message)).toBe(wording));

test.each([
  'MCP error -32001: Request timed out',
  'Timed out while waiting for response. Waited 0.3 seconds.',
  'Request failed with status code 503',
  'HTTP 502 Bad Gateway',
  "The upstream doesn't answer after 2000ms",
  'TypeError: fetch failed',
  'connect ECONNREFUSED',
  'SQLITE_BUSY: database is locked',
  'Failed to query database: too many connections',
  'HTTPError: 429 Client Error: Too Many Requests for url: …',
  'Rate limited by upstream API, please retry later',
])('%j stays as it is', (message) => expect(wordingOf(message)).toBe(message));

test('the type of the exception comes first, once', () => {
  expect(foreignError('fastmcp.exceptions.ToolError', 'disk full')).toBe('ToolError: disk full');
  expect(foreignError('TypeError', 'TypeError: fetch failed')).toBe('TypeError: fetch failed');
  expect(foreignError('System.TimeoutException', '')).toBe('TimeoutException');
  expect(foreignError('psycopg.errors.UniqueViolation', '')).toBe('UniqueViolation');
  expect(foreignError('socket.gaierror', 'no such host')).toBe('gaierror: no such host');
  expect(foreignError('no user jane', 'gone')).toBe('gone');
});

const repr = (value) => `'${value.replace(/[\\']/g, '\\$&').replaceAll('\n', '\\n')}'`;
const ENCLOSING = [
  (value) => PYDANTIC(repr(value)),
  (value) => PYDANTIC(`{'name': ${repr(value).slice(0, -1)}...${repr(value).slice(3)}}`),
  (value) => `Unknown tool: ${repr(value)}`,
  (value) => `cannot parse b${repr(value)} as a date`,
  (value) => `invalid input syntax for type integer: ${JSON.stringify(value)}`,
  (value) => `Invalid arguments: ${JSON.stringify([{ received: value, path: ['a'] }], null, 2)}`,
  (value) => `upstream said ${JSON.stringify({ echo: { query: value } })} and hung up`,
];
const pieces = fc.constantFrom(
  'zebra',
  'zebra',
  ' ',
  ' ',
  ', ',
  ': ',
  '. ',
  '\n',
  ...`'"()[]{}<>=\\`.split(''),
);

test('no quoted value is kept, whatever marks it holds and wherever the text is cut', () => {
  const value = fc.array(pieces, { maxLength: 12 }).map((parts) => parts.join(''));
  fc.assert(
    fc.property(
      fc.constantFrom(...ENCLOSING),
      value,
      fc.integer({ min: 20, max: 400 }),
      (put, given, cut) => {
        const wording = wordingOf(put(given).slice(0, cut));
        expect(wording).not.toContain('zeb');
        expect(wordingOf(wording)).toBe(wording);
      },
    ),
    { seed: 13, numRuns: 5_000 },
  );
});

test.each([
  'no user zebra@example.test',
  'no file /home/zebra/notes',
  'no repository zebra-plans',
  'no user zebra_1',
  'Zebra Smith has no account',
  'no account for Zebra',
  'Unknown user: zebra',
  "Error calling tool 'search': Search failed: how to feed a zebra",
  'No results for query: why is my zebra denied',
  'Command failed: ls my zebra plan',
  PYDANTIC('1').replace('amount', 'tags.my zebra papers'),
  PYDANTIC('1').replace('amount', 'my zebra papers').replaceAll(/\s+/g, ' '),
  'No results for query: where a zebra sleeps',
  'unknown tags red, zebra, blue',
  'unknown tags red, zebra and blue',
  'Validation error: zebra, blue',
  'bad request with query=tall zebra',
  'these are unknown\n- tall zebra\nzebra',
  'Failing row contains (1, zebra, null).',
  "no user 'O'Brien zebra'",
  "no user 'the dogs' zebra'",
  'no user <Account zebra>',
])('%j loses its value', (message) => expect(wordingOf(message)).not.toMatch(/zebra/i));
