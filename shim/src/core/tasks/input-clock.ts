/** Measures how long a task has waited for its caller. All times are on one clock. */
export class InputClock {
  #since?: number;
  #totalMs = 0;
  #endedAt = -Infinity;
  /** The server's requests for input that the caller has not answered. Only the legacy form sends them. */
  #questions = 0;
  #answeredAt = -Infinity;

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

  answered(now: number): void {
    if (--this.#questions > 0) return;
    this.#answeredAt = now;
    this.end(now);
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
