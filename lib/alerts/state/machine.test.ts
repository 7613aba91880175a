import fc from 'fast-check';
import { expect, test } from 'vitest';
import { sequences } from '../../../test/support/alert-life/commands';
import { inMemory } from '../../../test/support/alert-life/in-memory';
import { Scenario } from '../../../test/support/alert-life/scenario';
import { checkAsync } from '../../../test/support/properties';

async function play(commands) {
  const scenario = new Scenario(Date.parse('2026-12-31T12:00:00Z'));
  await scenario.play(inMemory(scenario), commands);
}

test('any sequence of events keeps the promises of the docs', async () => {
  await expect(checkAsync(fc.asyncProperty(sequences(0, 40), play), 300)).resolves.toBeUndefined();
}, 600_000);
