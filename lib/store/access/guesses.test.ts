import { expect, test } from 'vitest';
import { Guesses } from './guesses';

test('an address gets five guesses in five minutes, and holds no one else up', () => {
  const guesses = new Guesses();
  for (let at = 0; at < 5; at++) {
    expect(guesses.waitMs('a', at * 1_000)).toBe(0);
    guesses.noteWrong('a', at * 1_000);
  }
  expect([guesses.waitMs('a', 10_000), guesses.waitMs('b', 10_000)]).toEqual([290_000, 0]);
  expect(guesses.waitMs('a', 300_000)).toBe(0);
});

test('many addresses get a hundred between them', () => {
  const guesses = new Guesses();
  for (let at = 0; at < 100; at++) guesses.noteWrong(`address ${at}`, 0);
  expect(guesses.waitMs('new', 1_000)).toBe(299_000);
});
