/** The sequences of lib/alerts/state/machine.test.ts, through the real store and HTTP, on two replicas at once. */
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { sequences, SERVERS } from '../support/alert-life/commands';
import { onStore } from '../support/alert-life/on-store';
import { Scenario } from '../support/alert-life/scenario';
import { checkAsync } from '../support/properties';
import { group } from '../support/spans';
import { ENGINES, useStore } from '../support/store';
import { calls, watch } from '../support/watch';

describe.each(ENGINES.slice(-1))("an alert's life on %s", (engine) => {
  const store = useStore(engine);

  async function play(commands) {
    await store.rows(
      'truncate alerts, deliveries, channels, channel_states, rule_settings, silences, overrides cascade',
    );
    const scenario = new Scenario(store.now);
    const system = await onStore(scenario, store.db);
    await scenario.play(system, commands).finally(system.close);
  }

  test('random sequences keep the promises of the docs', async () => {
    await watch(store).post(...SERVERS.map((name) => group(calls(store.now, { ok: 1 }), name)));
    const property = fc.asyncProperty(sequences(25, 40), play);
    await expect(checkAsync(property, 3)).resolves.toBeUndefined();
  }, 600_000);
});
