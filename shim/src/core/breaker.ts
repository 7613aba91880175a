import type { CircuitState } from '../../../protocol/conventions.js';

export interface BreakerRules {
  failures: number;
  cooldownMs: number;
  failureRatio: number | undefined;
  windowCalls: number;
  minCalls: number;
}

/** What one call says about its tool's health. A cancelled call, for one, says nothing. */
export type Health = { kind: 'success' } | { kind: 'failure'; reason: string } | { kind: 'none' };

/**
 * `epoch` rises with every change of state. A call carries the epoch that admitted it, so that a slow call from before
 * the circuit opened can neither close it nor extend its cooldown.
 */
export type Circuit = { epoch: number } & (
  | { state: 'closed'; streak: number; recent: readonly boolean[] }
  | { state: Exclude<CircuitState, 'closed'>; cause: string; probeAt: number }
);

export const NEW_CIRCUIT: Circuit = { state: 'closed', epoch: 0, streak: 0, recent: [] };

type Admission = { admitted: true; circuit: Circuit } | { admitted: false; retryInMs: number };

export function admit(circuit: Circuit, rules: BreakerRules, now: number): Admission {
  if (circuit.state === 'closed') return { admitted: true, circuit };
  if (now < circuit.probeAt) return { admitted: false, retryInMs: circuit.probeAt - now };
  // A probe that hangs gives way to another after one more cooldown. Both keep the epoch, so that a tool
  // slower than its cooldown can still close its circuit.
  const epoch = circuit.state === 'open' ? circuit.epoch + 1 : circuit.epoch;
  const probeAt = now + rules.cooldownMs;
  return { admitted: true, circuit: { state: 'half_open', epoch, cause: circuit.cause, probeAt } };
}

/** `waiting` means that the call has not ended, but waits for its caller. */
export type AdmittedCall = { epoch: number; health: Health | { kind: 'waiting' } };

export function record(circuit: Circuit, rules: BreakerRules, call: AdmittedCall, now: number): Circuit {
  const { health } = call;
  if (call.epoch !== circuit.epoch) return circuit;
  // A probe that waits for a person gives way at once, or one open form would keep every other caller out.
  if (health.kind === 'waiting') return circuit.state === 'closed' ? circuit : { ...circuit, probeAt: now };
  const epoch = circuit.epoch + 1;
  const open = (cause: string): Circuit => ({ state: 'open', epoch, cause, probeAt: now + rules.cooldownMs });

  if (circuit.state !== 'closed') {
    if (health.kind === 'success') return { ...NEW_CIRCUIT, epoch };
    if (health.kind === 'failure') return open(`the probe failed: ${health.reason}`);
    return { state: 'open', epoch, cause: circuit.cause, probeAt: now };
  }
  if (health.kind === 'none') return circuit;

  const failed = health.kind === 'failure';
  const recent = rules.failureRatio ? [...circuit.recent, failed].slice(-rules.windowCalls) : circuit.recent;
  if (!failed) return { ...circuit, streak: 0, recent };

  const streak = circuit.streak + 1;
  if (streak >= rules.failures) {
    return open(streak === 1 ? health.reason : `${streak} failures in a row; last: ${health.reason}`);
  }
  const failures = recent.filter(Boolean).length;
  if (rules.failureRatio && recent.length >= rules.minCalls && failures / recent.length >= rules.failureRatio)
    return open(`${failures} of ${recent.length} calls failed; last: ${health.reason}`);
  return { ...circuit, streak, recent };
}
