/** How long one wait may hold: the caller owns the deadline, and a wait that outlasts it returns nothing. */
import { defaultDeadlineOf, SAFE_SHARE } from '../../../protocol/client-deadlines.js';

const LEAST_HOLD_MS = 200;
const REMEMBERED_MS = 3_600_000;
const MAX_CLIENTS = 1_000;

interface ObservedDeadline {
  deadlineMs: number;
  at: number;
  /** A caller that leaves with no reason may be a user pressing stop. Twice at the same moment is a deadline. */
  confirmed: boolean;
}

/** Learns when clients give up, from the waits that they leave. */
export class ClientDeadlines {
  readonly #seen = new Map<string, ObservedDeadline>();

  gaveUp(client: string, afterMs: number, saidTimeout: boolean, now: number): void {
    const last = this.#recent(client, now);
    // Waits that were left together were left by one user.
    const again = !!last && now - afterMs >= last.at && Math.abs(last.deadlineMs - afterMs) <= afterMs / 10;
    if (last?.confirmed && !saidTimeout && !again) return;
    this.#seen.delete(client);
    this.#seen.set(client, { deadlineMs: afterMs, at: now, confirmed: saidTimeout || again });
    if (this.#seen.size > MAX_CLIENTS) this.#seen.delete(this.#seen.keys().next().value!);
  }

  longestHold(client: string, now: number): number {
    const seen = this.#recent(client, now);
    const known = defaultDeadlineOf(client) ?? Infinity;
    return Math.max(
      LEAST_HOLD_MS,
      SAFE_SHARE * Math.min(known, seen?.confirmed ? seen.deadlineMs : Infinity),
    );
  }

  #recent(client: string, now: number): ObservedDeadline | undefined {
    const seen = this.#seen.get(client);
    return seen && now - seen.at < REMEMBERED_MS ? seen : undefined;
  }
}
