/** What the dashboard and the shim agree on about overrides. */

/** Where a process asks for its server's overrides. */
export const CONTROL_PATH = '/api/v1/control';
/** The dashboard holds a request for up to this long. Proxies and load balancers commonly allow a minute. */
export const CONTROL_HOLD_MS = 55_000;
export const MAX_OVERRIDE_MS = 86_400_000;

export const HAND_CIRCUITS = ['open', 'closed'] as const;
export type HandCircuit = (typeof HAND_CIRCUITS)[number];

/** All that an override can change. */
export interface OverrideSettings {
  timeoutMs?: number;
  circuit?: HandCircuit;
}

/** An override, as a process is told it. It has no reason, which stays on the dashboard. */
export interface Instruction extends OverrideSettings {
  id: string;
  /** Absent for the whole server. */
  tool?: string;
  /** It counts from when the request arrived, so that no two clocks need to agree. */
  endsInMs: number;
}

export const OVERRIDE_ACTIONS = ['timeout', 'open', 'close'] as const;
export type OverrideAction = (typeof OVERRIDE_ACTIONS)[number];

/** What a server's author lets an override do to one tool. */
export interface Bounds {
  allow: readonly OverrideAction[];
  minTimeoutMs: number;
  maxTimeoutMs: number;
}

/** What is left of an override. A timeout stops at its bound, and what is not allowed is dropped. */
export function withinBounds({ timeoutMs, circuit }: OverrideSettings, bounds: Bounds): OverrideSettings {
  const { allow, minTimeoutMs, maxTimeoutMs } = bounds;
  return {
    timeoutMs:
      timeoutMs && allow.includes('timeout')
        ? Math.min(maxTimeoutMs, Math.max(minTimeoutMs, timeoutMs))
        : undefined,
    circuit: circuit && allow.includes(circuit === 'open' ? 'open' : 'close') ? circuit : undefined,
  };
}
