import { expect, test } from 'vitest';
import { badCallsOf } from './symptom';

test.each([
  ['error_spike', 'errors'],
  ['circuit_open', 'errors unanswered'],
  ['latency_spike', 'slow unanswered'],
  ['stuck_calls', 'stuck unanswered'],
  ['timeout_spike circuit_open latency_spike', 'unanswered'],
  ['timeout_spike threshold', 'errors unanswered'],
])('an incident of %s counts as bad: %s', (rules, bad) => {
  expect([...badCallsOf(rules.split(' ').map((rule) => ({ rule })))].toSorted()).toEqual(bad.split(' '));
});
