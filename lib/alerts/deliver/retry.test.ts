import { expect, test } from 'vitest';
import { typeOf } from '../channels';
import { reportOn } from './retry';
import { isNonProduction } from './route';

const NOW = Date.parse('2026-12-31T12:00:00Z');
const after = (answer, type = 'webhook', attempt = {}) =>
  reportOn(answer, typeOf({ type }), { number: 1, jitter: 0, secrets: [], ...attempt }, NOW);

test('the pause doubles up to a minute, unless the receiver asks for longer', () => {
  expect([1, 2, 7, 5_000].map((number) => after({ status: 500 }, 'webhook', { number }).waitMs)).toEqual([
    1_000, 2_000, 60_000, 60_000,
  ]);
  const asked = ['120', 'Thu, 31 Dec 2026 12:00:30 GMT', '999999', 'soon', '-5'];
  expect(asked.map((retryAfter) => after({ status: 429, retryAfter }).waitMs)).toEqual([
    120_000, 30_000, 3_600_000, 1_000, 1_000,
  ]);
});

test('a refusal waits a quarter of an hour, and a status that anyone may mend does not', () => {
  const waits = (type, ...statuses) => statuses.map((status) => after({ status }, type).waitMs / 1_000);
  expect(waits('webhook', 400, 401, 404, 410)).toEqual([1, 1, 1, 900]);
  expect(waits('slack', 400, 403, 404, 410, 503)).toEqual([900, 1, 1, 900, 1]);
});

test('a message counts as perhaps arrived unless the answer rules that out', () => {
  const answers = [400, 429, 503, 500, 504].map((status) => ({ status }));
  const failures = [false, true].map((wasSent) => ({ failure: 'reset', wasSent }));
  expect([...answers, ...failures].map((answer) => Number(after(answer).mayHaveArrived))).toEqual([
    0, 0, 0, 1, 1, 0, 1,
  ]);
});

test('environments that are named like development, staging or test are known', () => {
  expect(
    ['dev', 'Development', 'staging-eu', 'eu_stage2', 'pre-prod', 'load test'].filter(
      (name) => !isNonProduction(name),
    ),
  ).toEqual([]);
  expect(['default', 'production', 'latest', 'devices', 'demo'].filter(isNonProduction)).toEqual([]);
});
