import type { CallEnding } from '../core/ending.js';
import type { Identity } from './identity.js';

// Clients reopen their streams all at once and without end, so an ordinary restart would otherwise page.
const GAP_MS = 5_000;

/**
 * Reports a server that is down while no call comes to show it. Callers on the old transport cannot open their stream,
 * and a failed health check keeps all callers away. The proxy's own heartbeats go on meanwhile.
 */
export class Downtime {
  #wasUp = false;
  #reportedAt = -Infinity;

  constructor(
    private readonly identity: Pick<Identity, 'reportFailure'>,
    private readonly now: () => number,
  ) {}

  answered(): void {
    this.#wasUp = true;
  }

  /** Takes the failure of a request that holds no call. A health check is expected to fail while the server starts. */
  failed(ending: CallEnding, headers: unknown, opensStream: boolean): void {
    if (!(opensStream || this.#wasUp) || this.now() - this.#reportedAt < GAP_MS) return;
    this.#reportedAt = this.now();
    this.identity.reportFailure(ending, headers);
  }
}
