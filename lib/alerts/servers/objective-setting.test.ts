import { expect, test } from 'vitest';
import { formatAchieved, formatBudget, suggestTarget } from '../../model/objective';
import { parseConfigText } from '../settings/config';
import { profilesOf } from './profile';

const read = (text) => parseConfigText(text, 'tailwatch.yaml', {}).servers;
const objectiveIn = (text) => read(`servers:\n  - objective: ${text}`)[0].objective;

test.each([
  '{ target: 99.5%, under: 2s }',
  "{ target: ' 99.5 % ', under: 2 S, days: 30d, tool: }",
  '[{ target: 0.995, under: 2000, days: 30 days }]',
  '{ target: 99.5, under: 2000ms }',
])('%s is one objective', (text) => {
  expect(objectiveIn(text)).toEqual([{ target: 0.995, underMs: 2_000, days: 30, tool: null }]);
});

test.each([
  ['{ under: 2s }', 'objective.target is missing'],
  ['{ target: 100% }', 'objective.target must be under 100%'],
  ['{ target: 0.5% }', 'objective.target must be at least 50%'],
  ["{ target: '99,5%' }", 'objective.target must be a share such as 99.5%'],
  ['{ target: 99%, under: 2 }', 'objective.under needs its unit: 2 s or 2 ms'],
  ['{ target: 99%, days: 365 }', 'objective.days must be at most 90'],
  ['{ target: 99%, within: 2s }', 'objective.within is not a setting'],
  ['[{ target: 99%, tool: a }, { target: 98%, tool: A }]', 'objective has two for the same tool'],
  ['', 'objective is empty'],
])('the objective %j is refused, with its line', (text, message) => {
  expect(() => objectiveIn(text)).toThrow(`tailwatch.yaml, line 2: servers[0].${message}`);
});

test('objectives compete only for the same tool, and none spares a server those of broader entries', () => {
  const profileOf = profilesOf(
    read(`
servers:
  - { server: billing, objective: { target: 99.9%, tool: pay } }
  - { server: 'bill*', objective: 99.5% }
  - { objective: [{ target: 99% }, { target: 95%, tool: PAY }] }
  - { server: batch, objective: none }
`),
    [],
  );
  const of = (name) =>
    profileOf({ name, environment: 'production' }).objectives.map(({ target, tool }) => `${target} ${tool}`);
  expect([of('billing'), of('docs'), of('batch')]).toEqual([
    ['0.995 null', '0.999 pay'],
    ['0.99 null', '0.95 PAY'],
    [],
  ]);
});

test.each([
  [0, 1_000_000, 0.9999],
  [500, 1_000_000, 0.999],
  [501, 1_000_000, 0.995],
  [0, 1_000, 0.99],
  [0, 99, undefined],
  [60, 1_000, undefined],
])('%d bad calls of %d suggest the target %s', (bad, calls, target) => {
  expect(suggestTarget({ bad, calls })).toBe(target);
});

test('a miss never reads as its target, nor an overspent budget as 0%', () => {
  expect([
    formatAchieved(0.998_999_9),
    formatAchieved(0.999),
    formatBudget(-0.001),
    formatBudget(0.29),
  ]).toEqual(['99.899%', '99.9%', '−1%', '29%']);
});
