import { expect, test } from 'vitest';
import { typeOf } from '../channels';
import { reportOn } from './retry';
import { isNonProduction } from './route';

const NOW = Date.parse('2026-12-31T12:00:00Z');
const after = (answer, type = 'webhook', attempt = {}) =>
  reportOn(answer, typeOf({ type }), { number: 1, ageMs: 0, jitter: 0, ...attempt }, NOW);

test('the pause doubles up to a minute, unless the receiver asks for longer', () => {
  expect([1, 2, 7, 5_000].map((number) => after({ status: 500 }, 'webhook', { number }).waitMs)).toEqual([
    1_000, 2_000, 60_000, 60_000,
  ]);
  const asked = ['120', 'Thu, 31 Dec 2026 12:00:30 GMT', '999999', 'soon', '-5'];
  expect(asked.map((retryAfter) => after({ status: 429, retryAfter }).waitMs)).toEqual([
    120_000, 30_000, 3_600_000, 1_000, 1_000,
  ]);
});

test('only a day of failures, a 410 or a bad message ends the attempts', () => {
  expect([400, 401, 404, 410].map((status) => after({ status }).state)).toEqual([
    'pending',
    'pending',
    'pending',
    'failed',
  ]);
  expect([400, 403, 503].map((status) => after({ status }, 'slack').state)).toEqual([
    'failed',
    'pending',
    'pending',
  ]);
  expect(after({ failure: 'refused' }, 'webhook', { ageMs: 86_400_000 }).state).toBe('failed');
});

test('environments that are named like development, staging or test are known', () => {
  expect(
    ['dev', 'Development', 'staging-eu', 'eu_stage2', 'pre-prod', 'load test'].filter(
      (name) => !isNonProduction(name),
    ),
  ).toEqual([]);
  expect(['default', 'production', 'latest', 'devices', 'demo'].filter(isNonProduction)).toEqual([]);
});
