import { AFTERMATH_MS, MIN_PATIENCE_MS } from '../call-clock.js';

/** Measures how long a task has waited for its caller. All times are on one clock. */
export class InputClock {
  #since?: number;
  #totalMs = 0;
  #endedAt = -Infinity;
  /** The server's requests for input that the caller has not answered. Only the legacy form sends them. */
  #questions = 0;
  #answeredAt = -Infinity;
  #givenUpAt = -Infinity;

  get isWaiting(): boolean {
    return this.#since !== undefined;
  }

  waitedMs(until: number): number {
    return this.#totalMs + Math.max(0, until - (this.#since ?? until));
  }

  /** Takes the task's status, which last changed at `changedAt`. */
  statusSeen(needsInput: boolean, changedAt: number): void {
    // A legacy server may leave the status as it is after the answer, and FastMCP says `working` all along.
    if (needsInput && changedAt > this.#answeredAt) this.#begin(changedAt);
    else if (!needsInput && this.#questions === 0) this.end(changedAt);
  }

  asked(now: number): void {
    this.#questions++;
    this.#begin(now);
  }

  /** A question is over. It was given up if the server stopped waiting, or the caller has gone. */
  answered(now: number, isGivenUp: boolean): void {
    if (isGivenUp) this.#givenUpAt = now;
    if (--this.#questions > 0) return;
    this.#answeredAt = now;
    this.end(now);
  }

  /** Whether a failure at this time follows from a question that nobody answered, by the same rules as for a call. */
  explainsFailure(at: number): boolean {
    const isStillOpen = this.#questions > 0 && at - (this.#since ?? at) >= MIN_PATIENCE_MS;
    return isStillOpen || at - this.#givenUpAt < AFTERMATH_MS;
  }

  end(at: number): void {
    if (this.#since === undefined) return;
    this.#totalMs = this.waitedMs(at);
    this.#endedAt = Math.max(at, this.#since);
    this.#since = undefined;
  }

  #begin(at: number): void {
    this.#since ??= Math.max(at, this.#endedAt);
  }
}
