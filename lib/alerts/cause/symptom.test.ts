import { expect, test } from 'vitest';
import { badFilter, symptomOf } from './symptom';

const finding = (key, kind = 'server', name: string | null = null, more = {}) => ({
  key,
  rule: key.split(' ')[0],
  severity: 'critical',
  scope: { kind, name },
  tool: name,
  count: 1,
  ...more,
});
const TIMEOUTS = ['timeout', 'client_timeout'];
const UNANSWERED = [...TIMEOUTS, 'disconnected', 'rejected', 'lost'];
const slow = finding('latency_spike', 'tool', 'a', { slowMs: 1_000 });

test.each([
  ['an error spike', [finding('error_spike', 'tool', 'a')], { outcome: ['error'] }],
  ['an open circuit', [finding('circuit_open')], { outcome: [...UNANSWERED, 'error'] }],
  ['a latency spike', [slow], { outcome: ['ok'], minMs: 1_005 }],
  [
    'timeouts and their effects',
    [slow, finding('circuit_open'), finding('timeout_spike')],
    { outcome: UNANSWERED },
  ],
  ['a probe beside slow calls', [finding('probe_failing'), slow], { outcome: ['ok'], minMs: 1_005 }],
  ['a timeout threshold', [finding('threshold timeout_rate', 'tool', 'a')], { outcome: TIMEOUTS, tool: 'a' }],
  ['an error threshold', [finding('threshold error_rate')], { outcome: ['error'] }],
  [
    'a p95 threshold',
    [finding('threshold p95', 'server', null, { slowMs: 2_000 })],
    { outcome: ['ok', ...TIMEOUTS], minMs: 2_010 },
  ],
  [
    'a failing method',
    [finding('method_failing', 'method', 'resources/read')],
    { outcome: ['error', ...TIMEOUTS, 'rejected'], method: 'resources/read' },
  ],
])('the bad calls of %s', (_, findings, filter) => {
  expect(badFilter(symptomOf(findings))).toEqual(filter);
});
