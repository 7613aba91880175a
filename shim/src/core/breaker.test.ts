import { expect, test } from 'vitest';
import { Circuits } from './circuits';
import { policyFor } from './policy';

const FAILURE = { kind: 'failure', reason: 'timed out' };
const SUCCESS = { kind: 'success' };
const NONE = { kind: 'none' };

function breaker(options) {
  const rules = policyFor({ breaker: { failures: 3, cooldownMs: 100, ...options } }, 't', false).breaker;
  const circuits = new Circuits(() => {});
  const admit = (now) => circuits.admit('t', rules, now);
  const finish = (admission, health, now) =>
    circuits.record('t', rules, { epoch: admission.epoch, health }, now);
  const run = (now, ...health) => health.forEach((item) => finish(admit(now), item, now));
  return { admit, finish, run, circuit: () => new Map(circuits.entries()).get('t'), circuits, rules };
}

test('a success ends a streak, and a call that says nothing does not', () => {
  const { run, circuit } = breaker();
  run(0, FAILURE, FAILURE, SUCCESS, FAILURE, NONE, FAILURE);
  expect(circuit().state).toBe('closed');
  run(0, FAILURE);
  expect(circuit()).toMatchObject({ state: 'open', cause: '3 failures in a row; last: timed out' });
});

test('it refuses through the cooldown, then admits one probe, whose failure starts another cooldown', () => {
  const { run, admit, finish } = breaker();
  run(0, FAILURE, FAILURE, FAILURE);
  expect(admit(99)).toEqual({ retryInMs: 1, probing: false });
  const probe = admit(100);
  expect(admit(101)).toEqual({ retryInMs: 99, probing: true });
  finish(probe, FAILURE, 150);
  expect(admit(249)).toEqual({ retryInMs: 1, probing: false });
});

test('a cancelled probe hands its turn to the next call', () => {
  const { run, circuit } = breaker();
  run(0, FAILURE, FAILURE, FAILURE);
  run(100, NONE, SUCCESS);
  expect(circuit().state).toBe('closed');
});

test('a probe that outlasts a cooldown is joined by another, and can still close the circuit', () => {
  const { run, admit, finish, circuit } = breaker();
  run(0, FAILURE, FAILURE, FAILURE);
  const slow = admit(100);
  expect(admit(200)).toHaveProperty('epoch');
  finish(slow, SUCCESS, 250);
  expect(circuit().state).toBe('closed');
});

test('stragglers from before the circuit opened neither close it, extend it nor reopen it', () => {
  const { run, admit, finish, circuit } = breaker({ failures: 1 });
  const [first, second, third] = [admit(0), admit(0), admit(0)];
  run(0, FAILURE);
  finish(first, FAILURE, 90);
  const probe = admit(100);
  finish(second, SUCCESS, 110);
  expect(circuit().state).toBe('half_open');
  finish(probe, SUCCESS, 120);
  finish(third, FAILURE, 130);
  expect(circuit().state).toBe('closed');
});

test('one failure in five opens it only with a ratio, and only on enough calls', () => {
  const round = [SUCCESS, SUCCESS, SUCCESS, SUCCESS, FAILURE];
  const [plain, ratio] = [breaker(), breaker({ failureRatio: 0.2 })];
  for (const { run } of [plain, ratio]) run(0, ...round, ...round, ...round);
  expect(ratio.circuit().state).toBe('closed');
  for (const { run } of [plain, ratio]) run(0, ...round);
  expect(plain.circuit().state).toBe('closed');
  expect(ratio.circuit()).toMatchObject({ state: 'open', cause: '4 of 20 calls failed; last: timed out' });
});

test('failures leave the ratio with the window', () => {
  const { run, circuit } = breaker({ failureRatio: 0.5, windowCalls: 4 });
  for (let round = 0; round < 10; round++) run(0, FAILURE, SUCCESS, SUCCESS, SUCCESS);
  expect(circuit().state).toBe('closed');
});

test('invented names cannot grow the table, or push out an open circuit', () => {
  const { run, circuits, rules, circuit } = breaker();
  run(0, FAILURE, FAILURE, FAILURE);
  for (let name = 0; name < 2_000; name++)
    circuits.record(`n${name}`, rules, { epoch: 0, health: FAILURE }, 0);
  expect([...circuits.entries()]).toHaveLength(500);
  expect(circuit().state).toBe('open');
});

test("a tool's settings override the server's, one by one", () => {
  const options = {
    timeoutMs: 10,
    breaker: { failures: 2 },
    tools: { a: { breaker: { cooldownMs: 7 } }, b: { breaker: false, timeoutMs: false } },
  };
  expect(policyFor(options, 'a', false)).toMatchObject({
    timeoutMs: 10,
    breaker: { failures: 2, cooldownMs: 7 },
  });
  expect(policyFor(options, 'b', false)).toEqual({ auto: false });
  expect(policyFor(options, 'constructor', false).timeoutMs).toBe(10);
});
