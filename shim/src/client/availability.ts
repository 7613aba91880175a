import { type CircuitState, META, WHOLE_SERVER } from '../../../protocol/conventions.js';
import { field } from '../../../protocol/fields.js';
import { getOrCreate } from '../collections.js';
import type { Circuits } from '../core/circuits.js';
import type { Control } from '../core/control/control.js';
import type { Monitor } from '../core/monitor.js';
import type { ToolErrorResult } from '../core/replies.js';
import { processWide } from '../process-wide.js';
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

// A circuit's alert resolves only when a heartbeat shows it closed, so heartbeats go on for this long.
const LINGER_MS = 600_000;

type Listener = (change: Availability) => void;

const listeners = processWide('availability listeners', () => new Set<Listener>());
const breakers = processWide('server breakers', () => new Map<Monitor, ServerBreaker>());

/**
 * This process's breaker for one server.
 * @internal
 */
export class ServerBreaker {
  /** Whether a server has answered under this name. */
  confirmed = false;
  #control?: Control;
  #wasAvailable = true;
  #timer?: NodeJS.Timeout;

  constructor(readonly monitor: Monitor) {}

  get availability(): Availability {
    const { circuits, spans, now } = this.monitor;
    const [server, circuit] = [spans.serverName, new Map(circuits.entries()).get(WHOLE_SERVER)];
    const openForMs = this.#control?.openForMs;
    if (openForMs)
      return {
        server,
        available: false,
        state: 'open',
        retryAfterMs: Math.ceil(openForMs),
        cause: 'opened by hand',
      };
    if (!circuit || circuit.state === 'closed')
      return { server, available: true, state: 'closed', retryAfterMs: 0 };
    const retryAfterMs = Math.max(0, Math.ceil(circuit.probeAt - now()));
    return { server, available: !retryAfterMs, state: circuit.state, retryAfterMs, cause: circuit.cause };
  }

  /** Lets overrides of the whole server bear on its availability. */
  obey(control: Control): void {
    this.#control = control;
    control.onChange = () => this.#announce();
  }

  /** Runs a change to the circuit, and tells the listeners if the server's availability changed with it. */
  update<T>(change: (circuits: Circuits) => T): T {
    const result = change(this.monitor.circuits);
    this.#announce();
    return result;
  }

  /** Drops the breaker of a name that no server turned out to have, since no call would ever close its circuit. */
  forgetUnlessConfirmed(): void {
    if (this.confirmed) return;
    const lingerMs = this.availability.state === 'closed' ? 0 : LINGER_MS;
    this.update((circuits) => circuits.close(WHOLE_SERVER));
    breakers.delete(this.monitor);
    setTimeout(() => breakers.has(this.monitor) || this.monitor.leave(), lingerMs).unref();
  }

  #announce(): void {
    const now = this.availability;
    clearTimeout(this.#timer);
    // A listener that stops calling the server must still hear when the cooldown is over.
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
export const breakerFor = (monitor: Monitor): ServerBreaker =>
  getOrCreate(breakers, monitor, () => new ServerBreaker(monitor));

/** Every server that this process's instrumented clients have reached, or tried to. */
export function availability(): Availability[] {
  return Array.from(breakers.values(), (breaker) => breaker.availability);
}

/** Calls back whenever a server becomes unavailable, or available again. Returns a function that stops that. */
export function onAvailability(listener: Listener): () => void {
  listeners.add(listener);
  return () => void listeners.delete(listener);
}
