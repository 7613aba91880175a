import { type CircuitState, META, WHOLE_SERVER } from '../../../protocol/conventions.js';
import { field } from '../../../protocol/fields.js';
import type { BreakerRules, Circuit, Evidence } from '../breaker.js';
import type { Ticket } from '../circuits.js';
import type { Monitor } from '../monitor.js';
import { processWide } from '../process-wide.js';
import type { ToolErrorResult } from '../replies.js';
import { warnOnce } from '../warn.js';

export interface Availability {
  server: string;
  /** Whether a call would be let through now. After a cooldown that is so again, for one probe. */
  available: boolean;
  state: CircuitState;
  /** 0 while it is available. */
  retryAfterMs: number;
  cause?: string;
}

/** A call that did not run, because this process's breaker or the server's own refused it. */
export type UnavailableResult = ToolErrorResult & {
  _meta: { 'tailwatch/outcome': 'rejected'; 'tailwatch/retryAfterMs': number };
};

export function isUnavailable(result: unknown): result is UnavailableResult {
  return field(result, '_meta', META.outcome) === 'rejected';
}

const FAREWELL_MS = 600_000;

type Listener = (change: Availability) => void;

const listeners = processWide('availability listeners', () => new Set<Listener>());
const guards = processWide('guards', () => new Map<Monitor, ServerGuard>());

/**
 * This process's breaker for one server.
 * @internal
 */
export class ServerGuard {
  /** Some server has answered to this name. */
  confirmed = false;
  #wasAvailable = true;
  #timer?: NodeJS.Timeout;

  constructor(readonly monitor: Monitor) {}

  get availability(): Availability {
    const { monitor } = this;
    const circuit: Circuit | undefined = new Map(monitor.circuits.entries()).get(WHOLE_SERVER);
    const server = monitor.spans.serverName;
    if (!circuit || circuit.state === 'closed')
      return { server, available: true, state: 'closed', retryAfterMs: 0 };
    const retryAfterMs = Math.max(0, Math.ceil(circuit.probeAt - monitor.now()));
    return {
      server,
      available: retryAfterMs === 0,
      state: circuit.state,
      retryAfterMs,
      cause: circuit.cause,
    };
  }

  admit(rules: BreakerRules): Ticket {
    const ticket = this.monitor.circuits.admit(WHOLE_SERVER, rules, this.monitor.now());
    this.#announce();
    return ticket;
  }

  record(rules: BreakerRules, epoch: number, evidence: Evidence): void {
    this.monitor.circuits.record(WHOLE_SERVER, rules, { epoch, evidence }, this.monitor.now());
    this.#announce();
  }

  close(): void {
    // An alert resolves only on seeing the circuit closed.
    const lingerMs = this.availability.state === 'closed' ? 0 : FAREWELL_MS;
    this.monitor.circuits.close(WHOLE_SERVER);
    this.#announce();
    setTimeout(() => guards.has(this.monitor) || this.monitor.leave(), lingerMs).unref();
  }

  #announce(): void {
    const now = this.availability;
    clearTimeout(this.#timer);
    // A planner that has left the server out makes no call that could find the cooldown over.
    if (!now.available) this.#timer = setTimeout(() => this.#announce(), now.retryAfterMs + 1).unref();
    if (now.available === this.#wasAvailable) return;
    this.#wasAvailable = now.available;
    for (const listener of listeners) {
      try {
        listener(now);
      } catch {
        warnOnce('listener', 'an onAvailability listener threw');
      }
    }
  }
}

/** @internal */
export function guardFor(monitor: Monitor): ServerGuard {
  const guard = guards.get(monitor) ?? new ServerGuard(monitor);
  guards.set(monitor, guard);
  return guard;
}

/**
 * A name that the server turned out not to go by. No call would ever close its circuit.
 * @internal
 */
export function forgetGuard(guard: ServerGuard): void {
  if (guard.confirmed) return;
  guard.close();
  guards.delete(guard.monitor);
}

/** Every server that this process's instrumented clients have reached, or tried to. */
export function availability(): Availability[] {
  return Array.from(guards.values(), (guard) => guard.availability);
}

/** Calls back whenever a server becomes unavailable, or available again. Returns a function that stops that. */
export function onAvailability(listener: Listener): () => void {
  listeners.add(listener);
  return () => void listeners.delete(listener);
}
