import fc from 'fast-check';
import { expect, test } from 'vitest';
import { check } from '../../../test/support/properties';
import { admit, NEW_CIRCUIT, record } from './breaker';

const settings = fc.record({
  failures: fc.integer({ min: 1, max: 4 }),
  cooldownMs: fc.constantFrom(10, 50),
  failureRatio: fc.constantFrom(undefined, 0.3, 0.6),
  windowCalls: fc.constant(6),
  minCalls: fc.integer({ min: 1, max: 6 }),
});
/** Time passes, and then a call starts, or any one of those under way ends. */
const steps = fc.array(
  fc.record({
    ms: fc.nat(12),
    kind: fc.constantFrom('start', 'start', 'start', 'failure', 'failure', 'success', 'none'),
    which: fc.nat(),
  }),
  { maxLength: 150, size: 'max' },
);

function play(rules, script) {
  const running = [];
  let circuit = NEW_CIRCUIT;
  let now = 0;
  let changes = 0;
  return script.flatMap(({ ms, kind, which }) => {
    const before = circuit;
    now += ms;
    let event;
    if (kind === 'start') {
      event = admit(circuit, rules, now);
      circuit = event.circuit ?? circuit;
    } else {
      const [call] = running.splice(which % running.length, 1);
      if (!call) return [];
      circuit = record(circuit, rules, { epoch: call.epoch, health: { kind, reason: 'no' } }, now);
      event = { isStraggler: call.changes !== changes };
    }
    if (circuit.state !== before.state) changes++;
    if (event.admitted) running.push({ epoch: circuit.epoch, changes });
    return { ...event, kind, now, before, after: circuit };
  });
}

const always = (assert) =>
  check(fc.property(settings, steps, (rules, script) => assert(play(rules, script), rules)));

test('a closed circuit refuses nothing, and any other lets one call through a cooldown', () => {
  always((events, { cooldownMs }) => {
    let quietUntil = 0;
    for (const { kind, now, before, after, admitted, retryInMs, isStraggler } of events) {
      if (kind === 'start' && before.state === 'closed') expect(admitted).toBe(true);
      else if (kind === 'start')
        expect([admitted, retryInMs]).toEqual(
          now >= quietUntil ? [true, undefined] : [false, quietUntil - now],
        );
      if (after.state === 'closed' || isStraggler || admitted === false) continue;
      // A probe that was cancelled proved nothing, so the next call is one.
      quietUntil = kind === 'none' ? now : now + cooldownMs;
    }
  });
});

test('it opens exactly when its failures say so, closes only on a probe, and ignores stragglers', () => {
  always((events, { failures, failureRatio = Infinity, minCalls }) => {
    let seen = '';
    for (const { kind, before, after, isStraggler } of events.filter((event) => event.kind !== 'start')) {
      if (isStraggler) expect(after).toBe(before);
      else if (before.state !== 'closed') {
        expect(after.state).toBe(kind === 'success' ? 'closed' : 'open');
        seen = '';
      } else {
        seen += { failure: 'x', success: '.', none: '' }[kind];
        const recent = seen.slice(-6);
        const isOften =
          recent.length >= minCalls && recent.replaceAll('.', '').length / recent.length >= failureRatio;
        expect(after.state === 'open').toBe(
          kind === 'failure' && (seen.endsWith('x'.repeat(failures)) || isOften),
        );
      }
    }
  });
});
