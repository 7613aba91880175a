import { expect, test } from 'vitest';
import { readTypedRange } from './typed-range';

const at = (day, hour, minute = 0) => new Date(2027, 0, day, hour, minute).toISOString();
const NOW = Date.parse(at(20, 3, 10));

test.each([
  [' Last 90 Minutes ', { range: '90m' }],
  ['3d', { range: '3d' }],
  ['1:00-2:30', { from: at(20, 1), to: at(20, 2, 30) }],
  ['23:00 to 01:00', { from: at(19, 23), to: at(20, 1) }],
  ['2:00 PM – 3:30 pm', { from: at(19, 14), to: at(19, 15, 30) }],
  ['since 02:45', { from: at(20, 2, 45) }],
  ['2027-01-18', { from: at(18, 0), to: at(19, 0) }],
  ['2027-01-16 to 2027-01-17', { from: at(16, 0), to: at(18, 0) }],
  ['2027-01-18 22:00 to 02:00', { from: at(18, 22), to: at(19, 2) }],
  [
    '2027-01-18T22:00:00.000Z to 2027-01-18T23:00:00Z',
    { from: '2027-01-18T22:00:00.000Z', to: '2027-01-18T23:00:00.000Z' },
  ],
  ['2027-02-01', 'That range begins in the future'],
  ['2027-01-18 to 2027-01-10', 'That range ends before it begins'],
  ['2026-02-30', expect.stringMatching(/^Type a range such as/)],
  ['25:00', expect.stringMatching(/^Type a range such as/)],
  ['', expect.stringMatching(/^Type a range such as/)],
])('%j is read', (text, read) => {
  expect(readTypedRange(text, NOW)).toEqual(read);
});
