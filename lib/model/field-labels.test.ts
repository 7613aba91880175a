import { expect, test } from 'vitest';
import { inLabels } from './field-labels';

const LABELS = new Map(
  Object.entries({
    into: 'Of the server',
    server: 'Server',
    windowMinutes: 'Window',
    'probe.every': 'Every',
  }),
);

test.each([
  ['into must name another server', '“Of the server” must name another server'],
  ['server[2] is too long for windowMinutes.', '“Server” is too long for “Window”.'],
  ['probe.every is missing', '“Every” is missing'],
  ['no server named "windowMinutes" has reported', 'no server named "windowMinutes" has reported'],
])('%s is said in the words of the form', (message, said) => {
  expect(inLabels(message, LABELS)).toBe(said);
});
