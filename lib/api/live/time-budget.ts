/** Holds the renewing of all watched answers to a share of the time, and divides that share among them. */
import { SECOND } from '../../model/time';

const SHARE_OF_TIME = 1 / 6;
/** Unused time is saved up to this much, so that a change after a quiet spell shows at once. */
const MAX_SAVED_MS = SECOND / 2;
const MAX_REST_MS = 4 * SECOND;

export interface Spender {
  /** What its last renewal cost. */
  costMs: number;
}

export class TimeBudget {
  readonly #running = new Map<Spender, number>();
  #savedMs = MAX_SAVED_MS;
  #settledAt: number;

  constructor(private readonly now: () => number) {
    this.#settledAt = now();
  }

  begin(spender: Spender): void {
    this.#settle();
    this.#running.set(spender, 0);
  }

  /** Returns how long this one of `all` must rest. */
  end(spender: Spender, all: Iterable<Spender>): number {
    this.#settle();
    spender.costMs = this.#running.get(spender) ?? 0;
    this.#running.delete(spender);
    if (this.#savedMs > 0) return 0;
    // Rests that grow with the root of the cost keep answers freshest on the whole, for the time that they take together.
    const roots = Array.from(all).reduce((sum, { costMs }) => sum + Math.sqrt(costMs), 0);
    const fairMs = Math.min(MAX_REST_MS, (Math.sqrt(spender.costMs) * roots) / SHARE_OF_TIME);
    // The rest grows with the debt, so that one slow moment does not hold every page up for seconds.
    return (fairMs * -this.#savedMs) / MAX_SAVED_MS;
  }

  /** Renewals that run together wait for one another, so their time is divided and not counted for each. */
  #settle(): void {
    const passedMs = Math.max(0, this.now() - this.#settledAt);
    this.#settledAt = this.now();
    for (const [spender, ms] of this.#running) this.#running.set(spender, ms + passedMs / this.#running.size);
    const gainMs = passedMs * (SHARE_OF_TIME - Number(this.#running.size > 0));
    this.#savedMs = Math.max(-MAX_SAVED_MS, Math.min(MAX_SAVED_MS, this.#savedMs + gainMs));
  }
}
