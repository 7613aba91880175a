import { expect, test } from 'vitest';
import { exactness, matches } from './pattern';

test.each([
  ['*', '', true],
  ['Bill*', 'billing', true],
  ['*ing', 'billing', true],
  ['b*l*g', 'billing', true],
  ['bill', 'billing', false],
  ['b.*', 'billing', false],
  ['ab*ba', 'aba', false],
  ['crm, BILL*', 'billing', true],
  [' billing ,, crm ,', 'billing', true],
  ['crm, docs', 'billing', false],
  ['a, b', 'a, b', true],
  [',', '', false],
  ['cafe\u0301', 'Caf\u00e9', true],
  ['x**', 'billing', false],
  [`${'*a'.repeat(90)}b`, 'a'.repeat(200), false],
])('%s against %s is %s', (pattern, name, expected) => expect(matches(pattern, name)).toBe(expected));

test('a list is as exact as its best part that matches, and no wildcard beats the name itself', () => {
  const patterns = ['*', 'a-long-other-name, b*', 'bill*', 'billing*', '*, Billing'];
  expect(patterns.map((pattern) => exactness(pattern, 'billing'))).toEqual([0, 1, 4, 7, 8]);
});
