/** From when each server's silence counts against it. */
import { SECOND } from '../model/time';
import type { ServerRow } from '../store/servers/find-server';
import { FRESH_MS } from './detect/evidence';

// A longer gap between rounds means that Tailwatch was stopped, asleep or without its database.
const MAX_GAP_MS = 30 * SECOND;

interface Heard {
  lastSeenAt: number | null;
  hasAlert: boolean;
  since: number;
}

export class Hearing {
  #listeningSince = -Infinity;
  #lastRoundAt = -Infinity;
  #servers = new Map<number, Heard>();

  /** `refusedAt` is when Tailwatch last turned spans away. */
  newRound(fleet: readonly { server: ServerRow; alert: unknown }[], refusedAt: number, now: number): void {
    if (now - this.#lastRoundAt > MAX_GAP_MS) this.#listeningSince = now;
    this.#listeningSince = Math.max(this.#listeningSince, refusedAt);
    this.#lastRoundAt = now;
    this.#servers = new Map(
      fleet.map(({ server: { id, lastSeenAt }, alert }) => {
        const last = this.#servers.get(id);
        // While old spans keep coming, the newer ones may be behind them in the queue.
        const isCatchingUp = lastSeenAt !== last?.lastSeenAt && (lastSeenAt ?? now) < now - FRESH_MS;
        // Callers need time to return to a server that has recovered.
        const hasRecovered = last?.hasAlert && !alert;
        const since = isCatchingUp || hasRecovered ? now : (last?.since ?? -Infinity);
        return [id, { lastSeenAt, hasAlert: !!alert, since }];
      }),
    );
  }

  since(serverId: number): number {
    return Math.max(this.#listeningSince, this.#servers.get(serverId)?.since ?? -Infinity);
  }
}
