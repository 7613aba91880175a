import { expect, test } from 'vitest';
import { ClientDeadlines } from './client-deadlines';
import {
  adopted,
  cancelRequested,
  cleaned,
  ended,
  isOrphan,
  LEASE_MS,
  stateOf,
  TOMBSTONE_MS,
} from './record';
import { pauseBetweenChecks } from './timing';

const queued = {
  id: 'a',
  local: true,
  createdAt: 0,
  seenAt: 1_000,
  timeoutMs: 600_000,
  keepMs: 50_000,
  args: { a: 1 },
  owner: { id: 'old' },
};
const running = { ...queued, startedAt: 10 };
const atProvider = { ...running, local: false, provider: { ref: 1 } };
const heir = { id: 'new' };

test('a job is an orphan once its owner is dead or its lease has lapsed, unless its owner is only busy', () => {
  const lapsed = 1_000 + LEASE_MS;
  expect(isOrphan(running, 'dead', 1_001)).toBe(true);
  expect([lapsed - 1, lapsed].map((now) => isOrphan(running, 'unknown', now))).toEqual([false, true]);
  expect([lapsed, 600_000 + LEASE_MS].map((now) => isOrphan(running, 'alive', now))).toEqual([false, true]);
  expect(isOrphan(atProvider, 'alive', lapsed)).toBe(true);
  expect(isOrphan(ended(running, { outcome: 'cancelled' }, 5), 'dead', lapsed)).toBe(false);
});

test('an orphan goes on only if that cannot run its work twice', () => {
  const fate = (record) => {
    const next = adopted(record, heir, record.local, 9_000);
    return next.ending ? [next.ending.error?.code ?? next.ending.outcome, next.ending.at] : next.owner.id;
  };
  const { args: _, ...withoutArguments } = queued;
  expect([queued, atProvider].map(fate)).toEqual(['new', 'new']);
  for (const record of [running, withoutArguments, { ...atProvider, provider: undefined }])
    expect(fate(record)).toEqual(['interrupted', 1_000]);
  expect(fate(cancelRequested(running, 2_000))).toEqual(['cancelled', 2_000]);
});

test('the first ending stands, drops the arguments, expires, and is forgotten', () => {
  const done = ended(running, { outcome: 'ok', result: 'MARKER' }, 5_000);
  expect(done.args).toBeUndefined();
  expect([
    ended(done, { outcome: 'cancelled' }, 6_000),
    cancelRequested(done, 6_000),
    cleaned(done, 54_999),
  ]).toEqual([done, done, done]);
  expect([54_999, 55_000].map((now) => stateOf(done, now))).toEqual(['ready', 'expired']);
  const tombstone = cleaned(done, 55_000);
  expect(JSON.stringify(tombstone)).not.toContain('MARKER');
  expect(cleaned(tombstone, 55_000 + TOMBSTONE_MS - 1)).toBe(tombstone);
  expect(cleaned(tombstone, 55_000 + TOMBSTONE_MS)).toBeNull();
});

test('checks back off with age and with failures, up to 30 s', () => {
  expect([0, 100_000, 900_000].map((age) => pauseBetweenChecks(2_000, age))).toEqual([2_000, 10_000, 30_000]);
  expect([1, 2, 5_000].map((failures) => pauseBetweenChecks(2_000, 0, failures))).toEqual([
    4_000, 8_000, 30_000,
  ]);
});

test("a client's deadline is learned from a timeout, or from leaving twice at one moment, for an hour", () => {
  const deadlines = new ClientDeadlines();
  expect(['mcp', 'Cline', 'other'].map((name) => deadlines.longestHold(name, 0))).toEqual([
    3_750,
    45_000,
    Infinity,
  ]);
  deadlines.gaveUp('a', 8_000, true, 0);
  deadlines.gaveUp('a', 1_000, false, 0);
  expect([deadlines.longestHold('a', 1), deadlines.longestHold('a', 3_600_000)]).toEqual([6_000, Infinity]);
  deadlines.gaveUp('b', 20_000, false, 0);
  deadlines.gaveUp('b', 20_000, false, 1);
  expect(deadlines.longestHold('b', 1)).toBe(Infinity);
  deadlines.gaveUp('b', 20_000, false, 21_000);
  expect(deadlines.longestHold('b', 21_000)).toBe(15_000);
});
