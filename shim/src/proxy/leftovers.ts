const KEEP_MS = 60_000;
const MAX_EXTRA_MS = 600_000;

/** Keeps exchanges that outlive their caller's connection, for a bounded time and in bounded numbers. */
export class Leftovers {
  readonly #kept = new Map<object, { timer: NodeJS.Timeout; giveUp: () => void }>();

  constructor(private readonly max: number) {}

  has(exchange: object): boolean {
    return this.#kept.has(exchange);
  }

  /** `giveUp` must release the exchange. */
  keep(exchange: object, extraMs: number, giveUp: () => void): void {
    this.release(exchange);
    if (this.#kept.size >= this.max) this.#kept.values().next().value?.giveUp();
    const timer = setTimeout(giveUp, KEEP_MS + Math.min(extraMs, MAX_EXTRA_MS)).unref();
    this.#kept.set(exchange, { timer, giveUp });
  }

  release(exchange: object): void {
    clearTimeout(this.#kept.get(exchange)?.timer);
    this.#kept.delete(exchange);
  }
}
