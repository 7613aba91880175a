import { expect, test } from 'vitest';
import { isolate } from './direction';

test.each([
  ['חיפוש: 14 of 52 calls', '[חיפוש]: 14 of 52 calls'],
  ['on خادم البحث 3 failed', 'on [خادم البحث] 3 failed'],
  ['on שרת-2. 5 more', 'on [שרת-2]. 5 more'],
  ['写真: 14 of 52', '写真: 14 of 52'],
])('%s keeps its numbers outside the right-to-left words', (text, fenced) => {
  expect(isolate(text).replaceAll('\u2067', '[').replaceAll('\u2069', ']')).toBe(fenced);
});
