import { expect, test } from 'vitest';
import { taskOf, taskResult } from './states.js';

const job = { name: 'song', pollIntervalMs: 2_000, tools: {}, work: { local: {} } };
const ID = `job_${'ab'.repeat(24)}`;
const record = (more) => ({ id: ID, createdAt: 1_000, startedAt: 1_100, expiresAt: 901_000, ...more });
const ok = { outcome: 'ok', result: 1, at: 5_000 };
const bad = (outcome) => ({ ending: { outcome, error: { code: outcome, message: 'Why' }, at: 5_000 } });
const asked = { cancelRequestedAt: 2_000 };

test.each([
  ['queued', { startedAt: undefined }, 'working', 'working', 'queued'],
  ['at work', { progress: { progress: 1, total: 4, message: 'drums' } }, 'working', 'working', '1/4, drums'],
  ['ready', { ending: ok }, 'completed', 'completed', undefined],
  ['failed', bad('error'), 'failed', 'completed', 'Why'],
  ['timed out', bad('timeout'), 'failed', 'completed', 'Why'],
  ['interrupted', bad('lost'), 'failed', 'completed', 'Why'],
  ['asked to stop', asked, 'cancelled', 'working', 'asked to stop, but still running'],
  ['ready after a cancel', { ...asked, ending: ok }, 'cancelled', 'completed', undefined],
  ['cancelled by its provider', { ending: { outcome: 'cancelled' } }, 'cancelled', 'cancelled', undefined],
])('a job that is %s has its status in each form', (_, more, legacy, modern, statusMessage) => {
  expect(taskOf('legacy', job, record(more), 6_000)).toMatchObject({ status: legacy, statusMessage });
  expect(taskOf('modern', job, record(more), 6_000)).toMatchObject({ status: modern, statusMessage });
  expect(taskResult(job, record(more), 6_000).isError).toBe(more.ending === ok ? undefined : true);
});

test('a task lives as long as its job, and is polled less often as it ages', () => {
  const progress = { progress: 1, at: 3_000 };
  const at = (now) => taskOf('legacy', job, record({ progress }), now);
  expect(at(4_000)).toMatchObject({
    createdAt: 1_000,
    updatedAt: 3_000,
    ttlMs: 900_000,
    pollIntervalMs: 2_000,
  });
  expect(at(101_000).pollIntervalMs).toBe(10_000);
});
