import { expect, test } from 'vitest';
import { parseRule } from '../settings/rule';
import { checksFor, overruledBy } from './checks';

const SERVER = { name: 'billing', environment: 'production' };
const p95 = (above, more) => parseRule({ rule: 'threshold', metric: 'p95', above, ...more });
const limitsOf = (...settings) =>
  checksFor(settings, SERVER).flatMap(({ rule, settings: own }) =>
    rule.name === 'threshold' ? own.above : [],
  );

test('of thresholds on one figure, only the most exact run', () => {
  expect(limitsOf(p95('9s', { server: 'billing' }), p95('5s', { server: 'billing*' }), p95('1s'))).toEqual([
    9_000,
  ]);
  expect(limitsOf(p95('9s', { environment: 'prod*' }), p95('1s'))).toEqual([9_000]);
  expect(limitsOf(p95('1s'), p95('1s', { server: 'bill*', enabled: false }))).toEqual([]);
  expect(limitsOf(p95('1s'), p95('1s', { enabled: false }))).toEqual([]);
});

test('thresholds with one pattern, or on different figures or tools, all run', () => {
  expect(limitsOf(p95('1s', { severity: 'warning' }), p95('2s'))).toEqual([1_000, 2_000]);
  const exact = { server: 'billing' };
  expect(
    limitsOf(p95('1s'), p95('2s', { ...exact, tool: 'pay' }), p95('3s', { ...exact, metric: 'p99' })),
  ).toHaveLength(3);
});

test('a tuned rule is overruled only by a setting that takes something from it', () => {
  const [draft, ...others] = [{ minCount: 9 }, { minRate: '50%' }, { minCount: 4 }, { enabled: false }].map(
    (more, at) => parseRule({ rule: 'timeout_spike', server: at ? 'billing' : '*', ...more }),
  );
  expect(others.map((other) => overruledBy(draft, [other, draft], SERVER))).toEqual([
    undefined,
    others[1],
    others[2],
  ]);
});
