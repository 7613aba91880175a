import { expect, test } from 'vitest';
import { mergeOptions } from './merge-options';

const auto = { auto: true, initial: 2, min: 1, max: 3 };

test.each([
  [
    { environment: 'a', breaker: true },
    { environment: undefined, timeoutMs: 5 },
    { environment: 'a', breaker: true, timeoutMs: 5 },
  ],
  [
    { breaker: { failures: 2 }, timeoutMs: 5 },
    { breaker: false, timeoutMs: auto },
    { breaker: false, timeoutMs: auto },
  ],
  [{ timeoutMs: auto }, { timeoutMs: { auto: true } }, { timeoutMs: { auto: true } }],
  [
    { tools: { auto: { budgetMs: 1 }, b: { timeoutMs: 2 } } },
    { tools: { auto: { timeoutMs: 3 }, constructor: {} } },
    { tools: { auto: { budgetMs: 1, timeoutMs: 3 }, b: { timeoutMs: 2 }, constructor: {} } },
  ],
  [
    { jobs: [{ name: 'a', start: 's' }, { name: 'b' }] },
    { jobs: [{ name: 'c' }, { name: 'a', timeoutMs: 1 }] },
    { jobs: [{ name: 'a', start: 's', timeoutMs: 1 }, { name: 'b' }, { name: 'c' }] },
  ],
])('%j and then %j', (first, second, both) => {
  expect(JSON.parse(JSON.stringify(mergeOptions(first, second)))).toEqual(both);
});
