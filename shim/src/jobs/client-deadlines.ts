/** Decides how long a wait may hold, since one that outlasts its caller's deadline returns nothing. */
import { defaultDeadlineOf, SAFE_SHARE } from '../../../protocol/client-deadlines.js';
import { limitSize } from '../collections.js';

const MIN_HOLD_MS = 200;
const REMEMBERED_MS = 3_600_000;
const MAX_CLIENTS = 1_000;

interface ObservedDeadline {
  deadlineMs: number;
  at: number;
  /** One wait left with no reason may be a user pressing stop. Two left after the same time show a deadline. */
  confirmed: boolean;
}

/** Learns when clients give up, from the waits that they leave. */
export class ClientDeadlines {
  readonly #seen = new Map<string, ObservedDeadline>();

  gaveUp(client: string, afterMs: number, saidTimeout: boolean, now: number): void {
    const last = this.#recent(client, now);
    // Waits that overlapped may have been stopped by one user, so they do not confirm each other.
    const again = !!last && now - afterMs >= last.at && Math.abs(last.deadlineMs - afterMs) <= afterMs / 10;
    if (last?.confirmed && !saidTimeout && !again) return;
    this.#seen.delete(client);
    this.#seen.set(client, { deadlineMs: afterMs, at: now, confirmed: saidTimeout || again });
    limitSize(this.#seen, MAX_CLIENTS);
  }

  longestHold(client: string, now: number): number {
    const seen = this.#recent(client, now);
    const known = defaultDeadlineOf(client) ?? Infinity;
    const deadlineMs = Math.min(known, seen?.confirmed ? seen.deadlineMs : Infinity);
    return Math.max(MIN_HOLD_MS, SAFE_SHARE * deadlineMs);
  }

  #recent(client: string, now: number): ObservedDeadline | undefined {
    const seen = this.#seen.get(client);
    return seen && now - seen.at < REMEMBERED_MS ? seen : undefined;
  }
}
