import { expect, test } from 'vitest';
import { matches } from './pattern';

test.each([
  ['*', '', true],
  ['Bill*', 'billing', true],
  ['*ing', 'billing', true],
  ['b*l*g', 'billing', true],
  ['bill', 'billing', false],
  ['b.*', 'billing', false],
  ['ab*ba', 'aba', false],
  ['x**', 'billing', false],
  [`${'*a'.repeat(90)}b`, 'a'.repeat(200), false],
])('%s against %s is %s', (pattern, name, expected) => expect(matches(pattern, name)).toBe(expected));
