import { expect, test } from 'vitest';
import { endingOfReply } from './ending';
import { healthOf } from './health';
import { toToolError } from './replies';

const error = (message, fields) => Object.assign(new Error(message), fields);
const textOf = (thrown) => toToolError(thrown).content[0].text;

test.each([
  [
    error('Out of credits', { status: 402, code: 'insufficient_credits' }),
    'HTTP 402 insufficient_credits: Out of credits. Trying again will not help: tell the user.',
  ],
  [
    error('Request failed', {
      code: 'ERR_BAD_REQUEST',
      response: { status: 429, data: { error: { code: 'slow_down' } } },
    }),
    'HTTP 429 slow_down: Request failed. The service is limiting',
  ],
  [
    new Response(null, { status: 424, statusText: 'Failed Dependency' }),
    'HTTP 424: Failed Dependency. The service behind this tool failed',
  ],
  [
    error('fetch failed', { cause: error('connect', { code: 'ECONNREFUSED' }) }),
    'ECONNREFUSED: fetch failed',
  ],
  [new Error('HTTP 404'), 'HTTP 404. The same request will fail again'],
  [{ status: 402, code: 'insufficient_credits' }, 'HTTP 402 insufficient_credits. Trying'],
  ['plain words', 'plain words'],
  [undefined, 'The tool failed and gave no reason'],
])('toToolError(%s)', (thrown, start) => {
  expect(textOf(thrown).slice(0, start.length)).toBe(start);
});

test('it holds no stack trace and no credential', () => {
  expect(textOf(new Error(new Error('denied for Bearer abc123def456').stack))).toBe(
    'Error: denied for Bearer [redacted]',
  );
});

test.each([
  [undefined, 'failure'],
  [400, 'success'],
  [404, 'success'],
  [408, 'failure'],
  [424, 'failure'],
  [429, 'failure'],
  [503, 'failure'],
])('status %s is a %s to the breaker, whether thrown or converted', (status, kind) => {
  const thrown = error('no', { status });
  const converted = endingOfReply({ result: { ...toToolError(thrown) } }, { entered: true });
  const raw = endingOfReply({ result: { isError: true } }, { entered: true, thrown: { error: thrown } });
  expect([healthOf(converted).kind, healthOf(raw).kind]).toEqual([kind, kind]);
});
