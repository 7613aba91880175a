/** One call's timer. Its signal aborts when the time is up, or when the caller's own signal does. */
export class Deadline {
  readonly #controller = new AbortController();
  readonly signal: AbortSignal = this.#controller.signal;
  readonly #callerAborted = (): void => this.#controller.abort(this.callerSignal?.reason);
  #timer?: NodeJS.Timeout;

  constructor(
    private readonly ms: number,
    private readonly now: () => number,
    private readonly callerSignal: AbortSignal | undefined,
    /** Runs just before the signal aborts, and returns the reason to abort with. */
    private readonly onPassed: () => string,
  ) {
    if (callerSignal?.aborted) this.#callerAborted();
    else callerSignal?.addEventListener('abort', this.#callerAborted);
  }

  /** Allows the full time from `from` on, unless the timer is running already. */
  start(from: number = this.now()): void {
    const check = (): void => {
      // Node's timers count from the start of the event loop's turn, and so can fire early.
      const left = from + this.ms - this.now();
      if (left > 0) this.#timer = setTimeout(check, Math.ceil(left)).unref();
      else this.#controller.abort(new DOMException(this.onPassed(), 'TimeoutError'));
    };
    if (!this.#timer) check();
  }

  stop(): void {
    clearTimeout(this.#timer);
    this.#timer = undefined;
  }

  /** Stops listening to a caller's signal that outlives the call. */
  detach(): void {
    this.callerSignal?.removeEventListener('abort', this.#callerAborted);
  }
}
